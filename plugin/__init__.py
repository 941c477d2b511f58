"""The only place that imports qgis. It never imports torch, rasterio or laspy."""
