"""An Entwine Point Tile (EPT) whose nodes are LAZ files, of which only those near the plots are read."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
from numpy.typing import NDArray

from ...compute.array_types import Array, Integers
from .las import EVERYTHING, Fields, LasFile, reading
from .las_crs import write_crs


@dataclass(frozen=True)
class EptFile:
    path: Path  # of ept.json
    header: laspy.LasHeader
    cube: Array  # (low and high, 3)
    nodes: Integers  # (n, 5): depth, x, y, z and the count of points; the root is first

    @property
    def count(self) -> int:
        return int(self.nodes[:, 4].sum())

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]:
        for node in self.nodes:
            file = LasFile(_node_path(self.path, node))
            with reading(file.path):
                if file.count != node[4] or file.header.point_format != self.header.point_format:
                    raise ValueError("its count or layout is not that of its EPT. Build it again.")
                for records in file.records(wanted):
                    if (records.offsets != self.header.offsets).any() or (
                        records.scales != self.header.scales
                    ).any():
                        records.change_scaling(self.header.scales, self.header.offsets)
                    yield records

    def window(
        self, is_wanted: Callable[[Array], NDArray[np.bool_]], needs_ground: bool
    ) -> "EptFile":
        """As `copc.window` does."""
        root = replace(self, nodes=self.nodes[:1])  # it is a sample of the whole cloud
        if needs_ground and not any((each.classification == 2).any() for each in root.records()):
            return self
        boxes = node_boxes(self.cube, self.nodes[:, 0], self.nodes[:, 1:4], self.header)
        return replace(self, nodes=self.nodes[is_wanted(boxes)])


def node_boxes(cube: Array, depths: Integers, cells: Integers, header: laspy.LasHeader) -> Array:
    """(nodes, low and high, 3), in an octree such as EPT's or COPC's."""
    sides = np.ptp(cube, axis=0) / 2.0 ** depths[:, None]
    low = cube[0] + cells * sides
    # A point may have been rounded across a face of its node.
    return np.stack([low - 2 * header.scales, low + sides + 2 * header.scales], axis=1)


def open_ept(path: Path) -> EptFile | None:
    """None if its nodes are not LAZ, or it has none."""
    with reading(path):
        about = json.loads(path.read_bytes())
        if about["dataType"] != "laszip" or not (counts := _hierarchy(path.parent, "0-0-0-0")):
            return None
        nodes = np.array(sorted([*map(int, key.split("-")), counts[key]] for key in counts))
        header = LasFile(_node_path(path, nodes[0])).header
        header.mins, header.maxs = np.reshape(about["boundsConforming"], (2, 3)).astype(float)
        header.point_count = int(nodes[:, 4].sum())
        if crs := _stated_crs(about.get("srs") or {}):
            write_crs(header, pyproj.CRS(crs))
        return EptFile(path, header, np.reshape(about["bounds"], (2, 3)).astype(float), nodes)


def _hierarchy(folder: Path, key: str) -> dict[str, int]:
    """The nodes that have points. A count of -1 says that the node has a page of its own."""
    page = json.loads((folder / f"ept-hierarchy/{key}.json").read_bytes())
    counts: dict[str, int] = {}
    for own, count in page.items():
        if count < 0 and int(own.partition("-")[0]) > int(key.partition("-")[0]):
            counts |= _hierarchy(folder, "-".join(str(int(part)) for part in own.split("-")))
        elif count > 0:
            counts[own] = count
    return counts


def _node_path(path: Path, node: Integers) -> Path:
    return path.parent / "ept-data" / f"{'-'.join(map(str, node[:4]))}.laz"


def _stated_crs(srs: dict[str, Any]) -> str:
    codes = "+".join(str(srs[part]) for part in ("horizontal", "vertical") if srs.get(part))
    return str(srs.get("wkt") or (codes and f"{srs.get('authority', 'EPSG')}:{codes}"))
