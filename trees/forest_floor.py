"""Which points of an unclassified terrestrial scan are ground, if it has any at all."""

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..lidar.terrain.floor import distances
from ..lidar.terrain.model import Terrain

CELL = 0.5  # metres: the size of cell that the counts below are for
THICKNESS = 0.15  # metres above the terrain that count as ground: litter, roots and roughness
_ORIGIN = np.zeros(2)


class ForestFloor:
    """A stand has ground all over. A tree that was cut out has none, or a patch round its foot."""

    def __init__(self, terrain: Terrain) -> None:
        self.terrain, cells = terrain, terrain.cells
        on_terrain = np.abs(terrain.heights(cells.lowest)) < 2 * THICKNESS
        # Under a lone crown, the lowest point of most cells is a branch far above the foot.
        is_stand = on_terrain.mean() > 0.25 and on_terrain.sum() * cells.size**2 > 30
        self._has_ground = np.full(cells.count, is_stand)
        if not is_stand:
            self._find_patches()

    def _find_patches(self) -> None:
        """Ground is a sheet with little above it; a stem or a buttress goes on upwards."""
        cells = self.terrain.cells
        heights, rows = self.terrain.heights(cells.sample), cells.rows_at(cells.sample, _ORIGIN)
        low = np.bincount(rows[heights < 0.1], minlength=cells.count)
        above = np.bincount(rows[(heights >= 0.1) & (heights < 0.6)], minlength=cells.count)
        near_bottom = (
            cells.lowest[:, 2] < np.percentile(cells.sample[:, 2], 0.1) + 1 if len(rows) else False
        )
        open_ground = (low >= 8) & (above <= 0.15 * low) & near_bottom
        if open_ground.sum() >= 4:
            self._has_ground = distances(cells.lowest[open_ground], cells.lowest) < 1

    @property
    def exists(self) -> bool:
        return bool(self._has_ground.any())

    def holds(self, xyz: Array) -> NDArray[np.bool_]:
        if not self.exists:
            return np.zeros(len(xyz), bool)
        rows = self.terrain.cells.rows_at(xyz, _ORIGIN)
        return np.asarray(self._has_ground[rows] & (self.terrain.heights(xyz) < THICKNESS))
