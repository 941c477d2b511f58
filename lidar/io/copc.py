"""Read only the nodes of a COPC file that lie near the plots."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array
from ...compute.threads import batches, was_forked
from .ept import EptFile, node_boxes
from .las import CHUNK, EVERYTHING, CloudFile, Fields, LasFile, decode_chunks, reading

_NODE = np.dtype(
    [("depth", "<i4"), ("cell", "<i4", 3), ("at", "<u8"), ("bytes", "<i4"), ("points", "<i4")]
)


@dataclass(frozen=True)
class CopcWindow:
    path: Path
    header: laspy.LasHeader
    nodes: NDArray[Any]

    @property
    def count(self) -> int:
        return int(self.nodes["points"].sum(dtype=np.int64))

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]:
        for batch in batches(self.nodes, lambda node: int(node["points"]), CHUNK):
            yield decode_chunks(self.path, self.header, batch, wanted)


def window(
    file: CloudFile, is_wanted: Callable[[Array], NDArray[np.bool_]], *, needs_ground: bool = False
) -> CloudFile:
    """`is_wanted` is given boxes in the file's coordinates, as (nodes, low and high, 3).

    A file that is neither COPC nor EPT comes back whole. So does one whose index does not match
    its points, and with `needs_ground` one that has no class 2.
    """
    if isinstance(file, EptFile):
        return file.window(is_wanted, needs_ground)
    if not isinstance(file, LasFile) or was_forked():  # lazrs reads nodes only on its threads
        return file
    cubes, pages = file.header.vlrs.get("CopcInfoVlr"), file.header.evlrs
    index = b"".join(page.bytes for page in pages.get("CopcHierarchyVlr")) if pages else b""
    nodes = np.frombuffer(index, _NODE, len(index) // _NODE.itemsize)
    nodes = np.sort(nodes[nodes["points"] > 0], order="at")
    if not (cubes and _are_its_chunks(nodes, file)):
        return file
    cube = cubes[0].center + np.array([[-1], [1]]) * cubes[0].halfsize
    boxes = node_boxes(cube, nodes["depth"], nodes["cell"], file.header)
    if not _hold_their_points(boxes, nodes, file):
        return file
    if needs_ground:  # the root is a sample of the whole cloud
        [root] = CopcWindow(file.path, file.header, nodes[[nodes["depth"].argmin()]]).records()
        if not (root.classification == 2).any():
            return file
    return CopcWindow(file.path, file.header, nodes[is_wanted(boxes)])


def _are_its_chunks(nodes: NDArray[Any], file: LasFile) -> bool:
    return bool(
        len(nodes)
        and file.header.point_format.id >= 6
        and nodes[["at", "bytes", "points"]].tolist() == file.chunk_table.tolist()
        and ((nodes["depth"] >= 0) & (nodes["depth"] < 32)).all()
    )


def _hold_their_points(boxes: Array, nodes: NDArray[Any], file: LasFile) -> bool:
    """Each chunk's first point, which is stored plain, shows a damaged key. A full leaf shows even
    a small edit of the header's offsets, which moves the points and leaves the boxes.
    """
    firsts = np.empty((len(nodes), 3), "<i4")
    with reading(file.path), file.path.open("rb") as stream:
        for first, at in zip(firsts, nodes["at"].tolist(), strict=True):
            stream.seek(at)
            stream.readinto(first.data)
    leaf = np.lexsort([nodes["points"], nodes["depth"]])[-1]
    [points] = CopcWindow(file.path, file.header, nodes[[leaf]]).records()
    stored = np.r_[firsts, np.c_[points.X, points.Y, points.Z]]
    xyz = stored * file.header.scales + file.header.offsets
    own = boxes[np.r_[: len(nodes), [leaf] * len(points)]]
    return bool(((own[:, 0] <= xyz) & (xyz <= own[:, 1])).all())
