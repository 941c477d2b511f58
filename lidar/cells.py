"""What one pass over a cloud keeps for finding its terrain: a row for each occupied cell.

Cells live in a hash table, so far-apart plots and stray points cost nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..models.kernels import kernel
from .cloud import GROUND, NOISE, Chunk
from .common import Array

FINEST = 0.5  # metres
MOST_CELLS = 1_000_000  # beyond it the cells double in size
SAMPLE = 500_000
_EMPTY, _HALF_RANGE = -1, 2**30
_NUDGE = 3.1e-4  # of a cell: keeps rounded coordinates off the edges, whatever their unit
# Columns: the lowest point, the next three elevations, the sum and count of class 2 points, and
# the count of all points.
_LOWEST, _FOURTH, _GROUND_SUM, _GROUND_COUNT, _COUNT = 0, 5, 6, 9, 10


class Cells:
    def __init__(self, points: int, sample: int = SAMPLE) -> None:
        self.size = FINEST
        self.count = 0
        self._share = sample / max(points, 1)
        self._samples = [np.empty((0, 3))]
        self._allocate(2**14)

    def _allocate(self, slots: int) -> None:
        self._slots = np.full((slots, 2), _EMPTY, np.int64)  # key, row
        self._rows = np.zeros((slots // 2, _COUNT + 1))
        self._rows[:, 2 : _FOURTH + 1] = np.inf

    def add(self, chunk: Chunk) -> None:
        done = 0
        while True:
            done, self.count = _add(
                self._slots, self._rows, self.count, self.size, chunk.xyz, chunk.kinds, done
            )
            if self.count > MOST_CELLS:
                self.size *= 2
                self._refill(len(self._slots))
            elif done < len(chunk.xyz):
                self._refill(2 * len(self._slots))
            else:
                break
        self._samples.append(_sample(chunk.xyz, chunk.kinds, self._share))

    def _refill(self, slots: int) -> None:
        rows = self._rows[: self.count]
        self._allocate(slots)
        self.count = _merge(self._slots, self._rows, self.size, rows)

    @property
    def lowest(self) -> Array:
        return self._rows[: self.count, _LOWEST : _LOWEST + 3]

    @property
    def depth_of_four(self) -> Array:
        """The rise from each cell's lowest point to its fourth: small on soil, which is a sheet."""
        return self._rows[: self.count, _FOURTH] - self.lowest[:, 2]

    @property
    def centres(self) -> Array:
        return (np.floor(self.lowest[:, :2] / self.size + _NUDGE) + 0.5) * self.size

    @property
    def classified_ground(self) -> Array:
        """The centroid of the class 2 points of each cell that has any."""
        rows = self._rows[self._rows[:, _GROUND_COUNT] > 0]
        return rows[:, _GROUND_SUM : _GROUND_SUM + 3] / rows[:, [_GROUND_COUNT]]

    @property
    def sample(self) -> Array:
        """Up to about `sample` points, picked by their place and so the same in any order."""
        return np.concatenate(self._samples)

    def scanned_area(self) -> float:
        """Square metres, counted in squares large enough that a sparse scan leaves few empty."""
        size, count, points = self.size, self.count, self._rows[:, _COUNT].sum()
        while count > 1 and points < 8 * count:
            size *= 2
            count = len(np.unique(cell_keys(self.lowest, size)))
            if size > 1e4:
                break
        return count * size**2

    def rows_at(self, xy: NDArray[np.floating], origin: Array) -> NDArray[np.int32]:
        """The row of the cell under each point, or -1. The points count from `origin`."""
        return np.asarray(_find(self._slots, self.size, xy, origin[0], origin[1]))


@kernel
def cell_key(x: float, y: float, size: float) -> Any:
    scale = 1 / size  # exact, for a power of two
    column, row = np.int64(np.floor(x * scale + _NUDGE)), np.int64(np.floor(y * scale + _NUDGE))
    return (column + _HALF_RANGE) << 31 | (row + _HALF_RANGE)


@kernel
def cell_keys(xy: Any, size: float) -> Any:
    keys = np.empty(len(xy), np.int64)
    for point in range(len(xy)):
        keys[point] = cell_key(xy[point, 0], xy[point, 1], size)
    return keys


def cell_indices(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Columns and rows, (n, 2), back from keys."""
    return np.c_[keys >> 31, keys & (2**31 - 1)] - _HALF_RANGE


@kernel
def _slot(slots: Any, key: int) -> Any:
    # Multiples of the plastic number spread a block of cells with few collisions.
    mixed = np.uint64(key >> 31) * np.uint64(0xC13FA9A902A6328F)
    mixed += np.uint64(key & (2**31 - 1)) * np.uint64(0x91E10DA5C79E7B1D)
    slot = (mixed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)
    while slots[slot, 0] != key and slots[slot, 0] != _EMPTY:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@kernel
def _note_low(x: float, y: float, z: float, rows: Any, row: int) -> None:
    # Ties go by place, not by order in the file.
    is_earlier = x + 0.618 * y < rows[row, 0] + 0.618 * rows[row, 1]
    if z < rows[row, 2] or (z == rows[row, 2] and is_earlier):
        rows[row, 0], rows[row, 1] = x, y
    for column in range(2, _FOURTH + 1):
        rows[row, column], z = min(rows[row, column], z), max(rows[row, column], z)


@kernel
def _add(slots: Any, rows: Any, count: int, size: float, xyz: Any, kinds: Any, start: int) -> Any:
    """Add points until the table is full. Returns the points done and the rows in use."""
    for point in range(start, len(xyz)):
        if kinds[point] == NOISE:
            continue
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        key = cell_key(x, y, size)
        slot = _slot(slots, key)
        if slots[slot, 0] == _EMPTY:
            if count == len(rows):
                return point, count
            slots[slot, 0], slots[slot, 1] = key, count
            count += 1
        row = np.uint64(slots[slot, 1])
        if z <= rows[row, _FOURTH]:
            _note_low(x, y, z, rows, row)
        rows[row, _COUNT] += 1
        if kinds[point] == GROUND:
            for axis in range(3):
                rows[row, _GROUND_SUM + axis] += xyz[point, axis]
            rows[row, _GROUND_COUNT] += 1
    return len(xyz), count


@kernel
def _merge(slots: Any, rows: Any, size: float, old: Any) -> int:
    count = 0
    for index in range(len(old)):
        x, y = old[index, 0], old[index, 1]
        key = cell_key(x, y, size)
        slot = _slot(slots, key)
        if slots[slot, 0] == _EMPTY:
            slots[slot, 0], slots[slot, 1] = key, count
            count += 1
        row = slots[slot, 1]
        for column in range(2, _FOURTH + 1):
            _note_low(x, y, old[index, column], rows, row)
        for column in range(_GROUND_SUM, _COUNT + 1):
            rows[row, column] += old[index, column]
    return count


@kernel
def _find(slots: Any, size: float, xy: Any, x: float, y: float) -> Any:
    rows = np.empty(len(xy), np.int32)
    for point in range(len(xy)):
        rows[point] = slots[_slot(slots, cell_key(xy[point, 0] + x, xy[point, 1] + y, size)), 1]
    return rows


@kernel
def _sample(xyz: Any, kinds: Any, share: float) -> Any:
    picked, count = np.empty(len(xyz), np.int64), 0
    for point in range(len(xyz)):
        mixed = xyz[point, 0] * 75.487766 + xyz[point, 1] * 56.984029 + xyz[point, 2] * 61.803398
        picked[count] = point
        count += mixed - np.floor(mixed) < share and kinds[point] != NOISE
    return xyz[picked[:count]]
