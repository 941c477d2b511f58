"""Cut a cloud of any size into tiles of bounded size, each with a buffer of its neighbours' points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..compute.buckets import Buckets
from ..compute.neighbours import place_keys
from .cells import cell_indices, cell_keys

CELL = 0.5  # metres
WIDEST = 1000.0  # metres: float32 stays exact to a tenth of a millimetre
_ROW = np.dtype([("xyz", float, 3), ("index", np.int64)])


@dataclass(frozen=True)
class Tile:
    xyz: Array  # the tile's own points come first, then its buffer's
    own: NDArray[np.int64]  # their places in the cloud
    buffer: NDArray[np.int64]


class Tiler:
    def __init__(self) -> None:
        self._rows = Buckets((np.void, _ROW.itemsize), budget=150_000_000)
        self._cell = CELL
        self.count = 0

    def add(self, xyz: Array, indices: NDArray[np.int64]) -> None:
        if not self.count and len(xyz):
            # Airborne clouds have a point or two in half a metre: too many cells to keep track of.
            while self._cell < 16 and len(np.unique(cell_keys(xyz[:50_000], self._cell))) > 2000:
                self._cell *= 2
        rows = np.empty(len(xyz), _ROW)
        rows["xyz"], rows["index"] = xyz, indices
        # The nudge keeps a point on an edge in its cell when its cloud is moved.
        keys = cell_keys(xyz + 1e-5, self._cell)
        self._rows.add(keys, rows.view((np.void, _ROW.itemsize)))
        self.count += len(xyz)

    def columns(self, count: int, most_points: int) -> Array:
        """A sample that keeps the cloud's local density: `count` scattered columns a metre wide,
        each thinned to about `most_points`. The points' order does not affect the choice.
        """
        keys, counts = self._rows.counts()
        columns = cell_indices(keys) // max(round(1 / self._cell), 1)
        _, column_of = np.unique(columns @ [0.7548776662, 0.5698402910] % 1, return_inverse=True)
        shares, parts = most_points / np.bincount(column_of, counts), [np.empty((0, 3))]
        for column, share in enumerate(shares[:count]):
            xyz = np.ascontiguousarray(
                self._rows.fetch(*keys[column_of == column]).view(_ROW)["xyz"]
            )
            parts.append(xyz[place_keys(xyz) < share])
        return np.concatenate(parts)

    def tiles(self, most_points: int, buffer: float | None = None) -> Iterator[Tile]:
        """The `buffer` is in metres. By default it is what RandLA-Net needs."""
        keys, counts = self._rows.counts()
        cells = cell_indices(keys)
        waiting = [np.arange(len(keys))] if len(keys) else []
        while waiting:
            own = waiting.pop()
            low, high = cells[own].min(axis=0), cells[own].max(axis=0)
            sides = (high - low + 1) * self._cell
            # The network's reach is so many points: wider where they are sparse and tiles large.
            reach = np.clip(0.04 * sides.max(), 1, 8) if buffer is None else buffer
            margin = int(np.ceil(reach / self._cell))
            inside = ((cells >= low - margin) & (cells <= high + margin)).all(axis=1)
            inside[own] = False
            load, around = counts[own].sum(), counts[inside].sum()
            crowded = load + around > most_points and load > most_points / 8
            if len(own) > 1 and (crowded or sides.max() > WIDEST):
                along = cells[own, np.argmax(sides)]
                # Cut by the number of tiles needed, so that they come out nearly full.
                needed = max(np.ceil(load * (1 + 1.3 * around / load + 0.1) / most_points), 2)
                order = np.argsort(along, kind="stable")
                filled = counts[own][order].cumsum()
                cut = along[order[np.searchsorted(filled, load * (needed // 2) / needed)]]
                before = along <= min(cut, along.max() - 1)
                waiting += [own[~before], own[before]]
                continue
            rows = self._rows.fetch(*keys[own], *keys[inside]).view(_ROW)
            tile = Tile(np.ascontiguousarray(rows["xyz"]), *np.split(rows["index"].copy(), [load]))
            del rows
            yield tile
