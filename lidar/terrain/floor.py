"""The floor of a scan: those of its cells' lowest points that lie on the lowest smooth surface."""

from typing import Any

import numpy as np

from ...compute.array_types import Array, Integers, Mask
from ...compute.kernels import kernel
from ...compute.neighbours import Neighbours
from .pyramid import SELF, Level, Pyramid
from .scan import Scan
from .surface import Surface

WIDEST_GAP = 16.0  # metres: a square of this side is at first trusted to hold some ground
MARGIN = 0.015  # metres that the floor may always stand above its surface
# The floor may also rise above its surface for each metre from known floor, by a rate between these.
SMOOTHEST, ROUGHEST = 0.005, 0.25
_RATES = np.geomspace(0.001, 0.15, 20)
_FEWEST = 8  # points that show a slope, and among which a spike can be told


def strict_floor(scan: Scan, usable: Mask) -> tuple[Mask, Surface]:
    """The floor less the feet of the plants, and a stiff surface through it."""
    # Nobody levels the ground under trees, and a sparse scan cannot tell a mound from a crop.
    least = np.maximum(0.03 * (scan.canopy_depth - 1), 0.1 * (scan.size - 0.5))
    floor, rate = _find_floor(scan.pyramid, scan.lowest, usable, least.clip(SMOOTHEST, ROUGHEST))
    detail = max(2, 2 * scan.size)
    allowed = np.where(rate < 0.1, MARGIN / 2 + rate * detail / 2, np.inf)
    for _ in range(4):
        base = scan.surface(floor, detail)
        raised = floor & (base.heights(scan.lowest) > allowed)
        floor &= ~raised
        if raised.sum() < 0.02 * floor.sum():
            break
    return floor, base


def loose_floor(scan: Scan, usable: Mask) -> Mask:
    """A floor that climbs banks and beds, and so also any low, closed canopy."""
    rate = np.full(len(usable), ROUGHEST if scan.size >= 0.5 else 2 * ROUGHEST)
    return _find_floor(scan.pyramid, scan.lowest, usable, rate)[0]


def _find_floor(
    pyramid: Pyramid, points: Array, usable: Mask, least_rate: Array
) -> tuple[Mask, Array]:
    """Admit the lowest point of ever smaller blocks, if it lies near the surface so far.

    How near follows the ground's own roughness, which is measured on the way down: a level field
    admits a centimetre for each metre from known floor, and a hillside twenty. Returns the floor
    and each cell's rate, which is at least its `least_rate`.
    """
    floor, rate = np.zeros(len(points), bool), np.full(len(points), ROUGHEST)
    cells = pyramid.level(WIDEST_GAP / 4).lowest(points[:, 2], usable)
    # "Lowest" is measured from the trend, or on a slope it would always be the downhill edge.
    surface = Surface(pyramid, points[cells], cells, 2 * WIDEST_GAP)
    for depth in range(pyramid.depth(max(WIDEST_GAP, 4 * pyramid.levels[0].size)), -1, -1):
        level = pyramid.levels[depth]
        cells = level.lowest(surface.rough_heights(points), usable)
        new = cells[~floor[cells]]
        if floor.any():
            rises = surface.heights(points[new], new) - MARGIN
            unsure = (rises > 0) | (level.size > 0.71)
            distance = np.ones(len(new))
            distance[unsure] = distances(points[floor], points[new[unsure]])
            if level.size > 0.71 and least_rate.min() < ROUGHEST:
                measured = _rates(pyramid, level, new, rises + MARGIN, distance)
                rate = np.minimum(measured, np.minimum(1.25 * rate, ROUGHEST))
            slack = 1 if floor.sum() >= _FEWEST else 3
            new = new[rises < slack * np.maximum(rate[new], least_rate[new]) * distance]
        floor[new] = True
        if level.size > 0.36:
            drop_spikes(pyramid, level, points, floor)
        if depth:
            known = np.flatnonzero(floor)
            surface = Surface(pyramid, points[known], known, level.size)
    return floor, np.maximum(rate, least_rate)


def distances(known: Array, places: Array) -> Array:
    """Across the ground, from each place to the nearest known one."""
    if not len(places) or not len(known):
        return np.full(len(places), np.inf)
    return Neighbours(known[:, :2]).nearest(places[:, :2])[0][:, 0]


def _rates(pyramid: Pyramid, level: Level, cells: Any, heights: Array, distance: Array) -> Array:
    """For each cell, how fast the ground around it strays from the surface so far.

    A canopy can only add large positive `heights`, so this reads the small and the negative ones.
    """
    region, far = pyramid.level(8 * level.size), distance > level.size / 4
    cells, rates = cells[far], heights[far] / distance[far]
    slots = region.of_cell[cells] * (len(_RATES) + 1) + np.searchsorted(_RATES, np.abs(rates))
    counts = np.bincount(slots, minlength=(len(region) + 1) * (len(_RATES) + 1))
    under = counts.reshape(len(region) + 1, -1)[region.neighbours].sum(axis=1).cumsum(axis=1)
    total = under[:, -1:]
    # The 30th percentile, or a higher one where few points leave it in doubt.
    small = np.r_[_RATES, np.inf, np.inf][(under < 0.3 * total + 0.5 * total**0.5 + 1).sum(axis=1)]
    below = region.total_around(cells, np.clip(-rates, 0, ROUGHEST)) / np.maximum(total[:, 0], 1)
    return np.asarray((2.5 * small + 6 * below)[region.of_cell])


def drop_spikes(
    pyramid: Pyramid, level: Level, points: Array, floor: Mask, margin: float = MARGIN
) -> None:
    """A block that holds only canopy, as at the scan's edge, stands above its neighbours."""
    for _ in range(2):
        cells = np.flatnonzero(floor)
        own, heights = points[cells], np.zeros(len(cells))
        if len(cells) >= _FEWEST:
            heights = Surface(pyramid, own, cells, level.size, focus=0).heights(own, cells)
        spikes = _spikes(own, heights, level.of_cell[cells], level.neighbours, margin)
        floor[cells[spikes]] = False
        if not spikes.any():
            return


@kernel
def _spikes(
    points: Array, heights: Array, blocks: Integers, neighbours: Integers, margin: float
) -> Mask:
    """Those over 45° above a neighbour, or further above their neighbours' surface than is usual."""
    owners = np.full(len(neighbours) + 1, -1)
    for point in range(len(points)):
        owners[blocks[point]] = point
    spikes = np.zeros(len(points), np.bool_)
    for point in range(len(points)):
        count = calmer = 0
        for side in range(9):
            other = owners[neighbours[blocks[point], side]]
            if other >= 0 and side != SELF:
                x, y = points[point, 0] - points[other, 0], points[point, 1] - points[other, 1]
                spikes[point] |= points[point, 2] - points[other, 2] > 0.1 + np.sqrt(x * x + y * y)
                count += 1
                calmer += margin + 3 * abs(heights[other]) < heights[point]
        spikes[point] |= 2 * calmer > count
    return spikes
