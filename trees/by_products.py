"""What else is made from a classified cloud: its wood alone, a raster, and a row for each tree."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.buckets import Buckets
from ..compute.progress import no_progress
from ..lidar.birds_eye import BirdsEye, plan_grid
from ..lidar.cloud import Chunk, Cloud
from ..lidar.frame import Frame
from ..lidar.io.vectors import new_layer, write_layer
from ..lidar.io.writing import CloudOutput, file_names
from ..lidar.plots import on_one_map
from ..lidar.survey import convex_hull
from ..messages import PhytomassError, log, text_of
from .classifier import NOT_VEGETATION, Classified
from .measures import measure_tree
from .stem_feet import StemFeet

MOST_TREES = 200_000
MOST_TREE_POINTS = 30_000_000


@dataclass
class ByProducts:
    """Each is written if it has a path."""

    wood: Path | None
    raster: Path | None
    summary: Path | None
    tree_field: str | None
    several: bool  # there is more than one cloud
    _trees: list[tuple[dict[str, Any], shapely.Geometry, Frame]] = field(default_factory=list)

    def check_limits(self, cloud: Cloud) -> Callable[[Chunk], None] | None:
        """Refuses too many points at once, and gives a function that refuses too many trees."""
        tree_field = self.tree_field and cloud.dimension(self.tree_field)
        if self.summary and not tree_field and cloud.count > MOST_TREE_POINTS:
            raise PhytomassError(
                f"{cloud.name} is too large to be one tree. SUMMARY needs TREE_FIELD."
            )
        trees = set[float]()

        def count_trees(chunk: Chunk) -> None:
            values = np.asarray(chunk.records[tree_field], float)
            trees.update(np.unique(values[np.isfinite(values)]).tolist())
            if len(trees) > MOST_TREES:
                raise PhytomassError(
                    f"{tree_field} has over {MOST_TREES:,} values. Is it a tree id?"
                )

        return count_trees if tree_field and (self.summary or self.wood) else None

    @contextmanager
    def of(
        self,
        name: str,
        cloud: Cloud,
        classified: Classified,
        header: laspy.LasHeader,
        provenance: dict[str, str],
    ) -> Iterator[Callable[[Chunk, NDArray[Any]], None]]:
        """Gives a function to call with each chunk and its classified records."""
        tree_field = self.tree_field and cloud.dimension(self.tree_field)
        layout = header.point_format.dtype()
        wood = CloudOutput(self.wood, several=self.several or bool(tree_field))
        raw = np.dtype((np.void, layout.itemsize))
        by_tree = bool(self.summary or (self.wood and tree_field))
        view = BirdsEye(plan_grid(cloud, cloud.boxes(), None), means=True) if self.raster else None
        scan, floor = classified.scan, classified.terrain
        feet = (
            StemFeet(scan, floor) if view and scan and floor and not classified.has_ground else None
        )
        buckets, ids = Buckets(raw), dict[float, int]()
        with ExitStack() as files:
            is_one_tree = self.wood and not tree_field
            write_wood = files.enter_context(wood.writer(name, header)) if is_one_tree else None

            def add(chunk: Chunk, records: NDArray[Any]) -> None:
                plants = records["wood"] != NOT_VEGETATION
                if view:
                    view.add(chunk, values=np.where(plants, records["wood"], np.nan))
                if feet:
                    feet.add(chunk.xyz, records["wood"])
                if write_wood:
                    write_wood(records.view(raw)[records["wood"] == 1].view(layout))
                if by_tree:
                    values = (
                        np.asarray(chunk.records[tree_field], float)
                        if tree_field
                        else np.zeros(len(plants))
                    )
                    # lidR marks a point of no tree with the greatest float.
                    picks = np.flatnonzero(plants & (np.abs(values) < 1e300))
                    distinct, inverse = np.unique(values[picks], return_inverse=True)
                    keys = np.array(
                        [ids.setdefault(value, len(ids)) for value in distinct.tolist()], np.int64
                    )
                    buckets.add(keys[inverse], records.view(raw), picks)

            yield add
        if view and self.raster and floor:
            bands, terrain = ("height", "wood_share"), feet.terrain() if feet else floor
            self.raster.write_bytes(view.geotiff(cloud, bands, terrain, provenance, no_progress))
        if self.summary and classified.has_ground and not tree_field:
            log.warning(
                "%s has ground and may be a stand, but without TREE_FIELD it is summed up as one "
                "tree.",
                cloud.name,
            )
        values = sorted(ids)
        labels = [text_of(value) if tree_field else name for value in values]
        for value, label, file in zip(
            values, labels, file_names([f"{name}_{label}" for label in labels]), strict=True
        ):
            records = buckets.fetch(ids[value]).view(layout)
            if self.wood and tree_field and (records["wood"] == 1).any():
                with wood.writer(file, header) as write:
                    write(records[records["wood"] == 1])
            if self.summary:
                self._summarise(
                    {"file": name, "tree": label}, records, header, cloud.frame, classified
                )

    def _summarise(
        self,
        names: dict[str, Any],
        records: NDArray[Any],
        header: laspy.LasHeader,
        frame: Frame,
        classified: Classified,
    ) -> None:
        stored = np.c_[records["X"], records["Y"], records["Z"]]
        xyz = (stored * header.scales + header.offsets - frame.origin) * frame.units
        foot, ground = xyz[[np.argmin(xyz[:, 2])]], None
        if classified.has_ground and classified.terrain:
            ground = float(foot[0, 2] - classified.terrain.heights(foot)[0])
        outline = convex_hull(xyz[:, :2])
        measures = measure_tree(xyz, records["wood"] == 1, ground) | {"crown_area": outline.area}
        self._trees.append(
            (names | {"n_points": len(xyz)} | measures, outline if outline.area else None, frame)
        )

    def write_summary(self, provenance: dict[str, str]) -> None:
        if not self.summary:
            return
        if not self._trees:
            raise PhytomassError("No point is vegetation, so there is no tree for SUMMARY.")
        _, shapes, frames = zip(*self._trees, strict=True)
        outlines, crs = on_one_map(list(shapes), list(frames))
        columns = {name: [row[name] for row, *_ in self._trees] for name in self._trees[0][0]}
        write_layer(new_layer("trees", outlines, crs, columns), self.summary, provenance)
