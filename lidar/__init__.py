"""Clouds, units, plots, terrain, traits, rasters and tiling. No torch."""
