"""The positions and classes of a layered LAZ (formats 6 to 10), at twice the speed of lazrs."""
