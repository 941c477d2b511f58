"""Find the ground among the lowest points of a cloud, and fit a surface through ground points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree

from ..models.kernels import kernel
from .cells import Cells, cell_keys
from .common import Array

NEIGHBOURS = 12
WIDEST_GAP = 16.0  # metres: a square of this side is trusted to hold some ground
RISE = 0.2  # ground may leave the surface so far by this much for each metre from known ground
ROUGHNESS = 0.02  # metres
_FEWEST = 6  # points among which an outlier can be told


class Surface:
    """Locally weighted planes through scattered points (n, 3). They carry slopes past the edge."""

    def __init__(self, points: Array) -> None:
        self.points = np.ascontiguousarray(points)
        self._tree = KDTree(np.ascontiguousarray(points[:, :2]))

    def neighbours(self, xy: Array, count: int = NEIGHBOURS) -> NDArray[np.uint32]:
        count = min(count, len(self.points))
        found = self._tree.query(np.ascontiguousarray(xy[:, :2]), count, sqr_dists=True)[1]
        return np.asarray(found).reshape(len(xy), count)

    def planes(self, xy: Array) -> Array:
        """At each place: elevation, slope in x and y, the nearest point's distance and elevation."""
        return np.asarray(
            _fit_planes(self.points, np.ascontiguousarray(xy[:, :2]), self.neighbours(xy), 0.05)
        )


def find_ground(cells: Cells) -> Array:
    """The ground among the cells' lowest points, admitted from coarse to fine."""
    order, cell = np.lexsort(cells.lowest.T), cells.size
    lowest = cells.lowest[order]
    if len(lowest) >= _FEWEST:
        lowest = lowest[~_in_pit(lowest, cells.depth_of_four[order], _others_near(lowest))]
    levels = [lowest]
    while cell < WIDEST_GAP:
        cell *= 2
        # They are sorted by height, so the first in a cell is its lowest.
        first = np.unique(cell_keys(levels[-1], cell), return_index=True)[1]
        levels.append(levels[-1][np.sort(first)])
    ground = _pruned(levels.pop())
    for candidates in reversed(levels):
        planes = Surface(ground).planes(candidates)
        # While the ground is a few points, its slope is not yet known.
        rise = RISE if len(ground) >= 8 else 4 * RISE
        # A plane carried far past its points may dive, so the nearest point has a say too.
        expected = np.maximum(planes[:, 0], planes[:, 4] - RISE * planes[:, 3])
        near = candidates[:, 2] - expected < 2 * ROUGHNESS + rise * planes[:, 3]
        if near.any():
            ground = _pruned(candidates[near])
    return ground


def _others_near(points: Array) -> NDArray[np.uint32]:
    return np.ascontiguousarray(Surface(points).neighbours(points, NEIGHBOURS + 1)[:, 1:])


def _pruned(points: Array) -> Array:
    neighbours = _others_near(points)
    kept = _not_overhanging(points, neighbours)
    for _ in range(2 if len(points) >= _FEWEST else 0):
        _drop_spikes(points, neighbours, kept)
    return points[kept] if kept.any() else points[:1]


@kernel
def _not_overhanging(points: Any, neighbours: Any) -> Any:
    """A cell that only clips a crown has its lowest point over 45° above some neighbour's."""
    kept = np.ones(len(points), np.bool_)
    for point in range(len(points)):
        for other in neighbours[point]:
            x, y = points[point, 0] - points[other, 0], points[point, 1] - points[other, 1]
            kept[point] &= points[point, 2] - points[other, 2] <= 0.1 + np.sqrt(x * x + y * y)
    return kept


@kernel
def _in_pit(points: Any, depths: Any, neighbours: Any) -> Any:
    """False echoes from below the ground: lone points well under a floor that is all round them.

    A true ground hit amid canopy is under its neighbours too, but theirs is no floor: it is
    neither a sheet of points nor, in a sparse scan, level.
    """
    sunken = np.zeros(len(points), np.bool_)
    rises = np.empty(neighbours.shape[1])
    for point in range(len(points)):
        sheets_above = sheets_beside = 0
        for rank in range(len(rises)):
            other = neighbours[point, rank]
            rises[rank] = points[other, 2] - points[point, 2]
            away = np.hypot(
                points[other, 0] - points[point, 0], points[other, 1] - points[point, 1]
            )
            if depths[other] < 0.03:
                sheets_above += rises[rank] > 0.1
                sheets_beside += rises[rank] < 0.1 + 0.1 * away
        _sort(rises)
        spread = rises[-3] - rises[2]
        level = spread < 0.5 and rises[2] > 1 + 6 * spread
        sunken[point] = depths[point] > 0.1 and (
            level or sheets_above - 2 * sheets_beside >= len(rises) / 3
        )
    return sunken


@kernel
def _sort(values: Any) -> None:
    for done in range(1, len(values)):
        value, place = values[done], done
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@kernel
def _drop_spikes(points: Any, neighbours: Any, kept: Any) -> None:
    """Unmark points that stand further above their neighbours' plane than is usual there."""
    rise = np.zeros(len(points))
    for point in range(len(points)):
        if kept[point]:
            plane = _plane(points, points[point, 0], points[point, 1], neighbours[point], kept, 1.0)
            rise[point] = points[point, 2] - plane[0]
    around = np.empty(neighbours.shape[1])
    for point in range(len(points)):
        if rise[point] > ROUGHNESS:
            for rank in range(len(around)):
                around[rank] = abs(rise[neighbours[point, rank]])
            _sort(around)
            kept[point] = rise[point] < ROUGHNESS + 3 * around[len(around) // 2]


@kernel
def _plane(points: Any, x: float, y: float, near: Any, usable: Any, softness: float) -> Any:
    """Weighted least squares. Low `softness` draws the plane through the nearest points."""
    reach = (points[near[-1], 0] - x) ** 2 + (points[near[-1], 1] - y) ** 2 + 1e-6
    base = points[near[0], 2]
    total = sx = sy = sz = xx = xy = yy = xz = yz = 0.0
    for other in near:
        dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - base
        weight = (usable[other] + 1e-6) / ((dx * dx + dy * dy) / reach + softness) ** 2
        total += weight
        sx, sy, sz = sx + weight * dx, sy + weight * dy, sz + weight * dz
        xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
        xz, yz = xz + weight * dx * dz, yz + weight * dy * dz
    sx, sy, sz = sx / total, sy / total, sz / total
    xx, xy, yy = xx / total - sx * sx, xy / total - sx * sy, yy / total - sy * sy
    xz, yz = xz / total - sx * sz, yz / total - sy * sz
    # Points in a line or a huddle say nothing of the slope across them: hold that level.
    damping = 2e-4 * reach + 1e-4
    xx, yy = xx + damping, yy + damping
    slope_x = (xz * yy - yz * xy) / (xx * yy - xy * xy)
    slope_y = (yz * xx - xz * xy) / (xx * yy - xy * xy)
    return base + sz - slope_x * sx - slope_y * sy, slope_x, slope_y


@kernel
def _fit_planes(points: Any, xy: Any, neighbours: Any, softness: float) -> Any:
    planes, usable = np.empty((len(xy), 5)), np.ones(len(points), np.bool_)
    for row in range(len(xy)):
        x, y, nearest = xy[row, 0], xy[row, 1], neighbours[row, 0]
        planes[row, 0], planes[row, 1], planes[row, 2] = _plane(
            points, x, y, neighbours[row], usable, softness
        )
        planes[row, 3] = np.hypot(points[nearest, 0] - x, points[nearest, 1] - y)
        planes[row, 4] = points[nearest, 2]
    return planes
