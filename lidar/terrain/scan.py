"""What the search for soil knows of a scan, cell by cell."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array
from ..cells import Cells
from .model import Terrain
from .pyramid import Indices, Pyramid
from .surface import Surface

TREE_DEPTH = 3.0  # metres of mean canopy depth, beyond which there are trees


@dataclass(frozen=True)
class Scan:
    cells: Cells
    pyramid: Pyramid
    has_pulses: bool  # the file shows that a laser made it
    # Elevations are NaN where they are unknown.
    lowest: Array  # (cells, 3)
    sample: Array  # (n, 3)
    ground_cells: NDArray[np.int64]  # those with class 2,
    ground: Array  # and its centroid in each
    is_levelled: bool = False  # measured from a terrain, so its soil has no hills, beds or ridges

    @classmethod
    def of(cls, cells: Cells, has_pulses: bool = False) -> "Scan":
        pyramid, lowest = Pyramid(cells.centres, cells.size), np.ascontiguousarray(cells.lowest)
        return cls(cells, pyramid, has_pulses, lowest, cells.sample, *cells.classified_ground)

    def measured_from(self, terrain: Terrain) -> "Scan":
        """The same scan, with heights above `terrain` for elevations."""
        lowest, sample, ground = (
            np.c_[points[:, :2], terrain.heights(points, rows=cells.astype(np.int32, copy=False))]
            for points, cells in (
                (self.lowest, self.pyramid.levels[0].of_cell),
                (self.sample, self.sample_cells),
                (self.ground, self.ground_cells),
            )
        )
        known = np.isfinite(ground[:, 2])
        cells = self.ground_cells[known]
        return replace(
            self,
            lowest=lowest,
            sample=sample,
            ground_cells=cells,
            ground=ground[known],
            is_levelled=True,
        )

    @property
    def size(self) -> float:
        return self.cells.size

    @property
    def sample_cells(self) -> Indices:
        return self.cells.sample_cells

    @cached_property
    def thickness(self) -> Array:
        """From each cell's lowest point to its highest."""
        return self.cells.top - self.cells.lowest[:, 2]

    @cached_property
    def canopy_depth(self) -> Array:
        """The mean thickness within about six metres of each cell."""
        return self.mean_around(self.thickness.clip(0, 60), 4)

    @property
    def top(self) -> Array:
        return self.lowest[:, 2] + self.thickness

    @property
    def has_trees(self) -> NDArray[np.bool_]:
        return self.canopy_depth > TREE_DEPTH

    def count_around(self, cells: NDArray[np.integer] | NDArray[np.bool_], size: float) -> Array:
        """For each cell, how many of `cells` are in the nine blocks of `size` metres around it."""
        level = self.pyramid.level(max(size, 4 * self.size))
        return level.total_around(cells)[level.of_cell]

    def total_around(self, values: Array, size: float) -> Array:
        level = self.pyramid.level(max(size, 4 * self.size))
        return level.total_around(slice(None), values)[level.of_cell]

    def mean_around(self, values: Array, size: float) -> Array:
        known = np.isfinite(values)
        return self.total_around(np.where(known, values, 0), size) / np.maximum(
            self.count_around(known, size), 1
        )

    def share_around(self, chosen: NDArray[np.bool_], size: float) -> Array:
        return self.mean_around(chosen.astype(float), size)

    def surface(self, chosen: NDArray[np.bool_], detail: float = 0.0) -> Surface:
        """Through the lowest points of the chosen cells."""
        cells = np.flatnonzero(chosen)
        return Surface(self.pyramid, self.lowest.take(cells, axis=0), cells, detail)
