"""Cut a job's plots out of its clouds, and measure them in batches."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from ..compute.array_types import Array, Integers
from ..compute.cluster import map_tasks
from ..compute.progress import Progress, no_progress, part
from ..compute.threads import batches
from ..lidar.cloud import CloudSource
from ..lidar.frame import Frame
from ..lidar.io.vectors import Layer, new_layer
from ..lidar.plot_clouds import PlotCloud
from ..lidar.plots import local_polygons, missed, on_one_map, surroundings
from ..lidar.survey import Survey
from ..lidar.terrain.choice import Ground
from ..messages import listed, log
from .bionet_readings import bionet_running
from .measuring import MeasuredPlot, Measurer
from .traits import Settings

_BATCH_POINTS = 500_000


@dataclass(frozen=True)
class Measurements:
    layer: Layer  # a row for each plot, with its outline and its own fields
    plots: list[MeasuredPlot]
    frames: list[Frame]  # of each plot's cloud

    def centres(self) -> Array:
        """(plots, 2), in metres on the map. NaN for a plot that has no outline."""
        local = shapely.centroid([plot.to_local(plot.outline) for plot in self.plots])
        origins = np.array([(frame.origin * frame.units)[:2] for frame in self.frames])
        return np.asarray(origins + shapely.bounds(local)[:, :2])


@dataclass(frozen=True)
class PlotSet:
    """Polygons over one cloud or, without `polygons`, one cloud for each plot."""

    polygons: Layer | None
    clouds: list[CloudSource]
    ground: Ground = Ground()
    border: float = 0.0  # metres that are left out at the sides
    ends: float | None = None  # and at the ends, if that differs
    scheduler: str | None = None
    radius: float | None = None  # if the polygons are given by their centres
    shift: tuple[float, float] = (0, 0)  # metres by which the cloud shows the plots displaced

    @property
    def layer(self) -> Layer:
        names = [cloud.name for cloud in self.clouds]
        return self.polygons or new_layer("INPUT", [None] * len(names), None, {"plot": names})

    def take(self, rows: Integers) -> "PlotSet":
        if self.polygons:
            return replace(self, polygons=self.polygons.take(rows))
        return replace(self, clouds=[self.clouds[row] for row in rows])

    def displaced(self, shift: Array, terrain_shift: Array) -> "PlotSet":
        ground = replace(self.ground, shift=tuple(terrain_shift - shift))
        return replace(self, shift=tuple(shift), ground=ground)

    def measure(self, measurer: Measurer, progress: Progress = no_progress) -> Measurements:
        frames: list[Frame] = []

        def clouds() -> Iterator[PlotCloud]:
            how = progress, measurer.adds_stand
            cut = self._cut_out(self.polygons, *how) if self.polygons else self._whole(*how)
            for frame, cloud in cut:
                frames.append(frame)
                yield cloud

        tasks = batches(clouds(), lambda cloud: cloud.count + 1000, _BATCH_POINTS)
        with bionet_running(measurer.device if measurer.bionet else None, self.scheduler):
            first = next(tasks)
            # Small plots take their time in Python, where threads only get in one another's way.
            threads = bool(measurer.bionet) or len(first) < _BATCH_POINTS / 2500
            measured = map_tasks(measurer, chain([first], tasks), self.scheduler, threads=threads)
            plots = [plot for batch in measured for plot in batch]
        _log_outcome(plots, measurer.settings)
        if self.polygons:
            return Measurements(self.polygons, plots, frames)
        outlines = [plot.to_local(plot.outline) if plot.outline.area else None for plot in plots]
        shapes, crs = on_one_map(outlines, frames)
        return Measurements(replace(self.layer, geometry=shapes, crs=crs), plots, frames)

    def _cut_out(
        self, layer: Layer, progress: Progress, colours: bool
    ) -> Iterator[tuple[Frame, PlotCloud]]:
        cloud = self.clouds[0].open(plots_crs=layer.crs)
        polygons = local_polygons(layer, cloud, self.border, self.ends, self.radius)
        if any(self.shift):
            polygons = shapely.transform(polygons, lambda xy: xy + self.shift)
        nearby = surroundings(cloud, polygons, has_terrain=bool(self.ground.terrain))
        survey = Survey(nearby, polygons, self.ground, part(progress, 0, 0.7), colours=colours)
        if not survey.counts.any():
            raise missed(layer, cloud)
        for done, plot in enumerate(survey, 1):
            yield cloud.frame, plot
            if not done % (len(polygons) // 1000 + 1):
                progress(0.7 + 0.3 * done / len(polygons))

    def _whole(self, progress: Progress, colours: bool) -> Iterator[tuple[Frame, PlotCloud]]:
        count = len(self.clouds)
        # One small file cannot keep the cores busy, and several fit in memory together.
        side_by_side = count > 1 and all(map(_is_small_las, self.clouds))

        def survey(number: int) -> tuple[Frame, PlotCloud]:
            cloud = self.clouds[number].open(allow_empty=count > 1)
            own = (
                no_progress if side_by_side else part(progress, *np.r_[number, number + 1] / count)
            )
            whole = Survey(cloud, None, self.ground, own, report=not number, colours=colours)
            return cloud.frame, whole.whole(self.border, self.ends)

        for done, plot in enumerate(map_tasks(survey, range(count), threads=side_by_side), 1):
            yield plot
            progress(done / count)


def _is_small_las(cloud: CloudSource) -> bool:
    files = [
        m for m in cloud.members if isinstance(m, Path) and m.suffix.lower() in (".las", ".laz")
    ]
    sizes = [file.stat().st_size for file in files if file.exists()]
    return len(sizes) == len(cloud.members) and sum(sizes) < 10_000_000


def _log_outcome(plots: list[MeasuredPlot], settings: Settings) -> None:
    if problems := Counter(plot.status for plot in plots if not plot.is_ok):
        causes = (f"{count} {status}" for status, count in problems.items())
        log.warning("Plots left NULL: %s.", listed(causes))
    forests = [plot.is_forest for plot in plots if plot.is_ok]
    if len(set(forests)) > 1:
        log.warning(
            "%d plots are measured as forest and %d as crop, so their pixel, `voxel` and cut-off "
            "differ. Set CANOPY to measure them all alike.",
            sum(forests),
            forests.count(False),
        )
    elif forests:
        scale = settings.scale(forests[0])
        log.info(
            "The plots are measured as %s: pixel %g m, voxel %g m, cut-off %g m.",
            "forest" if forests[0] else "crop",
            scale.pixel,
            scale.voxel,
            scale.cutoff,
        )
