"""Tiles often repeat a strip of their neighbours' points. Each such point should count once."""

from collections import defaultdict
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array

_ENOUGH = 100_000  # points without a repeat, which show that two files merely overlap
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


class TileBuffers:
    """Give it every chunk, file by file. Only points in another file's box are remembered."""

    def __init__(self, boxes: Array) -> None:
        """`boxes` are (files, low and high, 3)."""
        self._low, self._high = boxes[:, 0, :2] - 1e-3, boxes[:, 1, :2] + 1e-3
        self._index = shapely.STRtree(shapely.box(*self._low.T, *self._high.T))
        # For each file to come, the keys of the points in its box, by the file that had them.
        self._waiting: dict[int, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self._file, self._later = -1, list[int]()
        self._known: dict[int, NDArray[np.uint64]] = {}
        self._untried: dict[int, float] = {}

    def repeated(self, file: int, xyz: Array, is_usable: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which points an earlier file had. A copy that was noise or withheld there does not count."""
        if file != self._file:
            self._start(file)
        found = np.zeros(len(xyz), bool)
        for other, known in self._known.items():
            if self._untried[other] > 0 and len(own := self._within(other, xyz)):
                keys = _keys(xyz[own])
                same = known[np.searchsorted(known, keys).clip(0, len(known) - 1)] == keys
                found[own] |= same
                self._untried[other] = np.inf if same.any() else self._untried[other] - len(own)
        for other in self._later:
            own = self._within(other, xyz)
            if len(own := own[is_usable[own]]):
                self._waiting[other][file].append(_keys(xyz[own]))
        return found

    def _start(self, file: int) -> None:
        touching = self._index.query(self._index.geometries[file])
        self._file, self._later = file, touching[touching > file].tolist()
        earlier = self._waiting.pop(file, {})
        self._known = {other: np.sort(np.concatenate(keys)) for other, keys in earlier.items()}
        self._untried = dict.fromkeys(earlier, _ENOUGH)

    def _within(self, file: int, xyz: Array) -> NDArray[np.intp]:
        (west, south), (east, north) = self._low[file], self._high[file]
        x, y = xyz[:, 0], xyz[:, 1]
        return np.flatnonzero((x >= west) & (x <= east) & (y >= south) & (y <= north))


def _keys(xyz: Array) -> NDArray[np.uint64]:
    """Alike for points in the same tenth of a millimetre. The odd offset keeps them off its edges."""
    mixed = np.floor(xyz * 1e4 + 0.437).astype(np.int64).view(np.uint64) * _MIXERS
    mixed ^= mixed >> np.uint64(29)
    return np.asarray(mixed @ _MIXERS[::-1])
