"""Read LAS and LAZ in chunks, and never read one short without saying so."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Fields
from numpy.typing import NDArray

from ...compute.threads import core_count, was_forked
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
        if len(self.chunk_table) == 1 and self.count < _SMALL_TILE and not was_forked():
            yield decode_chunks(self.path, self.header, self.chunk_table, wanted)
            return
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


def decode_chunks(
    path: Path, header: laspy.LasHeader, chunks: Iterable[Any], wanted: Fields
) -> laspy.ScaleAwarePointRecord:
    """Each chunk of the LAZ file has its place `at`, its `bytes` and its `points`."""
    settings, packed, table = header.vlrs.get("LasZipVlr")[0].record_data, bytearray(), []
    with reading(path), path.open("rb") as stream:
        for chunk in chunks:
            stream.seek(chunk["at"])
            packed += stream.read(chunk["bytes"])
            table.append((int(chunk["points"]), int(chunk["bytes"])))
        records = laspy.ScaleAwarePointRecord.zeros(sum(each[0] for each in table), header=header)
        lazrs.decompress_points_with_chunk_table(
            packed, settings, records.array.view(np.uint8), table, wanted.to_lazrs()
        )
    return records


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
    settings = header.vlrs.get("LasZipVlr")[0].record_data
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
    layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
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
