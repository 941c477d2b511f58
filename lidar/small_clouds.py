"""Write many small LAZ files on every core.

lazrs shares out only the chunks of one stream, and holds the GIL, so a file of a single chunk would
take a single core. Chunks are independent: those of many files are compressed as one stream, and
each file is then put together from its own.
"""

import copy
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import LasZipVlr
from numpy.typing import NDArray

from ..models.parallel import batches, was_forked
from .las import CHUNK
from .writing import claim_no_extremes, cloud_writer, needs_laszip

Named = tuple[Path, NDArray[Any]]


def write_laz_files(header: laspy.LasHeader, clouds: Iterable[Named]) -> None:
    """Each cloud is a path and at least one record in the layout of `header`."""
    if needs_laszip(header) or was_forked():
        for path, records in clouds:
            with cloud_writer(path, header) as writer:
                writer.write(records)
        return
    header, layout = copy.deepcopy(header), _layout(header, variable=False)
    header.are_points_compressed = True
    claim_no_extremes(header)
    header.vlrs.append(LasZipVlr(layout.record_data()))
    size = layout.chunk_size()
    for batch in batches(clouds, lambda cloud: len(cloud[1]), CHUNK):
        pieces = [np.split(records, range(size, len(records), size)) for _, records in batch]
        chunks = _compress(header, [piece for own in pieces for piece in own])
        for (path, records), own in zip(batch, pieces, strict=True):
            header.update(laspy.PackedPointRecord(records, header.point_format))
            path.write_bytes(_assemble(header, layout, list(islice(chunks, len(own)))))


def _layout(header: laspy.LasHeader, *, variable: bool) -> Any:
    kind = header.point_format
    return lazrs.LazVlr.new_for_compression(kind.id, kind.num_extra_bytes, variable)


def _compress(header: laspy.LasHeader, pieces: list[NDArray[Any]]) -> Iterator[tuple[int, bytes]]:
    """The number of points and the bytes of a chunk for each piece."""
    stream, layout = io.BytesIO(), _layout(header, variable=True)
    compressor = lazrs.ParLasZipCompressor(stream, layout)
    compressor.compress_chunks([piece.view(np.uint8) for piece in pieces])
    compressor.done()
    stream.seek(0)
    for count, length in lazrs.read_chunk_table(stream, layout):  # it stops at the first chunk
        yield count, stream.read(length)


def _assemble(header: laspy.LasHeader, layout: Any, chunks: list[tuple[int, bytes]]) -> bytes:
    file = io.BytesIO()
    header.write_to(file, encoding_errors="replace")
    table_at = file.tell() + 8 + sum(len(chunk) for _, chunk in chunks)
    file.writelines([table_at.to_bytes(8, "little"), *(chunk for _, chunk in chunks)])
    lazrs.write_chunk_table(file, [(count, len(chunk)) for count, chunk in chunks], layout)
    if header.evlrs:
        header.start_of_first_evlr, header.number_of_evlrs = file.tell(), len(header.evlrs)
        header.evlrs.write_to(file, as_extended=True)
        file.seek(0)
        header.write_to(file, encoding_errors="replace")
    return file.getvalue()
