"""A wide survey, read once and handed out in square blocks, each small enough for its own terrain."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..compute.array_types import Array, Array32, Bytes, Integers
from ..compute.buckets import Buckets
from ..compute.kernels import kernel
from ..compute.progress import Progress, no_progress
from .cloud import NOISE, Chunk, Cloud
from .io.las import CHUNK, GEOMETRY, Fields

BLOCK_POINTS = 3_000_000
_POINT = np.dtype((np.void, 16))  # float32: x and y from the corner of its square, z, and its kind
_ROW = 2**31  # squares in a row of keys, with the origin in the middle


@dataclass(frozen=True)
class Block(Cloud):
    """It has no files, so it can be sent to another machine. Its points have no colours."""

    points: Array32 = field(default_factory=lambda: np.empty((0, 4), np.float32))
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
            yield Chunk(None, *_unpacked(self.points[start : start + CHUNK], self.corner))


class Squares:
    """A cloud's points, by squares of `side` metres that count from `corner`."""

    def __init__(self, cloud: Cloud, corner: Array, side: float, progress: Progress) -> None:
        self._cloud, self._corner, self._side = cloud, corner, side
        self._points = Buckets(_POINT, budget=200_000_000)
        for chunk in cloud.chunks(progress):
            rows, keys = _packed(chunk.xyz, chunk.kinds, corner, side)
            self._points.add(keys, rows.view(_POINT).ravel())
        self._keys, self._counts = self._points.counts()
        self.places = np.stack(np.divmod(self._keys, _ROW), axis=1) - _ROW // 2

    def blocks(self, margin: float) -> Iterator[tuple[Cloud, Integers]]:
        """Each comes with the places of its own squares. Its `margin` in metres is at most a square."""
        cloud = self._cloud
        if cloud.count <= BLOCK_POINTS and cloud.terrain_fields != GEOMETRY:
            yield cloud, self.places  # its colours help to find the soil
            return
        for own in self._halved(np.arange(len(self.places))):
            low, high = self.places[own].min(axis=0) - 1, self.places[own].max(axis=0) + 1
            near = ((self.places >= low) & (self.places <= high)).all(axis=1)
            points = self._points.fetch(*self._keys[near]).view(np.float32).reshape(-1, 4)
            shifts, reach = (self.places[near] - low) * self._side, self._side - margin
            far_side = (high - low + 1) * self._side - reach
            points = points[: _place(points, self._counts[near], shifts, reach, far_side)]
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


@kernel
def _packed(xyz: Array, kinds: Bytes, corner: Array, side: float) -> tuple[Array32, Integers]:
    """The points that are not noise, and the key of each one's square."""
    rows, keys, kept = np.empty((len(xyz), 4), np.float32), np.empty(len(xyz), np.int64), 0
    for point in range(len(xyz)):
        key = 0
        for axis in range(2):
            place = np.floor((xyz[point, axis] - corner[axis]) / side)
            rows[kept, axis] = xyz[point, axis] - corner[axis] - place * side
            key = key * _ROW + int(place) + _ROW // 2
        rows[kept, 2], rows[kept, 3], keys[kept] = xyz[point, 2], kinds[point], key
        kept += kinds[point] != NOISE
    return rows[:kept], keys[:kept]


@kernel
def _place(points: Array32, counts: Integers, shifts: Array, low: float, high: Array) -> int:
    """Shift each square's points, and move those between `low` and `high` to the front. Counts them."""
    kept = start = 0
    for square in range(len(counts)):
        for point in range(start, start + counts[square]):
            x, y = points[point, 0] + shifts[square, 0], points[point, 1] + shifts[square, 1]
            points[kept, 0], points[kept, 1] = x, y
            points[kept, 2], points[kept, 3] = points[point, 2], points[point, 3]
            kept += (low <= x) & (x <= high[0]) & (low <= y) & (y <= high[1])
        start += counts[square]
    return kept


@kernel
def _unpacked(points: Array32, corner: Array) -> tuple[Array, Bytes]:
    xyz, kinds = np.empty((len(points), 3)), np.empty(len(points), np.uint8)
    for point in range(len(points)):
        for axis in range(3):
            xyz[point, axis] = points[point, axis] + corner[axis]
        kinds[point] = points[point, 3]
    return xyz, kinds
