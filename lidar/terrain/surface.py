"""A smooth surface through scattered points: a plane in each block, refined from coarse to fine.

Each block's plane is fitted to the points in it and its neighbours, and drawn towards the planes of
the level above. So the surface follows detail where there are points, bridges gaps with the trend of
all their sides, and carries slopes past the edge.
"""

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array, Integers
from ...compute.kernels import kernel
from ...compute.threads import for_blocks
from .pyramid import SELF, Indices, Pyramid

_MOST_TRUST = 30.0  # the weight of a block's points, however many, against the level above
_BLOCKS_AT_ONCE = 30_000


class Surface:
    def __init__(
        self,
        pyramid: Pyramid,
        points: Array,
        cells: NDArray[np.integer],
        detail: float = 0.0,
        *,
        weights: Array | None = None,
        stiffness: float = 0.0,
        focus: float = 3.0,
    ) -> None:
        """Through `points` (n, 3), which lie in `cells`, down to blocks of `detail` metres.

        `stiffness` is the weight of points that it takes to move the finest planes half way.
        `focus` is the weight of a finest block's own points over that of its nearest neighbours'.
        """
        self._pyramid, self._depth = pyramid, pyramid.depth(detail)
        levels, parents = pyramid.levels[self._depth :], pyramid.parents[self._depth :]
        weights = np.ones(len(points)) if weights is None else weights
        sums = [_sum_points(points, weights, levels[0].of_cell[cells], levels[0].centres)]
        for level, above, parent in zip(levels, levels[1:], parents, strict=False):
            sums.append(_sum_blocks(sums[-1], level.centres, parent, above.centres))
        planes = np.zeros((len(levels[-1]), 3))
        planes[:, 0] = np.median(points[:: len(points) // 1000 + 1, 2]) if len(points) else np.nan
        self._planes: list[Array] = []
        for depth in reversed(range(len(levels))):
            level, is_top = levels[depth], depth == len(levels) - 1
            if not is_top:
                planes = self._blend(self._depth + depth + 1, planes, level.centres, parents[depth])
            # At the top there is no better guess than level ground, so it counts for little.
            most_trust = 1e4 if is_top else _MOST_TRUST
            firmness = stiffness / 4**depth, most_trust, 3.0 if depth else focus
            arguments = (planes, sums[depth], level.neighbours, level.size, *map(float, firmness))
            for_blocks(
                lambda start, stop, given=arguments: _refine(*given, start, stop),  # type: ignore[misc]
                len(level),
                _BLOCKS_AT_ONCE,
            )
            self._planes.insert(0, planes)

    def _blend(self, depth: int, planes: Array, xy: Array, blocks: Indices) -> Array:
        level, blended = self._pyramid.levels[depth], np.empty((len(xy), 3))
        arguments = (planes, level.centres, level.neighbours, level.size, xy, blocks, blended)
        for_blocks(lambda start, stop: _blend(*arguments, start, stop), len(xy), 100_000)
        return blended

    def planes(self, xy: Array, cells: NDArray[np.integer] | slice = slice(None)) -> Array:
        """The elevation and the slopes in x and y, (n, 3), at places in `cells`, by default all."""
        blocks = self._pyramid.levels[self._depth].of_cell[cells]
        return self._blend(self._depth, self._planes[0], np.ascontiguousarray(xy), blocks)

    def heights(self, points: Array, cells: NDArray[np.integer] | slice = slice(None)) -> Array:
        return points[:, 2] - self.planes(points, cells)[:, 0]

    def rough_heights(
        self, points: Array, cells: NDArray[np.integer] | slice = slice(None)
    ) -> Array:
        """Quicker: above the plane of each point's own block, with no blending."""
        level = self._pyramid.levels[self._depth]
        return np.asarray(_above(self._planes[0], level.centres, points, level.of_cell[cells]))

    def planes_anywhere(self, xy: Array) -> Array:
        """As `planes`, from the smallest occupied block round each place. NaN if there is none."""
        found, left = np.full((len(xy), 3), np.nan), np.arange(len(xy))
        for depth, planes in enumerate(self._planes, self._depth):
            level = self._pyramid.levels[depth]
            blocks = level.find(xy[left])
            here, left = left[blocks >= 0], left[blocks < 0]
            found[here] = self._blend(depth, planes, xy[here], blocks[blocks >= 0])
        return found


@kernel
def _sum_points(points: Array, weights: Array, blocks: Integers, centres: Array) -> Array:
    """The weighted sums of 1, x, y, z, xx, xy, yy, xz and yz, with x and y from each block's centre."""
    sums = np.zeros((len(centres), 9))
    for point in range(len(points)):
        block, w, z = blocks[point], weights[point], points[point, 2]
        if not w:
            continue
        x, y = points[point, 0] - centres[block, 0], points[point, 1] - centres[block, 1]
        for column, term in enumerate((1.0, x, y, z, x * x, x * y, y * y, x * z, y * z)):
            sums[block, column] += w * term
    return sums


@kernel
def _shifted(sums: Array, block: int, dx: float, dy: float) -> tuple[float, ...]:
    """A block's sums, about a place from which its centre is at (dx, dy)."""
    w, x, y, z = sums[block, 0], sums[block, 1], sums[block, 2], sums[block, 3]
    return (
        w,
        x + w * dx,
        y + w * dy,
        z,
        sums[block, 4] + (2 * x + w * dx) * dx,
        sums[block, 5] + x * dy + (y + w * dy) * dx,
        sums[block, 6] + (2 * y + w * dy) * dy,
        sums[block, 7] + z * dx,
        sums[block, 8] + z * dy,
    )


@kernel
def _sum_blocks(sums: Array, centres: Array, parents: Integers, parent_centres: Array) -> Array:
    """The sums (blocks, 9) of the level above, each about its own centre."""
    totals = np.zeros((len(parent_centres), 9))
    for block in range(len(sums)):
        parent = parents[block]
        dx = centres[block, 0] - parent_centres[parent, 0]
        dy = centres[block, 1] - parent_centres[parent, 1]
        for column, term in enumerate(_shifted(sums, block, dx, dy)):
            totals[parent, column] += term
    return totals


@kernel
def _refine(
    planes: Array,
    sums: Array,
    neighbours: Integers,
    size: float,
    stiffness: float,
    most_trust: float,
    focus: float,
    start: int,
    stop: int,
) -> None:
    """Move each plane towards its points, by ridge regression on their heights above it."""
    for block in range(start, stop):
        w = x = y = z = xx = xy = yy = xz = yz = 0.0
        for side in range(9):
            other = neighbours[block, side]
            if other >= 0 and sums[other, 0] > 0:
                share = focus if side == SELF else 1.0 if side % 2 else 0.35
                terms = _shifted(sums, other, (side // 3 - 1) * size, (side % 3 - 1) * size)
                w, x, y = w + share * terms[0], x + share * terms[1], y + share * terms[2]
                z, xx, xy = z + share * terms[3], xx + share * terms[4], xy + share * terms[5]
                yy, xz, yz = yy + share * terms[6], xz + share * terms[7], yz + share * terms[8]
        if w <= 0:
            continue
        base, east, north = planes[block, 0], planes[block, 1], planes[block, 2]
        z -= base * w + east * x + north * y
        xz -= base * x + east * xx + north * xy
        yz -= base * y + east * xy + north * yy
        prior = 3 * stiffness + w / most_trust
        w, xx, yy = w + prior, xx + prior * size * size, yy + prior * size * size
        xx, xy, yy = xx - x * x / w, xy - x * y / w, yy - y * y / w
        xz, yz = xz - x * z / w, yz - y * z / w
        more_east = (xz * yy - yz * xy) / (xx * yy - xy * xy)
        more_north = (yz * xx - xz * xy) / (xx * yy - xy * xy)
        planes[block, 0] += (z - more_east * x - more_north * y) / w
        planes[block, 1] += more_east
        planes[block, 2] += more_north


@kernel
def _above(planes: Array, centres: Array, points: Array, blocks: Integers) -> Array:
    """The heights of points (n, 3) over the planes (blocks, 3) of their blocks."""
    heights = np.empty(len(points))
    for point, block in enumerate(blocks):
        x, y = points[point, 0] - centres[block, 0], points[point, 1] - centres[block, 1]
        heights[point] = points[point, 2] - planes[block, 0] - x * planes[block, 1]
        heights[point] -= y * planes[block, 2]
    return heights


@kernel
def _blend(
    planes: Array,
    centres: Array,
    neighbours: Integers,
    size: float,
    xy: Array,
    blocks: Integers,
    blended: Array,
    start: int,
    stop: int,
) -> None:
    """Mix the planes of the four blocks whose centres are round each place."""
    for place in range(start, stop):
        block = blocks[place]
        x, y = xy[place, 0] - centres[block, 0], xy[place, 1] - centres[block, 1]
        step_x, step_y = 2 * (x > 0) - 1, 2 * (y > 0) - 1
        far_x, far_y = abs(x) / size, abs(y) / size
        total = z = east = north = 0.0
        for i in range(2):
            for j in range(2):
                other = neighbours[block, SELF + 3 * i * step_x + j * step_y]
                if other >= 0:
                    share = (far_x if i else 1 - far_x) * (far_y if j else 1 - far_y)
                    along_x, along_y = planes[other, 1], planes[other, 2]
                    rise = along_x * (x - i * step_x * size) + along_y * (y - j * step_y * size)
                    total, z = total + share, z + share * (planes[other, 0] + rise)
                    east, north = east + share * along_x, north + share * along_y
        blended[place, 0], blended[place, 1] = z / total, east / total
        blended[place, 2] = north / total
