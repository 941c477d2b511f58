"""From raw clouds to measured trees, with the files that are written along the way."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np

from ..compute.progress import Progress, part
from ..lidar.cloud import Cloud
from ..lidar.io.writing import CloudOutput
from ..lidar.output_layout import output_header
from ..messages import PhytomassError, text_of
from .classifier import Classified, Classifier
from .cylinder_files import write_mesh, write_table
from .defaults import THRESHOLD
from .leaf_wood import ADDED, labelled_records
from .measures import OK, Tree
from .stand import Membership, given_trees, isolated_trees, measure_trees
from .tree_table import TreeTable
from .wood_files import wood_files

MOST_DRAWN = 200  # trees
_TREE = laspy.ExtraBytesParams("tree", "u4", "0 for no tree")


@dataclass(frozen=True)
class Files:
    """Each is written if it has a path."""

    cloud: Path | None
    wood: Path | None
    cylinders: Path | None
    mesh: Path | None
    several: bool  # there is more than one cloud


@dataclass
class TreeMeasurer:
    classifier: Classifier
    tree_field: str | None
    files: Files
    provenance: dict[str, str]
    table: TreeTable = field(default_factory=TreeTable)
    to_draw: dict[int, Tree] = field(default_factory=dict)  # the most doubtful, by their rows

    def measure(self, names: Sequence[str], clouds: Iterator[Cloud], progress: Progress) -> None:
        with ExitStack() as stack:
            table, mesh = (
                stack.enter_context(path.open("wb")) if path else None
                for path in (self.files.cylinders, self.files.mesh)
            )
            for done, (name, cloud) in enumerate(zip(names, clouds, strict=True)):
                own = part(progress, done / len(names), (done + 1) / len(names))
                self._measure(name, cloud, table, mesh, own)

    def _measure(
        self,
        name: str,
        cloud: Cloud,
        table: BinaryIO | None,
        mesh: BinaryIO | None,
        progress: Progress,
    ) -> None:
        classifier = self.classifier
        given = given_trees(cloud, self.tree_field) if self.tree_field else None
        if given and self.files.cloud and any(each % 1 or each >= 2**32 for each in given.ids):
            raise PhytomassError(
                f"CLOUD needs the ids in {self.tree_field} to be whole numbers under 4 billion."
            )
        classified = classifier.classify(cloud, part(progress, 0, 0.6))
        self.provenance = self.provenance | {"phytomass_model": classifier.model.result().checksum}
        members = given or isolated_trees(
            classified, classifier.tile_points, classifier.scheduler, part(progress, 0.6, 0.75)
        )

        def trees() -> Iterator[tuple[float, Tree]]:
            measured = measure_trees(classified, members, THRESHOLD, classifier.scheduler)
            for done, (each, tree) in enumerate(measured):
                if tree.model and table:
                    write_table(table, tree.model, cloud.frame, name, each)
                if tree.model and mesh:
                    write_mesh(mesh, tree.model, cloud.frame, f"{name}_{text_of(each)}")
                self._keep_to_draw(len(self.table.trees) + done, tree)
                progress(0.75 + 0.2 * done / len(members.ids))
                yield each, tree

        self.table.add(name, cloud.frame, classified, trees())
        if self.files.cloud or self.files.wood:
            self._write_points(name, cloud, classified, members, part(progress, 0.95, 1))

    def _keep_to_draw(self, row: int, tree: Tree) -> None:
        if tree.sample is not None:
            self.to_draw[row] = tree
        if len(self.to_draw) > MOST_DRAWN:
            del self.to_draw[max(self.to_draw, key=lambda row: certainty(self.to_draw[row]))]

    def _write_points(
        self,
        name: str,
        cloud: Cloud,
        classified: Classified,
        members: Membership,
        progress: Progress,
    ) -> None:
        header, files = output_header(cloud, self.provenance, (*ADDED, _TREE)), self.files
        ids, start = np.array([0, *members.ids]).astype(np.uint32), 0
        with ExitStack() as stack:
            writers = []
            if files.cloud:
                writers.append(CloudOutput(files.cloud, several=files.several).writer(name, header))
            if files.wood:
                split = members if len(members.ids) > 1 else None
                writers.append(wood_files(files.wood, name, header, split, several=files.several))
            writes = [stack.enter_context(writer) for writer in writers]
            for _, records in labelled_records(cloud, classified, THRESHOLD, header, progress):
                records["tree"] = ids[members.numbers[start : (start := start + len(records))]]
                for write in writes:
                    write(records)


def certainty(tree: Tree) -> tuple[bool, float]:
    return tree.status == OK, tree.values.get("vol_seen", 0)
