"""The trees of one classified cloud: which points each has, and what is measured of it."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array, Integers
from ..compute.buckets import Buckets
from ..compute.cluster import map_tasks
from ..compute.progress import Progress
from ..compute.threads import read_ahead, two_at_a_time
from ..lidar.cloud import Cloud
from ..lidar.io.las import EVERYTHING
from ..lidar.tiling import Tiler
from ..messages import PhytomassError
from .classifier import NOT_VEGETATION, STEPS, Classified
from .graph import Graph, means_by, voxels_of
from .isolation import LEAST_HEIGHT, VOXEL, Isolated, isolate
from .measures import Tree, TreePoints, measure_tree

MOST_TREES = 200_000
BUFFER = 15.0  # metres: a crown that reaches no farther from its stem stays whole across tiles
_UNSET = 2**31 - 1, 2**32 - 1  # lidR and others mark no tree with the greatest number of a type
_BATCH = 2_000_000  # points
_MOST_TREE_POINTS = 3_000_000  # more are thinned
_POINT = np.dtype([("xyz", float, 3), ("is_wood", bool)])


@dataclass(frozen=True)
class Membership:
    numbers: NDArray[np.int32]  # each point's tree, from 1, or 0 for none
    ids: list[float]  # of the trees, rising


def given_trees(cloud: Cloud, field: str) -> Membership:
    """From a dimension. Its no-data value is no tree, nor is a negative or an unset one."""
    field = cloud.dimension(field)
    declared = [
        entry.no_data
        for file in cloud.files
        for record in file.header.vlrs.get("ExtraBytesVlr")
        for entry in record.extra_bytes_structs
        if entry.format_name() == field and entry.no_data is not None
    ]
    numbers, start, seen = np.zeros(cloud.count, np.int32), 0, dict[float, int]()
    for chunk in cloud.chunks(wanted=EVERYTHING):
        values = np.asarray(chunk.records[field], float)
        is_tree = (values >= 0) & (values < 1e30) & ~np.isin(values, _UNSET)
        if declared:
            is_tree &= ~np.isin(chunk.records.array[field], declared)
        distinct, inverse = np.unique(values[is_tree], return_inverse=True)
        known = np.array([seen.setdefault(v, len(seen) + 1) for v in distinct.tolist()], int)
        if len(seen) > MOST_TREES:
            raise PhytomassError(f"{field} has over {MOST_TREES:,} values. Is it a tree id?")
        numbers[start : (start := start + len(values))][is_tree] = known[inverse]
    ranks = np.r_[0, 1 + np.argsort(np.argsort(list(seen)))].astype(np.int32)
    return Membership(ranks[numbers], sorted(seen))


def isolated_trees(
    classified: Classified, tile_points: int, scheduler: str | None, progress: Progress
) -> Membership:
    """Numbered from west to east. A lone plant that is too small for a tree is taken as one."""
    numbers, voxels, woods = np.zeros(len(classified.steps), np.int32), Tiler(), [np.empty(0, "u1")]
    for xyz, places in read_ahead(_vegetation(classified)):
        voxel_of = voxels_of(xyz, VOXEL)
        numbers[places] = 1 + voxels.count + voxel_of
        woods.append(means_by(voxel_of, classified.steps[places]).astype(np.uint8))
        voxels.add(means_by(voxel_of, xyz), voxels.count + np.arange(len(woods[-1])))
    wood, terrain = np.concatenate(woods), classified.ground
    owners, tops = list[Integers](), [0.0]

    def tiles() -> Iterator[tuple[Array, Array, Array | None]]:
        # A voxel takes half of a point's memory, and a small tile would be mostly buffer.
        for tile in voxels.tiles(2 * tile_points, BUFFER):
            owners.append(tile.own)
            heights = terrain.heights(tile.xyz).astype(float) if terrain else None
            tops.append(0 if heights is None else heights.max())
            yield tile.xyz, wood[np.r_[tile.own, tile.buffer]] / STEPS, heights

    foot_of, feet, done = np.zeros(voxels.count + 1, np.int32), np.empty((0, 3)), 0
    if scheduler:
        results = map_tasks(_isolate_tile, tiles(), scheduler)
    else:
        results = two_at_a_time(_isolate_tile, tiles())
    for result in results:
        own = owners.pop(0)
        used, trees = np.unique(np.r_[-1, result.trees[: len(own)]], return_inverse=True)
        foot_of[own + 1] = np.where(trees[1:], len(feet) + trees[1:], 0)
        feet, done = np.r_[feet, result.feet[used[1:]]], done + len(own)
        progress(done / voxels.count)
    if not len(feet):
        is_one = voxels.count > (30 if terrain else 0) and bool(max(tops) < 2 * LEAST_HEIGHT)
        return Membership(numbers.clip(0, int(is_one)), [1] * is_one)
    # Tiles that share a tree have each found its foot, in the same place.
    firsts = Graph(feet).groups(np.zeros(len(feet), int), 0.15)
    places, trees = np.unique(feet[firsts], axis=0, return_inverse=True)
    tree_of = np.r_[0, trees + 1].astype(np.int32)[foot_of]
    sizes = np.bincount(tree_of)[1:]
    if not terrain and sizes.max() > 0.95 * sizes.sum():
        # This is one tree that was cut out of a stand, and the others are its lowest branches.
        tree_of, places = tree_of.clip(0, 1), places[:1]
    for start in range(0, len(numbers), _BATCH):
        numbers[start : start + _BATCH] = tree_of[numbers[start : start + _BATCH]]
    return Membership(numbers, list(range(1, len(places) + 1)))


def _isolate_tile(tile: tuple[Array, Array, Array | None]) -> Isolated:
    return isolate(*tile)


def _vegetation(classified: Classified) -> Generator[tuple[Array, Integers], None, None]:
    for tile in classified.plants.tiles(_BATCH, 0):
        kept = classified.steps[tile.own] != NOT_VEGETATION
        if kept.any():
            yield tile.xyz.compress(kept, axis=0), tile.own[kept]


def measure_trees(
    classified: Classified, members: Membership, threshold: float, scheduler: str | None
) -> Iterator[tuple[float, Tree]]:
    """Each tree that has any vegetation, with its id."""
    buckets = Buckets((np.void, _POINT.itemsize))
    for xyz, places in read_ahead(_vegetation(classified)):
        rows, numbers = np.empty(len(xyz), _POINT), members.numbers[places]
        rows["xyz"], rows["is_wood"] = xyz, classified.labels(threshold, places)
        picks = np.flatnonzero(numbers)
        buckets.add(numbers[picks], rows.view((np.void, _POINT.itemsize)), picks)
    present = buckets.counts()[0].tolist()
    terrain = classified.ground

    def points_of(number: int) -> TreePoints:
        rows = buckets.fetch(number).view(_POINT)
        rows = rows[:: len(rows) // _MOST_TREE_POINTS + 1]
        xyz, ground = np.ascontiguousarray(rows["xyz"]), None
        if terrain:
            low = xyz[rows["is_wood"]] if rows["is_wood"].sum() > 30 else xyz
            heights = terrain.heights(low)
            is_foot = heights <= np.percentile(heights, 1) + 0.3
            ground = float(np.median(low[is_foot, 2] - heights[is_foot]))
        return TreePoints(xyz, rows["is_wood"].copy(), ground, classified.noise)

    trees = map_tasks(measure_tree, map(points_of, present), scheduler, threads=True)
    yield from zip((members.ids[number - 1] for number in present), trees, strict=True)
