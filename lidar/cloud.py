"""One cloud, in one file or in tiles, streamed as chunks in local metres."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import laspy
import numpy as np
import pyproj
from numpy.typing import NDArray

from ..compute.array_types import Array, Bytes, Integers
from ..compute.kernels import kernel
from ..compute.progress import Progress, no_progress
from ..compute.threads import batches, read_ahead
from ..messages import PhytomassError, listed
from .frame import Frame, find_frame, parse_crs
from .io.ept import EptFile
from .io.in_memory import MemoryCloud
from .io.las import EVERYTHING, GEOMETRY, CloudFile, Fields, numbered_records, reading
from .io.other_formats import ConvertedFile
from .io.raster_files import RasterFile
from .io.sources import Member, open_file, refuse_repeats
from .tile_buffers import TileBuffers

PLANT, GROUND, BUILT, NOISE, PAVED = range(5)  # PLANT takes in the unclassified, and PAVED water
_KINDS = np.full(256, PLANT, np.uint8)
_KINDS[2], _KINDS[[6, 17]], _KINDS[[7, 18]], _KINDS[[9, 10, 11]] = GROUND, BUILT, NOISE, PAVED
_CLASSIFIED_KINDS = np.r_[np.full(2, NOISE, np.uint8), _KINDS[2:]]
MOST_EXTENT = 5e6  # metres
_MOST_HELD = 100_000_000  # bytes of records


@dataclass(frozen=True)
class Chunk:
    records: laspy.ScaleAwarePointRecord
    xyz: Array  # (n, 3) local metres
    kinds: NDArray[np.uint8]


@dataclass(frozen=True)
class Cloud:
    files: list[CloudFile]
    frame: Frame
    classified_only: bool = False  # classes 0 and 1 count as noise
    plant_classes: tuple[float, ...] = ()  # these count as plants, whatever they mean in LAS
    skips_buffers: bool = False  # a point that an earlier file had is left out
    held: list[tuple[int, Any]] | None = field(default=None, repr=False)

    def decoded_once(self) -> "Cloud":
        """For a job that reads the cloud again to write it: a small one is then kept in memory."""
        size = sum(file.count * file.header.point_format.size for file in self.files)
        return replace(self, held=[]) if size <= _MOST_HELD else self

    def _records(self, wanted: Fields) -> Iterable[tuple[int, laspy.ScaleAwarePointRecord]]:
        if self.held is None:
            return numbered_records(self.files, wanted)
        self.held[:] = self.held or list(numbered_records(self.files, EVERYTHING))
        return self.held

    @property
    def name(self) -> str:
        first = self.files[0].path
        is_named = len(self.files) == 1 or not first.suffix  # clouds in memory have no folder
        return first.name if is_named else first.absolute().parent.name

    @property
    def count(self) -> int:
        return sum(file.count for file in self.files)

    @property
    def pixel(self) -> float | None:
        """The size of a raster's pixels in metres. A point cloud has none."""
        sizes = [file.pixel for file in self.files if isinstance(file, RasterFile)]
        return float(max(sizes) * self.frame.units[0]) if sizes else None

    @cached_property
    def _first_records(self) -> laspy.ScaleAwarePointRecord | None:
        file = self.files[0]
        if isinstance(file, RasterFile) or not file.count:
            return None
        if isinstance(file, MemoryCloud):
            return file.points[:500]
        if isinstance(file, ConvertedFile | EptFile):
            return next(file.records())
        with (
            reading(file.path),
            laspy.open(file.path, laz_backend=laspy.LazBackend.Lazrs) as reader,
        ):
            return reader.read_points(500)

    def _varies(self, dimension: str) -> bool:
        first = self._first_records
        if first is None or dimension not in first.point_format.dimension_names:
            return False
        return bool(np.ptp(np.asarray(first[dimension])) > 0)

    @property
    def has_pulses(self) -> bool:
        """Whether its points have times or several returns, as only a laser's do."""
        return self._varies("gps_time") or self._varies("number_of_returns")

    @property
    def terrain_fields(self) -> Fields:
        """Colours take time to decode, and only in photogrammetry do they help to find the soil."""
        return EVERYTHING if not self.has_pulses and self._varies("green") else GEOMETRY

    def dimension(self, *names: str) -> str:
        """The first of `names` that the cloud has, in any letter case."""
        known = list(self.files[0].header.point_format.dimension_names)
        for name in names:
            for each in sorted(known, key=lambda each: each != name):
                if each.lower() == name.lower():
                    return str(each)
        raise PhytomassError(
            f"{self.name} has no dimension {names[0]!r}. It has: {listed(reversed(known), 40)}."
        )

    def boxes(self) -> Array:
        """What each file's header claims, in local metres: (files, low and high, 3)."""
        corners = np.array([[file.header.mins, file.header.maxs] for file in self.files])
        return np.asarray((corners - self.frame.origin) * self.frame.units)

    def chunks(
        self, progress: Progress = no_progress, wanted: Fields = GEOMETRY
    ) -> Iterator[Chunk]:
        checks = list(map(_BoundsCheck, self.files, self.boxes()))
        buffers = TileBuffers(self.boxes()) if self.skips_buffers and len(self.files) > 1 else None
        done, count = 0, self.count
        kinds = _CLASSIFIED_KINDS if self.classified_only else _KINDS
        kinds = np.where(np.isin(np.arange(256), self.plant_classes), PLANT, kinds)
        # Small tiles change threads in batches, since that takes as long as decoding one.
        ahead = read_ahead(batches(self._records(wanted), lambda each: len(each[1]), 50_000))
        for number, records in chain.from_iterable(ahead):
            chunk, seen = _to_chunk(records, self.frame, kinds)
            checks[number].add(chunk.xyz, seen)
            if not done and not self.pixel:
                _refuse_rounded(records, self.name, self.frame.units[0])
            if buffers:
                kept = ~buffers.repeated(number, chunk.xyz, chunk.kinds != NOISE)
                if not kept.all():
                    chunk = Chunk(records[kept], chunk.xyz[kept], chunk.kinds[kept])
            if len(chunk.xyz):
                yield chunk
            done += len(records)
            progress(done / count)


def _refuse_rounded(records: laspy.ScaleAwarePointRecord, name: str, unit: float) -> None:
    """Map coordinates that went through float32 are in steps of up to a metre."""
    some = records[:2000]
    xy = np.c_[some.x, some.y]
    steps = np.spacing(np.abs(xy).min(axis=0).astype(np.float32))
    axis = int(steps.argmax())
    step, scale = float(steps[axis]), float(some.scales[axis])
    if len(xy) < 100 or step * unit < 0.1 or scale > step / 4:
        return
    if np.abs(xy[:, axis] - np.round(xy[:, axis] / step) * step).max() > scale:
        return
    # A true grid has one point in each place, and is no finer one way than the other.
    is_finer = (np.diff(np.unique(xy[:, 1 - axis])) < 0.5 * step).any()
    places, points = (len(np.unique(each, axis=0)) for each in (xy, np.c_[xy, some.z]))
    if is_finer or 1 < places < 0.9 * points:
        raise PhytomassError(
            f"The {'xy'[axis]} coordinates of {name} are rounded to {step:g}, as happens in "
            "float32. Export it again in double precision, or less an offset."
        )


def open_cloud(
    paths: Sequence[Member],
    *,
    crs: str | None = None,
    units: str | None = None,
    merge: bool = False,
    plots_crs: pyproj.CRS | None = None,
    allow_empty: bool = False,
    holds_heights: bool = False,
    skips_buffers: bool = True,
) -> Cloud:
    """With `holds_heights`, a raster's zeros are bare soil and never nodata."""
    opened = [open_file(path, keep_zeros=holds_heights, keep_crs=bool(crs)) for path in paths]
    files = [file for file in opened if file.header.point_count]
    if not files and not (allow_empty and opened):
        raise PhytomassError(f"{opened[0].path if opened else 'The input'} has no points.")
    if not merge and files:
        refuse_repeats(files)
    files = files or opened
    return Cloud(
        files, find_frame(files, parse_crs(crs), units, plots_crs), skips_buffers=skips_buffers
    )


@dataclass(frozen=True)
class CloudSource:
    """A cloud that is yet to be opened, with the options of `open_cloud`."""

    name: str
    members: Sequence[Member]
    crs: str | None = None
    units: str | None = None
    merge: bool = False
    holds_heights: bool = False
    skips_buffers: bool = True

    def open(self, *, plots_crs: pyproj.CRS | None = None, allow_empty: bool = False) -> Cloud:

        return open_cloud(
            self.members,
            crs=self.crs,
            units=self.units,
            merge=self.merge,
            plots_crs=plots_crs,
            allow_empty=allow_empty,
            holds_heights=self.holds_heights,
            skips_buffers=self.skips_buffers,
        )


class _BoundsCheck:
    """There is no checksum. Damage sends the rest of a LAZ chunk far outside the header's bounds,
    and a point or two of a LAS; when more of a LAS is outside, its header is merely stale.
    """

    def __init__(self, file: CloudFile, claimed: Array) -> None:
        self.file, self._claimed, self._left = file, claimed, file.count
        self._astray, self._farthest = 0, 0.0

    def add(self, xyz: Array, seen: Array) -> None:
        file, (low, high) = self.file, self._claimed
        if np.abs(seen).max() > 2 * MOST_EXTENT:
            raise PhytomassError(
                f"{file.path} spans {np.abs(seen).max() / 1000:,.0f} km or has a damaged header; "
                f"the limit is {2 * MOST_EXTENT / 1000:,.0f} km."
            )
        beyond, margin = np.maximum(low - seen[0], seen[1] - high), 0.5 * (high - low) + 0.1
        has_bounds = (high != low).any() and not isinstance(file, RasterFile)
        if has_bounds and (beyond > margin).any():
            self._astray += ((xyz < low - margin) | (xyz > high + margin)).any(axis=1).sum()
            self._farthest = max(self._farthest, beyond.max())
        self._left -= len(xyz)
        few_in_all = not self._left and self._astray <= min(20, file.count // 100)
        if self._astray and (file.header.are_points_compressed or few_in_all):
            raise PhytomassError(
                f"{file.path} is damaged, or its header is stale: points lie "
                f"{self._farthest:,.1f} m outside its stated bounds. Copy or export it again."
            )


def _to_chunk(
    records: laspy.ScaleAwarePointRecord, frame: Frame, kinds: NDArray[np.uint8]
) -> tuple[Chunk, Array]:
    """Also the bounds of its points, as (low and high, 3). `kinds` has one for each class."""
    array = records.array
    if records.point_format.id >= 6:
        classes = (array["classification"], 0xFF, array["classification_flags"], 0x04)
    else:
        classes = (array["raw_classification"], 0x1F, array["raw_classification"], 0x80)
    chunk = Chunk(records, np.empty((len(array), 3)), np.empty(len(array), np.uint8))
    scaling = np.array([records.scales, records.offsets, frame.origin, frame.units])
    stored = array["X"], array["Y"], array["Z"]
    seen = _unpack(stored, (*classes, kinds), scaling, chunk.xyz, chunk.kinds)
    return chunk, seen


@kernel
def _unpack(
    stored: tuple[Integers, Integers, Integers],
    classes: tuple[Bytes, int, Bytes, int, Bytes],
    scaling: Array,
    xyz: Array,
    kinds: Bytes,
) -> Array:
    """Fill `xyz` (n, 3) and `kinds` (n,). `scaling` is (4, 3): scales, offsets, origin and units."""
    codes, code_bits, flags, withheld_bit, kind_of = classes
    seen = np.array([[np.inf] * 3, [-np.inf] * 3])
    for start in range(0, len(xyz), 256):  # so that each record comes from memory once
        block = range(np.uint64(start), np.uint64(min(start + 256, len(xyz))))
        for axis in range(3):
            scale, offset, origin, unit = scaling[:, axis]
            column = stored[axis]
            least = most = column[start]
            for point in block:
                least, most = min(least, column[point]), max(most, column[point])
                xyz[point, axis] = (column[point] * scale + offset - origin) * unit
            seen[0, axis] = min(seen[0, axis], (least * scale + offset - origin) * unit)
            seen[1, axis] = max(seen[1, axis], (most * scale + offset - origin) * unit)
        for point in block:
            kinds[point] = (
                NOISE if flags[point] & withheld_bit else kind_of[codes[point] & code_bits]
            )
    return seen
