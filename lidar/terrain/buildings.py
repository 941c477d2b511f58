"""Roofs, which are no canopy."""

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array
from .scan import Scan

_LOWEST_ROOF, _SMALLEST_ROOF = 2.0, 8.0  # metres, and square metres


def roofs(scan: Scan, heights: NDArray[np.floating], is_lidar: bool) -> Array:
    """The top of the building in each cell, or -inf. `heights` are of the cells' lowest points.

    Class 6 is a building. So, in LiDAR, is a high plane that no pulse enters. A surface model
    cannot tell that from a level crop.
    """
    tops, cells = scan.cells.roof.copy(), scan.pyramid.levels[0]
    is_solid = (heights > _LOWEST_ROOF) & (scan.thickness < 0.1 + scan.size)
    if not is_lidar or is_solid.sum() * scan.size**2 < _SMALLEST_ROOF:
        return tops
    solid = np.flatnonzero(is_solid)
    bends = np.full(len(cells), np.nan)
    bends[solid] = scan.surface(is_solid, 2 * scan.size).heights(scan.lowest[solid], solid)
    is_plane = cells.count_neighbours(np.abs(bends) < 0.04) == 9
    labels = cells.patches(is_plane)
    is_roof = is_plane & (np.bincount(labels)[labels] * scan.size**2 >= _SMALLEST_ROOF / 2)
    found = np.where(is_roof, scan.cells.top, -np.inf)
    for _ in range(3):  # on over the ridge, the eaves and the walls
        found = cells.around(found, -np.inf).max(axis=1) + 0.7 * scan.size
    return np.maximum(tops, found)
