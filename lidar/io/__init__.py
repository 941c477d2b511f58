"""The file formats of clouds, rasters and vector layers."""
