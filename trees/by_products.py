"""What else `leafwood` makes from a classified cloud: its wood, a raster, and a row for each tree."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ..compute.progress import no_progress
from ..lidar.birds_eye import BirdsEye, plan_grid
from ..lidar.cloud import Chunk, Cloud
from ..lidar.io.vectors import write_layer
from ..messages import text_of
from .classifier import NOT_VEGETATION, Classified
from .defaults import TILE_POINTS
from .stand import Membership, given_trees, isolated_trees, measure_trees
from .stem_feet import StemFeet
from .tree_table import TreeTable
from .wood_files import wood_files

_FIRST_COLUMNS = "file", "tree", "n_points", "height", "dbh", "wood_share", "crown_area"


class ByProducts:
    def __init__(
        self,
        wood: Path | None,
        raster: Path | None,
        summary: Path | None,
        tree_field: str | None,
        threshold: float,
        several: bool,
    ) -> None:
        """Each is written if it has a path. `several` says that there is more than one cloud."""
        self.raster, self._wood, self._summary = raster, wood, summary
        self._tree_field, self._threshold, self._several = tree_field, threshold, several
        self._table = TreeTable()

    def given_trees(self, cloud: Cloud) -> Membership | None:
        return given_trees(cloud, self._tree_field) if self._tree_field else None

    def summarise(
        self, name: str, cloud: Cloud, classified: Classified, given: Membership | None
    ) -> None:
        if self._summary:
            members = given or isolated_trees(classified, TILE_POINTS, None, no_progress)
            trees = measure_trees(classified, members, self._threshold, None)
            self._table.add(name, cloud.frame, classified, trees)

    @contextmanager
    def of(
        self,
        name: str,
        cloud: Cloud,
        classified: Classified,
        given: Membership | None,
        header: laspy.LasHeader,
        provenance: dict[str, str],
    ) -> Iterator[Callable[[Chunk, NDArray[Any]], None]]:
        """Gives a function to call with each chunk and its classified records."""
        view = BirdsEye(plan_grid(cloud, cloud.boxes(), None), means=True) if self.raster else None
        scan, floor = classified.scan, classified.terrain
        feet = (
            StemFeet(scan, floor) if view and scan and floor and not classified.has_ground else None
        )
        with ExitStack() as files:
            write_wood = self._wood and files.enter_context(
                wood_files(self._wood, name, header, given, several=self._several)
            )

            def add(chunk: Chunk, records: NDArray[Any]) -> None:
                if view:
                    labels = records["wood"]
                    view.add(chunk, values=np.where(labels != NOT_VEGETATION, labels, np.nan))
                if feet:
                    feet.add(chunk.xyz, records["wood"])
                if write_wood:
                    write_wood(records)

            yield add
        if view and self.raster and floor:
            bands, terrain = ("height", "wood_share"), feet.terrain() if feet else floor
            self.raster.write_bytes(view.geotiff(cloud, bands, terrain, provenance, no_progress))

    def write_summary(self, provenance: dict[str, str]) -> None:
        if not self._summary:
            return
        columns = self._table.columns()
        files = columns["file"]
        alone = {file for file in set(files) if files.count(file) == 1 and not self._tree_field}
        columns["tree"] = [
            file if file in alone else text_of(tree)
            for file, tree in zip(files, columns["tree"].tolist(), strict=True)
        ]
        columns = {name: columns[name] for name in _FIRST_COLUMNS} | columns
        write_layer(self._table.crowns().with_columns(columns), self._summary, provenance)
