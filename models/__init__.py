"""The networks. Arrays in, arrays out; no GIS library."""
