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
_UPWARD = 0.5  # rising costs less, so a stem keeps its top where the scan has gaps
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
    graph, has_ground = Graph(xyz), heights is not None
    is_solid = graph.reach(3) < 0.6  # a stray starts no stem
    if heights is None:
        heights = _heights_without_ground(xyz, xyz[is_solid] if is_solid.any() else xyz)
    tolls, floor = 1 + (_LEAF_TOLL - 1) * (1 - wood), np.c_[xyz[:, :2], xyz[:, 2] - heights]
    seeds, stems, is_upright = _find_stems(graph, wood, tolls, heights, is_solid)
    low = np.flatnonzero(np.abs(heights) < _SEARCHES[0].bottom)
    if not has_ground and len(seeds):
        # The tip of a low branch can pass for the ground, so the upright stems say where that is.
        feet, is_sure = means_by(stems, floor[seeds]), np.bincount(stems, is_upright[seeds]) > 0
        is_sure[feet[:, 2].argmin()] = True
        is_kept = (is_sure | _is_level_with(feet, feet[is_sure]))[stems]
        seeds, stems = seeds[is_kept], np.unique(stems[is_kept], return_inverse=True)[1]
        low = low[_is_level_with(floor[low], feet[is_sure])]
    # The undergrowth competes too, from the ground, but it cannot rise into the crowns.
    paths = graph.paths(
        np.r_[seeds, low],
        tolls,
        _GAP,
        np.r_[np.full(len(seeds), np.inf), floor[low, 2] + LEAST_HEIGHT],
        np.r_[3 * heights[seeds], np.full(len(low), _REACH_OF_STEMS)],
        _UPWARD,
    )
    stem_at = np.full(len(xyz) + 1, -1)  # the last is for the voxels that no path reaches
    stem_at[seeds] = stems
    return Isolated(stem_at[paths.source], means_by(stems, floor[seeds]))


def _find_stems(
    graph: Graph, wood: Array, tolls: Array, heights: Array, is_free: Mask
) -> tuple[Integers, Integers, Mask]:
    """The voxels at the stems' feet, the stem of each, and from which voxels one goes straight up."""
    stem_at, floor = np.full(len(wood) + 1, -1), graph.xyz[:, 2] - heights
    is_upright = np.zeros(len(wood), bool)
    for search in _SEARCHES:
        in_layer = is_free & (heights >= search.bottom) & (heights < search.bottom + 0.5)
        layer = np.flatnonzero(in_layer)
        paths = graph.paths(layer, tolls, _GAP, floor[layer] + search.top + 1)
        starts, slopes = _starts(graph.xyz, wood, paths, heights > search.top, search)
        is_upright[starts[(slopes > 0.9) & (search is _SEARCHES[0])]] = True
        in_layer &= wood > 0.5
        in_layer[starts] = True
        groups = graph.groups(np.where(in_layer, 0, -1), 0.22)
        seeds = np.flatnonzero(in_layer & np.isin(groups, groups[starts]))
        stem_at[seeds] = stem_at.max() + 1 + np.unique(groups[seeds], return_inverse=True)[1]
        owners = np.where(wood > 0.5, stem_at[paths.source], -1)
        stem_at = _joined(graph, owners, heights - search.bottom, stem_at.max() + 1)[stem_at]
        is_unclaimed = (owners < 0) | (paths.cost > 1.2 * _LEAF_TOLL * paths.length)
        is_free = is_free & is_unclaimed & (wood > 0.5)
    return np.flatnonzero(stem_at >= 0), stem_at[stem_at >= 0], is_upright


def _is_level_with(points: Array, feet: Array) -> Mask:
    """Whether each lies no more than a gentle slope above the nearest foot."""
    apart, nearest = Neighbours(feet[:, :2]).nearest(points[:, :2])
    return np.asarray(points[:, 2] - feet[nearest[:, 0], 2] < 0.4 + 0.25 * apart[:, 0])


def _heights_without_ground(xyz: Array, solid: Array) -> Array:
    """Above the nearest place that could be a foot."""
    feet = solid[_lowest_in_cells(solid, 0.5)]
    feet = feet[could_be_ground(feet)]
    return xyz[:, 2] - feet[Neighbours(feet[:, :2]).nearest(xyz[:, :2])[1][:, 0], 2]


def could_be_ground(points: Array) -> Integers:
    """The rows of those that are not steeply above any other, as a limb is above its tree's foot."""
    rows = np.arange(len(points))
    for size in (16, 4, 1, 0.25) if len(points) else ():
        xyz = points[rows]
        lows = xyz[_lowest_in_cells(xyz, size)]
        apart, others = Neighbours(lows[:, :2]).nearest(xyz[:, :2], min(24, len(lows)))
        rows = rows[(xyz[:, [2]] - lows[others, 2] < 0.1 + _STEEPEST_GROUND * apart).all(axis=1)]
    return rows


def _lowest_in_cells(xyz: Array, size: float) -> Integers:
    return best_by(voxels_of(xyz * [1, 1, 0], size), -xyz[:, 2])


def _starts(
    xyz: Array, wood: Array, paths: Paths, is_high: Mask, search: _Search
) -> tuple[Integers, Array]:
    """The sources and uprightness of the paths that rise steeply, and mostly through wood."""
    tops = np.flatnonzero((paths.source >= 0) & is_high)
    rise = xyz[tops, 2] - xyz[paths.source[tops], 2]
    tops = tops[rise > np.maximum(search.uprightness * paths.length[tops], 1.5)]
    through_wood, node = np.zeros(len(tops)), tops
    while (paths.previous[node] >= 0).any():
        before = np.where(paths.previous[node] >= 0, paths.previous[node], node)
        through_wood += (paths.length[node] - paths.length[before]) * (wood[node] + wood[before])
        node = before
    is_woody = through_wood / 2 > 0.75 * search.uprightness * paths.length[tops]
    return node[is_woody], ((xyz[tops, 2] - xyz[node, 2]) / paths.length[tops])[is_woody]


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
