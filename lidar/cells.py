"""What one pass over a cloud keeps for finding its terrain: a row for each occupied cell.

Cells live in a hash table, so far-apart plots and stray points cost nothing.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array, Bytes, Floats, Integers
from ..compute.kernels import kernel
from ..compute.neighbours import Neighbours
from .cloud import BUILT, GROUND, NOISE, Chunk, Cloud
from .io.las import EVERYTHING

FINEST = 0.125  # metres: enough to follow potato ridges
MOST_CELLS = 1_000_000  # beyond it the cells double in size
SAMPLE, _PROBES = 500_000, 5000  # points
# In the average small cell of a point cloud, so that some reach the soil. Cells of half a metre or
# more grow only until most have neighbours.
_FEWEST_POINTS = 8
_EMPTY, _HALF_RANGE = -1, 2**30
_NUDGE = 1.55e-4  # metres: keeps rounded coordinates off the edges, whatever their unit
# Columns: the lowest point, the next three elevations, the highest, the count of all points, the
# sum and count of class 2 points, and the highest point of a building.
_LOWEST, _FOURTH, _TOP, _COUNT, _GROUND_SUM, _GROUND_COUNT, _ROOF = 0, 5, 6, 7, 8, 11, 12


class Cells:
    """Add every chunk, then `finish`, and only then read them."""

    def __init__(
        self,
        points: int,
        sample: int = SAMPLE,
        *,
        finest: float = FINEST,
        pixel: float = 0.0,
        colours: bool = False,
    ) -> None:
        """`pixel` is the size of a raster's pixels in metres, or 0 for a point cloud.

        With `colours`, the chunks must hold whole records.
        """
        self._notes_colours = colours
        # A raster's cells are whole pixels, so that each holds as many as the next.
        self.size = pixel * max(round(finest / pixel), 1) if pixel else finest
        self.count, self.is_raster = 0, bool(pixel)
        # The terrain takes time for each cell, which should stay small beside that of the points.
        self._most = min(MOST_CELLS, MOST_CELLS if pixel else max(points // 64, 100_000))
        self._share = sample / max(points, 1)
        self._samples, self._greenness = [np.empty((0, 3))], [np.empty(0)]
        self._allocate(_slots_for(min(points // _FEWEST_POINTS, self._most, 60_000)))

    @classmethod
    def of(cls, cloud: Cloud, sample: int = SAMPLE) -> "Cells":
        colours = cloud.terrain_fields == EVERYTHING
        return cls(cloud.count, sample, pixel=cloud.pixel or 0.0, colours=colours)

    def _allocate(self, slots: int) -> None:
        self._slots = np.full((slots, 2), _EMPTY, np.int64)  # key, row
        self._rows = np.empty((slots // 2, _ROOF + 1))

    def add(self, chunk: Chunk) -> None:
        done = 0
        if not self.count and len(chunk.xyz) > self._most:
            self._skip_small_sizes(chunk.xyz.compress(chunk.kinds != NOISE, axis=0))
        while True:
            done, self.count = _add(
                self._slots, self._rows, self.count, self.size, chunk.xyz, chunk.kinds, done
            )
            if self.count > self._most:
                self.size *= 2
                self._refill(len(self._slots))
            elif done < len(chunk.xyz):
                self._refill(4 * len(self._slots))
            else:
                break
        picked = _sample(chunk.xyz, chunk.kinds, self._share)
        self._samples.append(chunk.xyz.take(picked, axis=0))
        if self._notes_colours:
            self._note_colour(chunk.records, picked)

    def _skip_small_sizes(self, xyz: Array) -> None:
        """Those at which the first points alone have too many cells. A sort is quicker than the table."""
        while np.count_nonzero(np.diff(np.sort(cell_keys(xyz, self.size)))) >= self._most:
            self.size *= 2

    def _note_colour(self, records: Any, picked: NDArray[np.int64]) -> None:
        greenness = np.full(len(picked), np.nan)
        if "red" in records.array.dtype.names:
            red, green, blue = (records[name][picked] * 1.0 for name in ("red", "green", "blue"))
            total = red + green + blue
            np.divide(2 * green - red - blue, total, greenness, where=total > 0)
        self._greenness.append(greenness)

    def finish(self) -> None:
        """Settle the size of the cells, and put them in the order of their keys."""
        while not self.is_raster and self.count > 1 and self.size < 1e4:
            if self.points.mean() >= (_FEWEST_POINTS if self.size < 0.5 else 2):
                break
            # Twice the size holds at most four times the points, which may still be too few.
            self.size *= 4 if self.size < 0.25 and self.points.mean() < _FEWEST_POINTS / 4 else 2
            self._refill(_slots_for(self.count))
        order = np.argsort(cell_keys(self.lowest, self.size))
        self._rows = self._rows.take(order, axis=0)
        ranks = np.full(self.count + 1, _EMPTY)  # the last is that of an empty slot
        ranks[order] = np.arange(self.count)
        self._slots[:, 1] = ranks[self._slots[:, 1]]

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
    def top(self) -> Array:
        return self._rows[: self.count, _TOP]

    @property
    def roof(self) -> Array:
        """The elevation of the highest point that is classed as a building, or -inf."""
        return self._rows[: self.count, _ROOF]

    @property
    def points(self) -> Array:
        return self._rows[: self.count, _COUNT]

    @cached_property
    def centres(self) -> Array:
        return cell_centres(cell_keys(self.lowest, self.size), self.size)

    @property
    def classified_ground(self) -> tuple[NDArray[np.int64], Array]:
        """The cells that have points of class 2, and the centroid of those in each."""
        cells = np.flatnonzero(self._rows[: self.count, _GROUND_COUNT])
        rows = self._rows[cells]
        return cells, rows[:, _GROUND_SUM : _GROUND_SUM + 3] / rows[:, [_GROUND_COUNT]]

    @cached_property
    def sample(self) -> Array:
        """Up to about `sample` points, picked by their place and so the same in any order."""
        return np.concatenate(self._samples)

    @cached_property
    def sample_cells(self) -> NDArray[np.int32]:
        return self.rows_at(self.sample, np.zeros(2))

    @cached_property
    def close_points(self) -> NDArray[np.int64]:
        """(n, 7): some of the sample, each followed by its nearest others across the ground."""
        # Whole squares are taken, evenly scattered, so that neighbours stay together.
        order = self.centres // (4 * self.size) @ [0.7548776662, 0.5698402910] % 1
        some = np.flatnonzero((order * len(self.sample) < 4 * _PROBES)[self.sample_cells])
        if len(some) < 7:
            return np.empty((0, 7), np.int64)
        xy = self.sample[some, :2]
        return some[Neighbours(xy).nearest(xy[:: len(xy) // _PROBES + 1], 7)[1]]

    @property
    def greenness(self) -> Array:
        """The excess green of each sampled point, from -1 to 2. NaN or empty with no colours."""
        return np.concatenate(self._greenness)

    def scanned_area(self) -> float:
        """Square metres, counted in squares large enough that a sparse scan leaves few empty."""
        size, count, points = self.size, self.count, self.points.sum()
        while count > 1 and points < 8 * count and size < 1e4:
            size *= 2
            count = len(np.unique(cell_keys(self.lowest, size)))
        return count * size**2

    def rows_at(self, xy: NDArray[np.floating], origin: Array) -> NDArray[np.int32]:
        """The row of the cell under each point, or -1. The points count from `origin`."""
        return np.asarray(_find(self._slots, self.size, xy, origin[0], origin[1]))


def _slots_for(cells: int) -> int:
    return 1 << max(2 * cells, 2**10).bit_length()


@kernel
def cell_key(x: float, y: float, size: float) -> np.int64:
    scale = 1 / size
    # The nudge is a fixed length, so that a cell lies wholly in one of each larger size.
    x, y = (x + _NUDGE) * scale, (y + _NUDGE) * scale
    column, row = np.int64(np.floor(x)), np.int64(np.floor(y))
    return (column + _HALF_RANGE) << 31 | (row + _HALF_RANGE)


@kernel
def cell_keys(xy: Floats, size: float) -> NDArray[np.int64]:
    keys = np.empty(len(xy), np.int64)
    for point in range(len(xy)):
        keys[point] = cell_key(xy[point, 0], xy[point, 1], size)
    return keys


def cell_indices(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Columns and rows, (n, 2), back from keys."""
    return np.c_[keys >> 31, keys & (2**31 - 1)] - _HALF_RANGE


def cell_centres(keys: NDArray[np.int64], size: float) -> Array:
    return np.asarray((cell_indices(keys) + 0.5) * size)


@kernel
def _slot(slots: Integers, key: int) -> np.uint64:
    """The row of the hash table `slots` that holds `key`, or the empty one that would."""
    # Multiples of the plastic number spread a block of cells with few collisions.
    mixed = np.uint64(key >> 31) * np.uint64(0xC13FA9A902A6328F)
    mixed += np.uint64(key & (2**31 - 1)) * np.uint64(0x91E10DA5C79E7B1D)
    slot = (mixed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)
    while slots[slot, 0] != key and slots[slot, 0] != _EMPTY:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@kernel
def _clear(rows: Array, row: int) -> None:
    for column in range(_ROOF + 1):
        rows[row, column] = np.inf if 2 <= column <= _FOURTH else 0.0
    rows[row, _TOP] = rows[row, _ROOF] = -np.inf


@kernel
def _note_low(x: float, y: float, z: float, rows: Array, row: int) -> None:
    # Without branches, which would be mispredicted for every few points.
    old_x, old_y, first = rows[row, 0], rows[row, 1], rows[row, 2]
    second, third, fourth = rows[row, 3], rows[row, 4], rows[row, _FOURTH]
    # Ties go by place, not by order in the file.
    is_lowest = (z < first) | (z == first) & (x + 0.618 * y < old_x + 0.618 * old_y)
    rows[row, 0], rows[row, 1] = x if is_lowest else old_x, y if is_lowest else old_y
    rows[row, 2], rows[row, 3] = min(first, z), min(second, max(first, z))
    rows[row, 4], rows[row, _FOURTH] = min(third, max(second, z)), min(fourth, max(third, z))


@kernel
def _add(
    slots: Integers, rows: Array, count: int, size: float, xyz: Array, kinds: Bytes, start: int
) -> tuple[int, int]:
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
            _clear(rows, count)
            count += 1
        row = np.uint64(slots[slot, 1])
        _note_low(x, y, z, rows, row)
        rows[row, _TOP] = max(rows[row, _TOP], z)
        rows[row, _COUNT] += 1
        if kinds[point] == GROUND:
            for axis in range(3):
                rows[row, _GROUND_SUM + axis] += xyz[point, axis]
            rows[row, _GROUND_COUNT] += 1
        elif kinds[point] == BUILT:
            rows[row, _ROOF] = max(rows[row, _ROOF], z)
    return len(xyz), count


@kernel
def _merge(slots: Integers, rows: Array, size: float, old: Array) -> int:
    """Add the `old` rows to a table of cells of `size` metres. Returns the rows in use."""
    count = 0
    for index in range(len(old)):
        x, y = old[index, 0], old[index, 1]
        key = cell_key(x, y, size)
        slot = _slot(slots, key)
        if slots[slot, 0] == _EMPTY:
            slots[slot, 0], slots[slot, 1] = key, count
            _clear(rows, count)
            count += 1
        row = slots[slot, 1]
        for column in range(2, _FOURTH + 1):
            _note_low(x, y, old[index, column], rows, row)
        for column in range(_COUNT, _GROUND_COUNT + 1):
            rows[row, column] += old[index, column]
        for column in (_TOP, _ROOF):
            rows[row, column] = max(rows[row, column], old[index, column])
    return count


@kernel
def _find(slots: Integers, size: float, xy: Floats, x: float, y: float) -> Integers:
    rows = np.empty(len(xy), np.int32)
    for point in range(len(xy)):
        rows[point] = slots[_slot(slots, cell_key(xy[point, 0] + x, xy[point, 1] + y, size)), 1]
    return rows


@kernel
def _sample(xyz: Array, kinds: Bytes, share: float) -> Integers:
    """The places of about `share` of the points (n, 3), chosen by a hash of their coordinates."""
    picked, count = np.empty(len(xyz), np.int64), 0
    for point in range(len(xyz)):
        mixed = xyz[point, 0] * 7548.7766 + xyz[point, 1] * 5698.4029 + xyz[point, 2] * 6180.3398
        picked[count] = point
        count += mixed - np.floor(mixed) < share and kinds[point] != NOISE
    return picked[:count]
