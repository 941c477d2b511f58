"""The finished terrain: a plane in each cell, with how far it can be trusted there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array, Array32, Floats, Integers
from ...compute.kernels import kernel
from ...compute.neighbours import Neighbours
from ..cells import Cells

_NO_OFFSET = np.zeros(3)
_LEAST_ERROR, _ERROR_SHARE = 0.04, 0.05  # metres, and of the canopy's height


@dataclass(frozen=True)
class Support:
    """What a terrain rests on, in metres, for each cell or over one plot.

    Both are infinite where no soil was seen at all, and NaN where the terrain was taken on trust.
    """

    distance: Any = np.nan  # to seen soil
    error: Any = np.nan  # the standard error of the terrain's elevation

    def is_guess(self, canopy_height: Any) -> Any:
        return (self.error > _LEAST_ERROR) & (self.error > _ERROR_SHARE * canopy_height)


def are_buried(low: float, top: float) -> bool:
    """Whether heights with these 5th and 95th percentiles go too far under the terrain to be noise."""
    return bool(low < -max(0.3, 0.1 * top))


class Terrain:
    def __init__(
        self, cells: Cells, planes: Array, name: str, support: Support | None = None
    ) -> None:
        """`planes` are the elevation at each cell's centre, and the slopes in x and y."""
        self.cells, self.name = cells, name
        self.is_surface: bool | None = None  # see `returns.is_surface`
        self.is_guess = np.zeros(cells.count, bool)  # for the height of the canopy around each cell
        self.canopy_around = np.zeros(cells.count)
        self.has_roofs = False
        self.top, self.is_buried = np.nan, False  # the scan's 95th percentile, and see `are_buried`
        support = support or Support()
        self._table = np.empty((cells.count, 8))
        self._table[:, :2], self._table[:, 2:5], self._table[:, 5] = cells.centres, planes, -np.inf
        self._table[:, 6], self._table[:, 7] = support.distance, support.error
        self._search: Neighbours | None = None

    @classmethod
    def level(cls, cells: Cells, elevation: float, name: str) -> "Terrain":
        return cls(cells, np.tile([elevation, 0, 0], (cells.count, 1)), name)

    def set_roofs(self, elevations: Array) -> None:
        """In each cell, whatever is no higher than this is part of a building, and has no height."""
        self._table[:, 5], self.has_roofs = elevations + 0.01, bool(np.isfinite(elevations).any())

    def is_built(self, xyz: Array) -> NDArray[np.bool_]:
        return np.asarray(xyz[:, 2] <= self._table[self.rows_at(xyz), 5])

    def rows_at(self, xy: NDArray[np.floating], origin: Array = _NO_OFFSET) -> NDArray[np.int32]:
        """The cell under each point, or the nearest for one that was rounded out of its own."""
        rows = self.cells.rows_at(xy, origin)
        if len(rows) and rows[rows.argmin()] < 0:  # for a small plot, `min` takes far longer
            self._search = self._search or Neighbours(self.cells.centres)
            rows[rows < 0] = self._search.nearest(xy[rows < 0, :2] + origin[:2])[1][:, 0]
        return rows

    def heights(
        self,
        xyz: NDArray[np.floating],
        origin: Array = _NO_OFFSET,
        rows: NDArray[np.int32] | None = None,
    ) -> NDArray[np.float32]:
        """Of points that count from `origin`; NaN where there is no terrain."""
        rows = self.rows_at(xyz, origin) if rows is None else rows
        return np.asarray(_heights(self._table, rows, xyz, origin)[0])

    def elevations(self, xy: Array, rows: NDArray[np.int32]) -> Array:
        """NaN where the terrain is a guess."""
        x, y, z, east, north = self._table[:, :5].take(rows, axis=0).T
        under = z + (xy[:, 0] - x) * east + (xy[:, 1] - y) * north
        return np.where(self.is_guess[rows], np.nan, under)

    @property
    def support(self) -> Support:
        return Support(self._table[:, 6], self._table[:, 7])

    def under_plot(
        self, xyz: NDArray[np.floating], origin: Array
    ) -> tuple[NDArray[np.float32], Support]:
        """The points' heights, with the greatest distance and the mean error under them."""
        heights, distance, error = _heights(self._table, self.rows_at(xyz, origin), xyz, origin)
        return heights, Support(distance, error)


@kernel
def _heights(
    table: Array, rows: Integers, xyz: Floats, origin: Array
) -> tuple[Array32, float, float]:
    """The heights of points (n, 3), with the greatest distance to soil and the mean error under them."""
    heights = np.empty(len(xyz), np.float32)
    farthest, errors = table[rows[0], 6] if len(xyz) else np.nan, 0.0
    for point in range(len(xyz)):
        row, z = np.uint64(rows[point]), xyz[point, 2] + origin[2]
        x, y = xyz[point, 0] + origin[0] - table[row, 0], xyz[point, 1] + origin[1] - table[row, 1]
        height = z - table[row, 2] - x * table[row, 3] - y * table[row, 4]
        heights[point] = height * (z > table[row, 5])
        farthest, errors = max(farthest, table[row, 6]), errors + table[row, 7]
    return heights, farthest, errors / len(xyz)
