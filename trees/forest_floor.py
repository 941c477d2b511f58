"""Where an unclassified terrestrial scan shows the soil, if it does at all, and which points are it."""

import numpy as np

from ..compute.array_types import Array, Array32, Integers, Mask
from ..lidar.terrain.evidence import beyond_chance
from ..lidar.terrain.floor import distances
from ..lidar.terrain.model import Terrain
from ..lidar.terrain.scan import Scan

CELL = 0.5  # metres: the size of cell that the limits below are for
LITTER = 0.15  # metres above the terrain within which only wood counts as vegetation
_THINNEST_SOIL = 0.04  # metres
_ON_SOIL = 0.06  # metres from the terrain


class ForestFloor:
    """Soil is a sheet of points on the terrain with few just above it. A stem, a buttress or a
    bush goes on upwards, so a tree or a stand that was cut from its ground has none.
    """

    def __init__(self, scan: Scan, terrain: Terrain) -> None:
        self._terrain, count = terrain, scan.cells.count
        points, cells = np.r_[scan.sample, scan.lowest], np.r_[scan.sample_cells, np.arange(count)]
        heights = terrain.heights(points, rows=cells.astype(np.int32))
        low = np.flatnonzero(np.abs(heights) < 2 * LITTER)
        points, cells, heights = points[low], cells[low], heights[low]
        is_on = np.abs(heights) < _ON_SOIL
        on, near = np.bincount(cells, is_on, count), np.bincount(cells, minlength=count) > 0
        sheets = beyond_chance(scan, on > np.bincount(cells, heights > 0.1, count), near, 1)
        # Soil that is seen all over may be sparse. A little of it could be roots, and must fill its cells.
        if not _are_widespread(sheets, scan.size):
            sheets &= _are_filled(points[is_on], cells[is_on], count, scan.size)
            if not _are_widespread(near, scan.size):  # a lone tree, whose low sprays are flat too
                sheets &= scan.lowest[:, 2] < np.percentile(points[:, 2], 1) + 1
            sheets &= scan.count_around(sheets, 1) >= 4
        self._has_soil = distances(scan.lowest[sheets], scan.lowest) < max(1, 2 * scan.size)
        strayed = np.bincount(cells, np.minimum(np.abs(heights), _ON_SOIL) * (heights < 0.1), count)
        scatter = 1.25 * strayed / np.bincount(cells, heights < 0.1, count).clip(1)
        thickness = 3.5 * scan.mean_around(np.where(sheets, scatter, np.nan), 1)
        self._thickness = thickness.clip(_THINNEST_SOIL, LITTER)

    @property
    def exists(self) -> bool:
        return bool(self._has_soil.any())

    def layers(self, xyz: Array) -> tuple[Mask, Mask]:
        """Which points are soil, and which are low enough to be litter, a log or a root."""
        rows = self._terrain.rows_at(xyz)
        heights: Array32 = np.where(
            self._has_soil[rows], self._terrain.heights(xyz, rows=rows), np.inf
        )
        return heights < self._thickness[rows], heights < LITTER


def _are_widespread(cells: Mask, size: float) -> bool:
    return bool(cells.mean() > 0.25 and cells.sum() * size**2 > 30)


def _are_filled(points: Array, cells: Integers, count: int, size: float) -> Mask:
    """Whether each cell's points spread over it in every direction, which those of a root do not."""
    counts = np.bincount(cells, minlength=count)
    x, y = (points[:, :2] % size).T
    x, y, xx, yy, xy = (
        np.bincount(cells, each, count) / counts.clip(1) for each in (x, y, x * x, y * y, x * y)
    )
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    narrowest = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return np.asarray((counts >= 8) & (narrowest > 0.6 * size**2 / 12))
