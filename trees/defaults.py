"""The defaults of leaf-wood classification. QGIS loads them, so this imports nothing."""

THRESHOLD = 0.5  # the least probability that is called wood
TILE_POINTS = 2_400_000
