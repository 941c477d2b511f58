"""Vegetation as a graph of voxels, and the cheapest paths through it, which keep to the wood."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array, Integers, Mask
from ..compute.kernels import kernel
from ..compute.neighbours import Neighbours
from ..lidar.terrain.pyramid import connected

LONGEST_GAP = 2.5  # metres: what is farther from a tree is no part of it
_NEIGHBOURS = 10
_BRIDGE_SIZES = 0.3, 0.9  # metres
Offers = list[tuple[float, Any]]  # a cost, and the node that it reaches


def voxels_of(xyz: Array, size: float | Array, kind: Mask | int = 0) -> Integers:
    """Each point's voxel, numbered from 0. Points of different `kind` never share one."""
    cells = np.floor(xyz / size).astype(np.int64)
    return np.unique(cells @ [1 << 40, 1 << 18, 2] + kind, return_inverse=True)[1]


def means_by(groups: Integers, values: NDArray[Any]) -> Array:
    """The mean of `values`, (n,) or (n, columns), in each group."""
    if values.ndim == 2:
        return np.column_stack([means_by(groups, column) for column in values.T])
    return np.bincount(groups, values) / np.bincount(groups).clip(1)


def best_by(groups: Integers, scores: Array | Integers) -> Integers:
    """For each group that has any, in rising order, the row with the highest score."""
    order = np.lexsort([scores, groups])
    return order[np.diff(groups[order], append=np.iinfo(np.int64).max) != 0]


@dataclass(frozen=True)
class Paths:
    """For each node. One that no path reaches has an infinite cost, and the source -1."""

    cost: Array
    length: Array  # metres
    previous: Integers  # -1 at a source
    source: Integers  # the node where its path starts


class Graph:
    def __init__(self, xyz: Array) -> None:
        self.xyz, self.nearest = xyz, Neighbours(xyz).among_themselves(_NEIGHBOURS + 1)
        # The nearest neighbours do not cross a gap in a dense scan, but those of a sparse sample do.
        sample, tables = np.arange(len(xyz), dtype=np.int32), [self.nearest]
        for size in _BRIDGE_SIZES:
            sample = sample[np.unique(voxels_of(xyz[sample], size), return_index=True)[1]]
            tables.append(sample[Neighbours(xyz[sample]).among_themselves(_NEIGHBOURS + 1)])
        tables.append(_upward_bridges(xyz, tables[1]))
        self._starts, self._others = _both_ways(tuple(tables), len(xyz))

    def reach(self, rank: int) -> Array:
        """The distance from each node to its neighbour of that rank."""
        other = self.nearest[:, min(rank, self.nearest.shape[1] - 1)]
        return np.asarray(np.linalg.norm(self.xyz - self.xyz[other], axis=1))

    def groups(self, kinds: Integers, longest: float) -> Integers:
        """The first node of each node's group. Neighbours of one kind, from 0 up, are joined."""
        joined = _are_joined(self.xyz, self.nearest, kinds.astype(np.int64), longest)
        return np.asarray(connected(self.nearest, joined))

    def paths(
        self,
        sources: Integers,
        tolls: Array,
        gap: float,
        ceilings: Array | None = None,
        first_costs: Array | None = None,
        upward: float = 1.0,
    ) -> Paths:
        """A metre costs the `tolls` of its nodes, and a step of `gap` metres twice its length.

        A source's paths start at its first cost, and rise no higher than its ceiling. A metre of
        rise counts as `upward` metres.
        """
        terms = np.tile([np.inf, 0], (len(self.xyz), 1))
        for column, values in enumerate((ceilings, first_costs)):
            if values is not None:
                terms[sources, column] = values
        return Paths(
            *_dijkstra(self.xyz, self._starts, self._others, sources, tolls, gap, terms, upward)
        )


def _upward_bridges(xyz: Array, nearest: Integers) -> Integers:
    """From each node that is above all its neighbours, to the bottoms of what lies over it."""
    z = xyz[nearest, 2]
    tops, bottoms = nearest[z.argmax(axis=1) == 0, 0], nearest[z.argmin(axis=1) == 0, 0]
    above = Neighbours(xyz[bottoms]).nearest(xyz[tops] + [0, 0, 1], min(3, len(bottoms)))[1]
    return np.ascontiguousarray(np.c_[tops, bottoms[above]])


@kernel
def _both_ways(tables: tuple[Integers, ...], count: int) -> tuple[Integers, Integers]:
    """Each row of a table is a node and its neighbours. Gives each node's start in a list of them."""
    starts = np.zeros(count + 2, np.int64)
    for table in tables:
        for row in table:
            starts[row[0] + 2] += len(row) - 1
            for other in row[1:]:
                starts[other + 2] += 1
    starts = np.cumsum(starts)
    others = np.empty(starts[-1], np.int32)
    for table in tables:
        for row in table:
            for other in row[1:]:
                for one, two in ((row[0], other), (other, row[0])):
                    others[starts[one + 1]] = two
                    starts[one + 1] += 1
    return starts[:-1], others


@kernel
def _distance(xyz: Array, one: int, other: int) -> float:
    x, y, z = xyz[one, 0] - xyz[other, 0], xyz[one, 1] - xyz[other, 1], xyz[one, 2] - xyz[other, 2]
    return float(np.sqrt(x * x + y * y + z * z))


@kernel
def _are_joined(xyz: Array, nearest: Integers, kinds: Integers, longest: float) -> Mask:
    joined = np.zeros(nearest.shape, np.bool_)
    for node in range(len(xyz)):
        for rank, other in enumerate(nearest[node]):
            is_alike = 0 <= kinds[node] == kinds[other]
            joined[node, rank] = is_alike and _distance(xyz, node, other) < longest
    return joined


@kernel
def _dijkstra(
    xyz: Array,
    starts: Integers,
    others: Integers,
    sources: Integers,
    tolls: Array,
    gap: float,
    terms: Array,
    upward: float,
) -> tuple[Array, Array, Integers, Integers]:
    """`terms` are the ceiling and first cost of each node that is a source."""
    cost, length = np.full(len(xyz), np.inf), np.zeros(len(xyz))
    previous, source = np.full(len(xyz), -1), np.full(len(xyz), -1)
    later = [(terms[node, 1], np.int64(node)) for node in sources]
    for first_cost, node in later:
        cost[node], source[node] = first_cost, node
    # A heap of every offer would outgrow the cache, so those beyond a horizon wait in a plain list.
    waiting, horizon = later[:0], 0.0
    while waiting or later:
        if not waiting:
            horizon = _move_nearest(later, waiting, cost)
            continue
        paid, node = heapq.heappop(waiting)
        if paid > cost[node]:
            continue
        ceiling = terms[source[node], 0]
        for other in others[starts[node] : starts[node + 1]]:
            if cost[other] <= paid or xyz[other, 2] > ceiling:
                continue
            step = _distance(xyz, node, other)
            rise = max(xyz[other, 2] - xyz[node, 2], 0.0)
            felt = np.sqrt(max(step * step - (1 - upward * upward) * rise * rise, 0.0))
            offer = paid + felt * (1 + felt / gap) * (tolls[node] + tolls[other]) / 2
            if offer < cost[other] and step < LONGEST_GAP:
                cost[other], length[other] = offer, length[node] + step
                previous[other], source[other] = node, source[node]
                if offer <= horizon:
                    heapq.heappush(waiting, (offer, np.int64(other)))
                else:
                    later.append((offer, np.int64(other)))
    return cost, length, previous, source


@kernel
def _move_nearest(later: Offers, waiting: Offers, cost: Array) -> float:
    """Move about one in twenty offers, the cheapest, to the heap. Returns the greatest cost of those."""
    horizon, kept = np.inf, 0
    for index in range(0, len(later), len(later) // 20 + 1):
        horizon = min(horizon, later[index][0])
    for offer, node in later:
        if offer > horizon:
            later[kept] = offer, node
            kept += 1
        elif offer == cost[node]:
            heapq.heappush(waiting, (offer, node))
    del later[kept:]
    return horizon
