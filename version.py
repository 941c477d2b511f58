"""The release. metadata.txt states the same for QGIS."""

__version__ = "0.3.0"
