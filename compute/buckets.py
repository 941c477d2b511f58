"""Rows grouped by an integer key, in memory up to a budget and in a scratch file beyond it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .scratch import Scratch

MEMORY_BUDGET = 400_000_000  # bytes


class Buckets:
    """Add everything, then fetch. Rows of one key keep their order. One thread at a time."""

    def __init__(self, dtype: DTypeLike, budget: int = MEMORY_BUDGET) -> None:
        self._dtype, self._budget = np.dtype(dtype), budget
        self._batches: list[NDArray[Any] | int] = []  # the rows, or their place in the file
        self._runs = [np.empty((0, 4), np.int64)]  # key, batch, start, length
        self._scratch = Scratch()

    def add(
        self,
        keys: NDArray[np.integer],
        rows: NDArray[Any],
        picks: NDArray[np.integer] | None = None,
    ) -> None:
        """There is a key for each row, or for each of the rows that `picks` lists."""
        if not len(keys):
            return
        # numpy sorts 16-bit keys by radix, ten times as fast.
        narrow = int(keys.max()) - int(keys.min()) < 2**16
        order = np.argsort((keys - keys.min()).astype(np.uint16) if narrow else keys, kind="stable")
        keys, rows = keys[order], rows.take(order if picks is None else picks[order], axis=0)
        starts = np.r_[0, np.flatnonzero(keys[1:] != keys[:-1]) + 1]
        batch = np.full(len(starts), len(self._batches))
        self._runs.append(np.c_[keys[starts], batch, starts, np.diff(starts, append=len(keys))])
        self._budget -= rows.nbytes
        self._batches.append(rows if self._budget >= 0 else self._scratch.append(rows))

    def _index(self) -> NDArray[np.int64]:
        if len(self._runs) > 1:
            runs = np.concatenate(self._runs)
            self._runs = [np.asfortranarray(runs[np.argsort(runs[:, 0], kind="stable")])]
        return self._runs[0]

    def counts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The keys in use, rising, and how many rows each has."""
        keys, inverse = np.unique(self._index()[:, 0], return_inverse=True)
        return keys, np.bincount(inverse, self._index()[:, 3]).astype(np.int64)

    def fetch(self, *keys: int) -> NDArray[Any]:
        index = self._index()
        spans = zip(
            *(np.searchsorted(index[:, 0], keys, side) for side in ("left", "right")), strict=True
        )
        return self._gather(np.concatenate([index[first:last] for first, last in spans]).tolist())

    def each(self, count: int) -> Iterator[NDArray[Any]]:
        """The rows of each key from 0 up to `count`."""
        index = self._index()
        for first, last in pairwise(np.searchsorted(index[:, 0], np.arange(count + 1)).tolist()):
            yield self._gather(index[first:last].tolist())

    def _gather(self, runs: list[list[int]]) -> NDArray[Any]:
        if len(runs) == 1:  # as for most small plots, where each call to numpy counts
            [[_, batch, start, length]] = runs
            if not isinstance(stored := self._batches[batch], int):
                return stored[start : start + length].copy()
        rows, filled = np.empty(sum(run[3] for run in runs), self._dtype), 0
        for _, batch, start, length in runs:
            stored, target = self._batches[batch], rows[filled : filled + length]
            if isinstance(stored, int):
                self._scratch.read_into(target, stored + start * self._dtype.itemsize)
            else:
                target.view(np.uint8)[:] = stored[start : start + length].view(np.uint8)
            filled += length
        return rows
