"""The measured trees of a job's clouds, as a table and on a map."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ..lidar.frame import Frame
from ..lidar.io.vectors import Layer, new_layer
from ..lidar.plots import on_one_map
from ..lidar.survey import convex_hull
from ..messages import PhytomassError, log
from .classifier import Classified
from .isolation import LEAST_HEIGHT
from .measures import MEASURES, RIM, Tree

CUT = "cut by the scan's edge: part of the crown is missing"
_WHOLE_NUMBERS = "n_points", "stems", "dbh_arc"


class TreeTable:
    def __init__(self) -> None:
        self.files, self.ids, self.trees = list[str](), list[float](), list[Tree]()
        self._frames = list[Frame]()
        self.scanned = shapely.Polygon()  # of the last cloud, in its local metres

    def add(
        self, file: str, frame: Frame, classified: Classified, trees: Iterable[tuple[float, Tree]]
    ) -> None:
        """`trees` are all those of one cloud, with their ids."""
        kept = {each: replace(tree, sample=None, model=None) for each, tree in trees}
        if not kept:
            log.warning("No tree was found in %s.", file)
        corners = [shapely.get_coordinates([tree.outline for tree in kept.values()])]
        if classified.scan and classified.has_ground:
            corners.append(classified.scan.lowest[:, :2])
        if any(map(len, corners)):
            self.scanned = convex_hull(np.concatenate(corners))
        is_alone = len(kept) == 1 and not classified.has_ground
        for each, tree in kept.items():
            is_cut = (
                "wood_vol" in tree.values
                and not is_alone
                and _is_cut(tree, self.scanned, classified.has_ground)
            )
            self.files.append(file)
            self.ids.append(each)
            self.trees.append(replace(tree, rim=None, status=CUT if is_cut else tree.status))
            self._frames.append(frame)

    def columns(self) -> dict[str, Any]:
        if not self.trees:
            raise PhytomassError(
                f"No tree was found. One needs a stem that the scan shows, and {LEAST_HEIGHT} m of "
                "height. If the cloud has tree ids, set TREE_FIELD."
            )
        ids = np.array(self.ids)
        columns: dict[str, Any] = {
            "tree": ids if (ids % 1).any() else ids.astype(int),
            "file": self.files,
            "status": [tree.status for tree in self.trees],
        }
        for name in (*MEASURES, "n_points"):
            values = [tree.values.get(name) for tree in self.trees]
            if name in _WHOLE_NUMBERS:
                columns[name] = pa.array(values, pa.int64())
            else:
                columns[name] = values if name == "dbh_stems" else np.array(values, float)
        return columns

    def stems(self) -> Layer:
        return self._layer([shapely.Point(tree.position[:2]) for tree in self.trees])

    def crowns(self) -> Layer:
        return self._layer(
            [t.outline if t.outline and t.outline.area else None for t in self.trees]
        )

    def _layer(self, shapes: list[Any]) -> Layer:
        return new_layer("trees", *on_one_map(shapes, self._frames), {})


def _is_cut(tree: Tree, scanned: shapely.Geometry, has_ground: bool) -> bool:
    """A whole crown thins out before the edge. One that was cut is as dense there as further in,
    or runs along the ground's edge close beside its stem.
    """
    if tree.rim is None or not scanned.area:
        return False
    inward = shapely.distance(scanned.exterior, shapely.points(tree.rim))
    outer = tree.rim[inward < RIM / 2]
    is_dense = len(outer) > max(30, 0.7 * ((inward >= RIM / 2) & (inward < RIM)).sum())
    is_beside = (
        has_ground
        and len(outer) > 10
        and scanned.exterior.distance(shapely.Point(tree.position[:2])) < 0.8
    )
    return bool((is_dense or is_beside) and np.ptp(outer, axis=0).max() > 1.5)
