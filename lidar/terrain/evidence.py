"""Tests of a floor that serve both LiDAR and surface models."""

from ...compute.array_types import Array, Mask
from .scan import Scan

_TALLEST_WEEDS = 0.3  # metres


def may_be_weeds(scan: Scan) -> Mask:
    """Cells whose floor is as far over the given terrain as weeds would be."""
    return scan.is_levelled & (scan.lowest[:, 2] > 0.03) & (scan.lowest[:, 2] < _TALLEST_WEEDS)


def crowding(scan: Scan, heights: Array, band: float, size: float) -> Array:
    """Around each cell, the lowest points on the floor for each one just above it."""
    on, above = abs(heights) < band, (heights >= band) & (heights < 3 * band)
    return scan.count_around(on, size) / (scan.count_around(above, size) + 1)


def beyond_chance(scan: Scan, passed: Mask, tested: Mask, size: float) -> Mask:
    """Here and there a canopy or a bed of weeds passes any test, so a quarter of it must."""
    return passed & (scan.count_around(passed, size) > 0.25 * scan.count_around(tested, size))


def runs_on(scan: Scan, chosen: Mask, length: float) -> Mask:
    """The chosen cells that join others to reach over `length` metres, or half of a small scan."""
    cells = scan.pyramid.levels[0]
    stretch = cells.extents(cells.patches(chosen))
    return chosen & (stretch >= min(max(length, 4 * scan.size), 0.5 * scan.pyramid.span))
