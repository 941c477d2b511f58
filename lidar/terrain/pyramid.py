"""A scan's occupied cells, and the ever larger square blocks that hold them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array, Bytes, Integers, Mask
from ...compute.kernels import kernel
from ..cells import cell_centres, cell_keys

Indices = NDArray[np.int32]

LARGEST_BLOCK = 256.0  # metres: soil that is further off has no bearing on a place
SELF = 4  # the middle of a block's nine neighbours


@dataclass(frozen=True)
class Level:
    """Blocks of one size, in the order of their keys."""

    size: float
    keys: NDArray[np.int64]
    of_cell: Indices  # the block that holds each of the finest cells

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def centres(self) -> Array:
        return cell_centres(self.keys, self.size)

    @cached_property
    def neighbours(self) -> Indices:
        """(blocks, 9): entry 3i + j is i - 1 blocks east and j - 1 north, or -1 if not occupied."""
        return np.asarray(_neighbours(self.keys))

    def find(self, xy: Array) -> Indices:
        """The block under each place, or -1."""
        keys = cell_keys(xy, self.size)
        blocks = np.searchsorted(self.keys, keys).clip(0, len(self) - 1)
        return np.where(self.keys[blocks] == keys, blocks, -1).astype(np.int32)

    def around(self, values: NDArray[Any], missing: float) -> Array:
        """(blocks, 9): each block's value among its neighbours'."""
        return np.asarray(np.append(values, missing)[self.neighbours])

    def count_neighbours(self, chosen: Mask) -> NDArray[np.uint8]:
        """For each block, how many of it and its eight neighbours are chosen."""
        return np.asarray(_count_chosen(self.neighbours, np.append(chosen, False)))

    def total_around(self, cells: NDArray[Any] | slice, weights: Array | None = None) -> Array:
        """For each block, the count or weight of `cells` in it and its eight neighbours."""
        return self.around(np.bincount(self.of_cell[cells], weights, len(self)), 0).sum(axis=1)

    def lowest(self, values: Array, usable: Mask) -> Indices:
        """The usable cell with the least value in each block that has one."""
        cells = _lowest(self.of_cell, np.ascontiguousarray(values), usable, len(self))
        return np.asarray(cells[cells >= 0])

    def least(self, values: Array, usable: Mask) -> Array:
        """The least value of each block's usable cells, or NaN."""
        cells, least = self.lowest(values, usable), np.full(len(self), np.nan)
        least[self.of_cell[cells]] = values[cells]
        return least

    def within(self, values: Array, limit: float) -> Mask:
        """(blocks, 9): the `neighbours` whose value differs from a block's by under `limit`."""
        return np.asarray(_within(self.neighbours, values, limit))

    def regions(self, joined: Mask) -> Indices:
        """A label for each block, shared along the links to `neighbours` that `joined` marks."""
        return np.asarray(connected(self.neighbours, joined))

    def patches(self, chosen: Mask) -> Indices:
        """The same, for chosen blocks that touch."""
        return self.regions(self.within(np.where(chosen, 0, np.nan), 1))

    def extents(self, labels: Indices) -> Array:
        """For each block, the diagonal in metres of the box round the blocks with its label."""
        return np.asarray(_extents(self.centres, labels, self.size))


class Pyramid:
    """`levels[0]` has the cells, and each level after it has blocks twice as wide."""

    def __init__(self, centres: Array, size: float) -> None:
        """The cells must be in the order of their keys."""
        level = Level(size, cell_keys(centres, size), np.arange(len(centres), dtype=np.int32))
        self.levels = [level]
        self.span = float(np.sqrt(len(level)) * size)  # the side of a square of the scan's area
        self.parents: list[Indices] = []  # for each level but the last
        while len(level) > 4 and level.size < max(LARGEST_BLOCK, 16 * size):
            keys, parents = np.unique(cell_keys(level.centres, 2 * level.size), return_inverse=True)
            self.parents.append(parents.astype(np.int32))
            level = Level(2 * level.size, keys, self.parents[-1][level.of_cell])
            self.levels.append(level)

    def depth(self, size: float) -> int:
        """The first level whose blocks are about `size` metres wide or more, or else the last."""
        return min(sum(level.size < 0.71 * size for level in self.levels), len(self.levels) - 1)

    def level(self, size: float) -> Level:
        return self.levels[self.depth(size)]


@kernel
def _neighbours(keys: Integers) -> Integers:
    neighbours = np.full((len(keys), 9), -1, np.int32)
    for east in range(3):
        first = 0  # the keys rise, so one sweep finds every block's neighbours in this column
        for block in range(len(keys)):
            south = keys[block] + ((east - 1) << 31) - 1
            while first < len(keys) and keys[first] < south:
                first += 1
            for other in range(first, min(first + 3, len(keys))):
                if keys[other] - south < 3:
                    neighbours[block, 3 * east + keys[other] - south] = other
    return neighbours


@kernel
def _lowest(of_cell: Integers, values: Array, usable: Mask, blocks: int) -> Integers:
    lowest = np.full(blocks, -1, np.int32)
    for cell in range(len(of_cell)):
        best = lowest[of_cell[cell]]
        if usable[cell] and (best < 0 or values[cell] < values[best]):
            lowest[of_cell[cell]] = cell
    return lowest


@kernel
def _count_chosen(neighbours: Integers, chosen: Mask) -> Bytes:
    counts = np.zeros(len(neighbours), np.uint8)
    for block in range(len(neighbours)):
        for side in range(9):
            counts[block] += chosen[neighbours[block, side]]
    return counts


@kernel
def _within(neighbours: Integers, values: Array, limit: float) -> Mask:
    near = np.empty(neighbours.shape, np.bool_)
    for block in range(len(values)):
        for side in range(9):
            other = neighbours[block, side]
            near[block, side] = (other >= 0) & (abs(values[other] - values[block]) < limit)
    return near


@kernel
def _root(labels: Integers, block: int) -> int:
    while labels[block] != block:
        labels[block] = labels[labels[block]]
        block = labels[block]
    return block


@kernel
def connected(neighbours: Integers, joined: Mask) -> Integers:
    """The least index in each item's group. Item i is linked to neighbours[i, j] if joined[i, j]."""
    labels = np.arange(len(neighbours)).astype(np.int32)
    for block in range(len(labels)):
        for side in range(neighbours.shape[1]):
            if joined[block, side] and neighbours[block, side] >= 0:
                one, other = _root(labels, block), _root(labels, neighbours[block, side])
                labels[max(one, other)] = min(one, other)
    for block in range(len(labels)):
        labels[block] = labels[labels[block]]
    return labels


@kernel
def _extents(centres: Array, labels: Integers, size: float) -> Array:
    low, high = centres.copy(), centres.copy()
    for block in range(len(labels)):
        for axis in range(2):
            low[labels[block], axis] = min(low[labels[block], axis], centres[block, axis])
            high[labels[block], axis] = max(high[labels[block], axis], centres[block, axis])
    extents = np.empty(len(labels))
    for block in range(len(labels)):
        own = labels[block]
        x, y = high[own, 0] - low[own, 0], high[own, 1] - low[own, 1]
        extents[block] = np.sqrt(x * x + y * y) + size
    return extents
