"""Find the stems in a piece of a stand, and give each voxel to the stem that it grows from."""

from dataclasses import dataclass

import numpy as np

from ..compute.array_types import Array, Integers, Mask
from ..compute.neighbours import Neighbours
from .graph import Graph, Paths, best_by, means_by, voxels_of

VOXEL = 0.1  # metres
LEAST_HEIGHT = 2.5  # metres: anything lower is undergrowth
_LEAF_TOLL, _GAP = 10.0, 0.1
_REACH_OF_STEMS = 10.0  # the cost at which the undergrowth starts: some decimetres of foliage
_STEEPEST_GROUND = 0.75


@dataclass(frozen=True)
class _Search:
    """A stem starts in a layer half a metre thick, and leads up from there through wood."""

    bottom: float  # metres above the ground
    top: float
    uprightness: float  # the least rise for each metre of path


# The second is for stems whose feet are hidden. It is stricter, since branches hang as low.
_SEARCHES = _Search(0.3, LEAST_HEIGHT, 0.6), _Search(2.0, 6.0, 0.85)


@dataclass(frozen=True)
class Isolated:
    trees: Integers  # for each voxel, its row of `feet`, or -1
    feet: Array  # (trees, 3): the middle of the stem, at the level of the ground


def isolate(xyz: Array, wood: Array, heights: Array | None) -> Isolated:
    """For voxels with their probability of wood and, if there is a ground, their heights."""
    graph = Graph(xyz)
    is_free = graph.reach(3) < 0.6  # a stray starts no stem
    if heights is None:
        heights = _heights_without_ground(xyz, xyz[is_free] if is_free.any() else xyz)
    tolls, floor = 1 + (_LEAF_TOLL - 1) * (1 - wood), xyz[:, 2] - heights
    stem_at = np.full(len(xyz) + 1, -1)  # the last is for the voxels that no path reaches
    for search in _SEARCHES:
        in_layer = is_free & (heights >= search.bottom) & (heights < search.bottom + 0.5)
        layer = np.flatnonzero(in_layer)
        paths = graph.paths(layer, tolls, _GAP, floor[layer] + search.top + 1)
        starts = _starts(xyz, wood, paths, heights > search.top, search)
        in_layer &= wood > 0.5
        in_layer[starts] = True
        groups = graph.groups(np.where(in_layer, 0, -1), 0.22)
        seeds = np.flatnonzero(in_layer & np.isin(groups, groups[starts]))
        stem_at[seeds] = stem_at.max() + 1 + np.unique(groups[seeds], return_inverse=True)[1]
        owners = np.where(wood > 0.5, stem_at[paths.source], -1)
        stem_at = _joined(graph, owners, heights - search.bottom, stem_at.max() + 1)[stem_at]
        is_free &= (owners < 0) | (paths.cost > 1.2 * _LEAF_TOLL * paths.length)
        is_free &= wood > 0.5
    seeds = np.flatnonzero(stem_at >= 0)
    # The undergrowth competes too, from the ground, but it cannot rise into the crowns.
    low = np.flatnonzero(np.abs(heights) < _SEARCHES[0].bottom)
    paths = graph.paths(
        np.r_[seeds, low],
        tolls,
        _GAP,
        np.r_[np.full(len(seeds), np.inf), floor[low] + LEAST_HEIGHT],
        np.r_[3 * heights[seeds], np.full(len(low), _REACH_OF_STEMS)],
    )
    feet = means_by(stem_at[seeds], np.c_[xyz[seeds, :2], floor[seeds]])
    return Isolated(stem_at[paths.source], feet)


def _heights_without_ground(xyz: Array, solid: Array) -> Array:
    """Above the nearest place that could be a foot."""
    feet = solid[best_by(voxels_of(solid * [1, 1, 0], 0.5), -solid[:, 2])]
    feet = feet[could_be_ground(feet)]
    return xyz[:, 2] - feet[Neighbours(feet[:, :2]).nearest(xyz[:, :2])[1][:, 0], 2]


def could_be_ground(points: Array) -> Integers:
    """The rows of those that are not steeply above any other, as a limb is above its tree's foot."""
    rows = np.arange(len(points))
    while len(rows) > 1:
        xy, z = points[rows, :2], points[rows, 2]
        apart, others = Neighbours(xy).nearest(xy, min(24, len(rows)))
        is_above = (z[:, None] - z[others] > 0.1 + _STEEPEST_GROUND * apart).any(axis=1)
        if not is_above.any():
            break
        rows = rows[~is_above]
    return rows


def _starts(xyz: Array, wood: Array, paths: Paths, is_high: Mask, search: _Search) -> Integers:
    """The sources of the paths that rise steeply, and mostly through wood."""
    tops = np.flatnonzero((paths.source >= 0) & is_high)
    rise = xyz[tops, 2] - xyz[paths.source[tops], 2]
    tops = tops[rise > np.maximum(search.uprightness * paths.length[tops], 1.5)]
    through_wood, node = np.zeros(len(tops)), tops
    while (paths.previous[node] >= 0).any():
        before = np.where(paths.previous[node] >= 0, paths.previous[node], node)
        through_wood += (paths.length[node] - paths.length[before]) * (wood[node] + wood[before])
        node = before
    return np.unique(node[through_wood / 2 > 0.75 * search.uprightness * paths.length[tops]])


def _joined(graph: Graph, owners: Integers, heights: Array, count: int) -> Integers:
    """New numbers for the stems, and -1 last. Two that touch at most heights are the sides of one."""
    nodes = np.flatnonzero((owners >= 0) & (heights < 2.4))
    one, other = np.repeat(nodes, graph.nearest.shape[1]), graph.nearest[nodes].ravel()
    touch = (owners[other] >= 0) & (owners[other] != owners[one])
    one, other = one[touch], other[touch]
    close = np.linalg.norm(graph.xyz[one] - graph.xyz[other], axis=1) < 0.3
    pairs = np.sort(np.c_[owners[one], owners[other]], axis=1)
    contacts = np.unique(np.c_[pairs, (heights[one] // 0.4).astype(int)][close], axis=0)
    pairs, levels = np.unique(contacts[:, :2], axis=0, return_counts=True)
    numbers = np.arange(count)
    for first, second in pairs[levels >= 4]:
        numbers[numbers == numbers[second]] = numbers[first]
    return np.append(np.unique(numbers, return_inverse=True)[1], -1)
