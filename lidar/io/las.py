"""Read LAS and LAZ in chunks, and never read one short without saying so."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Fields
from numpy.typing import NDArray

from ...compute.array_types import Bytes
from ...compute.threads import batches, core_count, was_forked
from ...messages import PhytomassError

# Small enough to stay near the cache, with two of LAZ's usual 50,000-point chunks for each core.
CHUNK = 100_000 * min(max(core_count(), 4), 16)
_MOST_PADDING = 2**20  # bytes, all alike, that some writers leave after the last point
_SMALL_TILE = 20_000  # points: opening it again would take as long as decoding it
_CHUNK_ROW = np.dtype([("at", "i8"), ("bytes", "i8"), ("points", "i8")])


# LAZ of formats 6 to 10 keeps its fields in layers, and those that a job does not need are skipped.
GEOMETRY = Fields.XY_RETURNS_CHANNEL | Fields.Z | Fields.CLASSIFICATION | Fields.FLAGS
EVERYTHING = Fields.all()


class CloudFile(Protocol):
    """Any cloud on disk, seen as LAS."""

    @property
    def path(self) -> Path: ...

    @property
    def header(self) -> laspy.LasHeader: ...

    @property
    def count(self) -> int:
        """Of the points that `records` gives."""

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]: ...


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into a message that names the file."""
    try:
        yield
    except (PhytomassError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a panic in lazrs is not an Exception
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise PhytomassError(f"Cannot read {path}: {cause}") from error


def laz_backend() -> laspy.LazBackend:
    return laspy.LazBackend.Lazrs if was_forked() else laspy.LazBackend.LazrsParallel


class LasFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path), path.open("rb") as stream:
            size = path.stat().st_size
            _check_layout(stream, size)
            self.header = header = laspy.LasHeader.read_from(stream, read_evlrs=True)
            numbers = np.r_[header.scales, header.offsets, header.mins, header.maxs]
            if not (np.abs(numbers) < 1e15).all() or not (header.scales > 1e-15).all():
                raise ValueError("its header is damaged: the scales or bounds are impossible.")
            self.count: int = header.point_count
            table = _read_chunk_table(stream, header, size)
            least, most = _possible_counts(stream, header, size, table)
            # Where the layout leaves the count open, the counts by return may settle it.
            if least < (by_return := int(header.number_of_points_by_return.sum())) <= most:
                least = by_return
            if not least <= header.point_count <= most:
                held = f"at most {most:,}" if header.point_count > most else f"at least {least:,}"
                raise ValueError(
                    f"it is truncated or its header is wrong: it claims {header.point_count:,} "
                    f"points and holds {held}. Copy or export it again."
                )
            # Where chunks are of one size, the table gives the last that size too.
            table["points"][-1:] -= table["points"].sum() - self.count
            self.chunk_table = table[table["points"] > 0]

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]:
        left = self.count
        with (
            reading(self.path),
            laspy.open(
                self.path, laz_backend=laz_backend(), decompression_selection=wanted
            ) as reader,
        ):
            while left:
                points = reader.read_points(CHUNK)
                if len(points) != min(left, CHUNK):
                    raise ValueError("it ends early. Copy or export it again.")
                left -= len(points)
                yield points


def numbered_records(
    files: Sequence[CloudFile], wanted: Fields
) -> Iterator[tuple[int, laspy.ScaleAwarePointRecord]]:
    """The records of each file in turn, with its number. Small tiles are decoded together, on every core."""
    for settings, run in groupby(enumerate(files), lambda each: _small_tile_settings(each[1])):
        if not settings:
            yield from ((number, part) for number, file in run for part in file.records(wanted))
            continue
        for batch in batches(run, lambda each: each[1].count, _SMALL_TILE * core_count()):
            numbers, tiles = zip(*batch, strict=True)
            yield from zip(numbers, _decode_tiles(tiles, wanted), strict=True)


def _small_tile_settings(file: CloudFile) -> bytes | None:
    is_small = isinstance(file, LasFile) and len(file.chunk_table) == 1 and file.count < _SMALL_TILE
    return _laz_settings(file.header) if is_small and not was_forked() else None


def _laz_settings(header: laspy.LasHeader) -> bytes:
    return bytes(header.vlrs.get("LasZipVlr")[0].record_data)


def _decode_tiles(tiles: Sequence[LasFile], wanted: Fields) -> list[laspy.ScaleAwarePointRecord]:
    first, counts = tiles[0], [tile.count for tile in tiles]
    packed = b"".join(_read_chunks(tile.path, tile.chunk_table) for tile in tiles)
    chunks = np.concatenate([tile.chunk_table for tile in tiles])
    try:
        joined = _decoded(first.path, first.header, packed, chunks, wanted)
    except PhytomassError:  # one at a time, to name the one that is damaged
        return [decode_chunks(tile.path, tile.header, tile.chunk_table, wanted) for tile in tiles]
    parts = np.split(joined, np.cumsum(counts)[:-1])
    return [_as_records(part, tile.header) for part, tile in zip(parts, tiles, strict=True)]


def decode_chunks(
    path: Path, header: laspy.LasHeader, chunks: Any, wanted: Fields
) -> laspy.ScaleAwarePointRecord:
    """Each chunk of the LAZ file has its place `at`, its `bytes` and its `points`."""
    return _as_records(_decoded(path, header, _read_chunks(path, chunks), chunks, wanted), header)


def _read_chunks(path: Path, chunks: Iterable[Any]) -> bytes:
    parts = []
    with reading(path), path.open("rb") as stream:
        for chunk in chunks:
            stream.seek(chunk["at"])
            parts.append(stream.read(chunk["bytes"]))
    return b"".join(parts)


def _decoded(
    path: Path, header: laspy.LasHeader, packed: bytes, chunks: Iterable[Any], wanted: Fields
) -> Bytes:
    """(points, the bytes of a record)."""
    table = [(int(chunk["points"]), int(chunk["bytes"])) for chunk in chunks]
    with reading(path):
        rows = np.zeros((sum(count for count, _ in table), header.point_format.size), np.uint8)
        lazrs.decompress_points_with_chunk_table(
            packed, _laz_settings(header), rows.ravel(), table, wanted.to_lazrs()
        )
    return rows


def _as_records(rows: Bytes, header: laspy.LasHeader) -> laspy.ScaleAwarePointRecord:
    array = rows.ravel().view(header.point_format.dtype())
    return laspy.ScaleAwarePointRecord(array, header.point_format, header.scales, header.offsets)


def _check_layout(stream: BinaryIO, size: int) -> None:
    """laspy trusts these counts and lengths, and would loop or allocate for as long as they say."""
    start = stream.read(247)
    if start[:4] != b"LASF" or len(start) < 227:
        raise ValueError("it is not a LAS or LAZ file, or is cut short.")
    points_at, records = struct.unpack_from("<II", start, 96)
    if points_at > size or records * 54 > points_at:
        raise ValueError("it is truncated or its header is damaged.")
    at, extended = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
    for _ in range(extended):
        stream.seek(min(at, size) + 20)
        at += 60 + int.from_bytes(stream.read(8), "little")
        if at > size:
            raise ValueError("it is truncated: its extended records run past its end.")
    stream.seek(0)


def _read_chunk_table(stream: BinaryIO, header: laspy.LasHeader, size: int) -> NDArray[Any]:
    """Where each chunk of a LAZ is, its bytes and its points."""
    if not header.are_points_compressed:
        return np.empty(0, _CHUNK_ROW)
    start, width = header.offset_to_point_data, header.point_format.size
    settings = _laz_settings(header)
    if settings[0] == 1:
        raise ValueError("it uses LASzip's first, unchunked encoding. Convert it with laszip.")
    layout = lazrs.LazVlr(settings)
    stream.seek(start)
    table_at = int.from_bytes(stream.read(8), "little", signed=True)
    if table_at == -1:  # a writer that could not seek puts it last
        stream.seek(size - 8)
        table_at = int.from_bytes(stream.read(8), "little", signed=True)
    if not start < table_at <= size - 8 or layout.item_size() != width:
        raise ValueError("it is truncated or damaged: it has no chunk table. Copy it again.")
    stream.seek(table_at + 4)
    if int.from_bytes(stream.read(4), "little") > (table_at - start) // width + 1:
        raise ValueError("its chunk table is damaged.")
    stream.seek(start)
    at, chunks = start + 8, []
    for count, length in lazrs.read_chunk_table(stream, layout):
        if count and length > width:  # some writers leave an empty one
            chunks.append((at, length, count))
        at += length
        if at > table_at or count > 50_000_000:
            raise ValueError("its chunk table is damaged.")
    return np.array(chunks, _CHUNK_ROW)


def _possible_counts(
    stream: BinaryIO, header: laspy.LasHeader, size: int, chunks: NDArray[Any]
) -> tuple[int, int]:
    """The least and the most points that the file's own layout allows."""
    start, width = header.offset_to_point_data, header.point_format.size
    if not header.are_points_compressed:
        after = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record)
        capacity = (min([size, *(at for at in after if at >= start)]) - start) // width
        if not 0 < capacity - header.point_count <= _MOST_PADDING // width:
            return capacity, capacity
        stream.seek(start + header.point_count * width)
        spare = stream.read((capacity - header.point_count) * width)
        return header.point_count if len(set(spare)) == 1 else capacity, capacity
    layout = lazrs.LazVlr(_laz_settings(header))
    most, full = int(chunks["points"].sum()), int(chunks["points"][:-1].sum())
    if layout.uses_variable_size_chunks() or not len(chunks):
        return most, most
    if header.point_format.id < 6:
        return full + 1, most
    stream.seek(chunks["at"][-1] + width)  # these formats count their own chunks
    exact = full + int.from_bytes(stream.read(4), "little")
    if not full <= exact <= most:
        raise ValueError("its last chunk is damaged. Copy or export it again.")
    return exact, exact
