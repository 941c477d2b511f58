"""Read the chunks of a layered LAZ, a few to each core."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ...models.parallel import batches, map_on_threads
from .prediction import LAYERS, decode_layers

_LAYER_COUNTS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by format; each extra byte has one more
BATCH = 150_000  # points


def read_geometry(
    path: Path, header: laspy.LasHeader, chunks: NDArray[Any]
) -> Iterator[laspy.ScaleAwarePointRecord]:
    """Records that hold only XYZ, returns, flags and class. `chunks` are rows of the chunk table."""
    layers = _LAYER_COUNTS[header.point_format.id] + header.point_format.num_extra_bytes
    head = struct.Struct(f"<{header.point_format.size}s4x{layers}I")  # the first record is plain

    def read(batch: list[Any]) -> laspy.ScaleAwarePointRecord:
        ends = np.cumsum([chunk["points"] for chunk in batch])
        records = laspy.ScaleAwarePointRecord.zeros(ends[-1], header=header)
        with path.open("rb") as stream:
            for chunk, own in zip(batch, np.split(records.array, ends[:-1]), strict=True):
                stream.seek(chunk["at"])
                if not _decode(stream.read(chunk["bytes"]), head, own):
                    raise ValueError("a chunk of its points is damaged. Copy or export it again.")
        return records

    return map_on_threads(read, batches(chunks, lambda chunk: int(chunk["points"]), BATCH))


def _decode(chunk: bytes, head: struct.Struct, records: NDArray[Any]) -> bool:
    """LAZ has no checksum, but damage all but always leaves a layer out of step with its size."""
    first, *sizes = head.unpack_from(chunk.ljust(head.size))
    if head.size + sum(sizes) != len(chunk) or (len(records) > 1 and not sizes[0]):
        return False
    records[:1] = np.frombuffer(first, records.dtype)
    wanted = sizes[:LAYERS]
    return decode_layers(chunk[head.size : head.size + sum(wanted)], wanted, records)
