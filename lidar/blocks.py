"""A wide survey, read once and handed out in square blocks, each small enough for its own terrain."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array, Integers
from ..compute.buckets import Buckets
from ..compute.progress import Progress, no_progress
from .cloud import NOISE, Chunk, Cloud
from .io.las import CHUNK, GEOMETRY, Fields

BLOCK_POINTS = 3_000_000
_POINT = np.dtype([("xyz", np.float32, 3), ("kind", np.uint8)])  # from the corner of its square
_BYTES = np.dtype((np.void, _POINT.itemsize))
_ROW = 2**31  # squares in a row of keys, with the origin in the middle


@dataclass(frozen=True)
class Block(Cloud):
    """It has no files, so it can be sent to another machine. Its points have no colours."""

    points: NDArray[Any] = field(default_factory=lambda: np.empty(0, _POINT))
    corner: Array = field(default_factory=lambda: np.zeros(3))
    of_survey: tuple[str, float | None, bool] = ("", None, False)  # name, pixel and has_pulses

    @property
    def name(self) -> str:
        return self.of_survey[0]

    @property
    def pixel(self) -> float | None:
        return self.of_survey[1]

    @property
    def has_pulses(self) -> bool:
        return self.of_survey[2]

    @property
    def count(self) -> int:
        return len(self.points)

    @property
    def terrain_fields(self) -> Fields:
        return GEOMETRY

    def chunks(
        self, progress: Progress = no_progress, wanted: Fields = GEOMETRY
    ) -> Iterator[Chunk]:
        for start in range(0, self.count, CHUNK):
            rows = self.points[start : start + CHUNK]
            yield Chunk(None, rows["xyz"] + self.corner, rows["kind"].copy())


class Squares:
    """A cloud's points, by squares of `side` metres that count from `corner`."""

    def __init__(self, cloud: Cloud, corner: Array, side: float, progress: Progress) -> None:
        self._cloud, self._corner, self._side = cloud, corner, side
        self._points = Buckets(_BYTES, budget=200_000_000)
        for chunk in cloud.chunks(progress):
            kept = np.flatnonzero(chunk.kinds != NOISE)
            places, within = np.divmod(chunk.xyz[:, :2] - corner, side)
            rows = np.empty(len(places), _POINT)
            rows["xyz"][:, :2], rows["xyz"][:, 2], rows["kind"] = (
                within,
                chunk.xyz[:, 2],
                chunk.kinds,
            )
            columns, lines = places.T.astype(np.int64) + _ROW // 2
            keys = columns * _ROW + lines
            self._points.add(keys[kept], rows.view(_BYTES), kept)
        self._keys, self._counts = self._points.counts()
        self.places = np.stack(np.divmod(self._keys, _ROW), axis=1) - _ROW // 2

    def blocks(self) -> Iterator[tuple[Cloud, Integers]]:
        """Each has a margin of one square, and comes with the places of its own squares."""
        cloud = self._cloud
        if cloud.count <= BLOCK_POINTS and cloud.terrain_fields != GEOMETRY:
            yield cloud, self.places  # its colours help to find the soil
            return
        for own in self._halved(np.arange(len(self.places))):
            low, high = self.places[own].min(axis=0) - 1, self.places[own].max(axis=0) + 1
            near = ((self.places >= low) & (self.places <= high)).all(axis=1)
            points = self._points.fetch(*self._keys[near]).view(_POINT)
            shifts = np.float32((self.places[near] - low) * self._side)
            points["xyz"][:, :2] += np.repeat(shifts, self._counts[near], axis=0)
            corner, facts = (
                np.r_[self._corner + low * self._side, 0],
                (cloud.name, cloud.pixel, cloud.has_pulses),
            )
            yield (
                Block([], cloud.frame, points=points, corner=corner, of_survey=facts),
                self.places[own],
            )

    def _halved(self, rows: Integers) -> Iterator[Integers]:
        if len(rows) == 1 or 0 < self._counts[rows].sum() <= BLOCK_POINTS:
            yield rows
        elif len(rows):
            along = self.places[rows, np.ptp(self.places[rows], axis=0).argmax()]
            is_first = along <= (along.min() + along.max()) // 2
            yield from self._halved(rows[is_first])
            yield from self._halved(rows[~is_first])
