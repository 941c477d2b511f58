"""The plots of a job, from polygons or from files, and what is measured of each."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ... import PhytomassError
from ...lidar.common import Array, listed, log, no_progress
from ...lidar.frame import Frame, parse_crs
from ...lidar.plot_clouds import PlotCloud
from ...lidar.plots import local_polygons, missed, on_one_map, read_plots, surroundings
from ...lidar.survey import Survey
from ...lidar.traits import OK, SUPPORT, TRAITS, Canopy, Settings, inspect, measure
from ...lidar.vectors import Layer, new_layer, write_layer
from ...models.parallel import batches
from ..base import Run
from ..options import MeasuresPlots
from .inputs import ground_of, input_paths, open_as_told, separate_clouds
from .tasks import map_tasks

_BATCH_POINTS = 500_000


@dataclass
class Row:
    """What is known of one plot."""

    status: str
    count: int
    trees: bool
    is_surface: bool | None
    axes: Array
    corner: Array
    outline: shapely.Geometry  # in the plot's own frame
    values: dict[str, float] = field(default_factory=dict)
    extra: Any = None

    @property
    def is_ok(self) -> bool:
        return self.status == OK

    def to_local(self, shapes: Any) -> Any:
        return shapely.transform(shapes, lambda xy: self.corner + xy @ self.axes)


# Given a batch's measurable plots and their rows, it adds to the rows.
Deepen = Callable[[list[Canopy], list[Row]], None]


def measure_batch(settings: Settings, deepen: Deepen | None, plots: list[PlotCloud]) -> list[Row]:
    rows, canopies = [], []
    for plot in plots:
        status, values, canopy = inspect(plot, settings.min_coverage)
        trees = bool(canopy and canopy.is_forest) if settings.trees is None else settings.trees
        place = plot.axes, plot.corner, plot.outline
        rows.append(Row(status, plot.count, trees, plot.is_surface, *place, values))
        if canopy:
            values |= measure(canopy, settings.scale(trees))
            canopies.append(canopy)
    if deepen and canopies:
        deepen(canopies, [row for row in rows if row.is_ok])
    return rows


class PlotSet:
    """`layer` has a row for each plot. Where files are the plots, measuring gives it their outlines."""

    def __init__(self, job: MeasuresPlots, run: Run, layer: Layer | None = None) -> None:
        self.job, self._run = job, run
        self.frames: list[Frame] = []
        self._files: list[tuple[str, list[Path]]] = []
        if job.plots:
            self.layer = read_plots(job.plots) if layer is None else layer
        else:
            self._files = separate_clouds(job, run)
            names = [name for name, _ in self._files]
            self.layer = new_layer(
                job.input.name, [None] * len(names), parse_crs(job.crs), {"plot": names}
            )

    def keep(self, rows: np.ndarray) -> None:
        self.layer = self.layer.take(rows)
        self._files = [self._files[row] for row in rows] if self._files else []

    def clouds(self, run: Run) -> Iterator[PlotCloud]:
        return self._from_files(run) if self._files else self._from_polygons(run)

    def _from_polygons(self, run: Run) -> Iterator[PlotCloud]:
        job = self.job
        cloud = open_as_told(job, input_paths(job, run), plots_crs=self.layer.crs)
        polygons = local_polygons(self.layer, cloud, job.buffer, job.buffer_ends)
        survey = Survey(
            surroundings(cloud, polygons, job.terrain),
            polygons,
            ground_of(job, run),
            run.part(0, 0.7).progress,
        )
        if not survey.counts.any():
            raise missed(self.layer, cloud)
        self.frames = [cloud.frame] * len(polygons)
        for done, plot in enumerate(survey, 1):
            yield plot
            run.progress(0.7 + 0.3 * done / len(polygons))

    def _from_files(self, run: Run) -> Iterator[PlotCloud]:
        job, count, ground = self.job, len(self._files), ground_of(self.job, run)
        # One small file cannot keep the cores busy, and several fit in memory together.
        side_by_side = count > 1 and all(_is_small_las(paths) for _, paths in self._files)

        def survey(number: int) -> tuple[Frame, PlotCloud]:
            cloud = open_as_told(job, self._files[number][1], allow_empty=count > 1)
            own = run.part(number / count, (number + 1) / count).progress
            whole = Survey(
                cloud, None, ground, no_progress if side_by_side else own, report=not number
            )
            return cloud.frame, whole.whole(job.buffer, job.buffer_ends)

        for done, (frame, plot) in enumerate(
            map_tasks(survey, range(count), threads=side_by_side), 1
        ):
            self.frames.append(frame)
            yield plot
            run.progress(done / count)

    def measure(
        self, settings: Settings, deepen: Deepen | None = None, run: Run | None = None
    ) -> list[Row]:
        task = partial(measure_batch, settings, deepen)
        plots = batches(self.clouds(run or self._run), lambda p: p.count + 1000, _BATCH_POINTS)
        measured = map_tasks(task, plots, self.job.scheduler, threads=True)
        rows = [row for batch in measured for row in batch]
        if self._files:
            self._outline_files(rows)
        if problems := Counter(row.status for row in rows if not row.is_ok):
            log.warning(
                "Plots left NULL: %s.",
                listed(f"{count} {status}" for status, count in problems.items()),
            )
        _log_scale([row.trees for row in rows if row.is_ok], settings)
        return rows

    def _outline_files(self, rows: list[Row]) -> None:
        outlines = [row.to_local(row.outline) if row.outline.area else None for row in rows]
        shapes, crs = on_one_map(outlines, self.frames)
        self.layer = replace(self.layer, geometry=shapes, crs=crs)

    def write(self, columns: dict[str, Any], path: Path, **provenance: str) -> None:
        write_layer(self.layer.with_columns(columns), path, self._run.provenance | provenance)


def _is_small_las(paths: list[Path]) -> bool:
    is_las = all(path.suffix.lower() in (".las", ".laz") for path in paths)
    return is_las and sum(path.stat().st_size for path in paths) < 10_000_000


def _log_scale(forests: list[bool], settings: Settings) -> None:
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


def value_table(rows: list[Row], names: list[str] | tuple[str, ...]) -> Array:
    """(plots, names), NaN where a plot lacks a value."""
    return np.array([[row.values.get(name, np.nan) for name in names] for row in rows]).reshape(
        len(rows), len(names)
    )


def trait_columns(rows: list[Row]) -> dict[str, Any]:
    counts, names = np.array([row.count for row in rows]), (*TRAITS, *SUPPORT)
    return {
        "status": [row.status for row in rows],
        "n_points": counts,
        **dict(zip(names, value_table(rows, names).T, strict=True)),
    }


def require_plots(rows: list[Row], least: int, purpose: str) -> None:
    usable = sum(row.is_ok for row in rows)
    if usable < least:
        causes = Counter(row.status for row in rows if not row.is_ok).most_common(1)
        others = "".join(
            f" Of the others, {count} have the status '{cause}'." for cause, count in causes
        )
        raise PhytomassError(f"Only {usable} plots can be used; {purpose} needs {least}.{others}")


def are_surfaces(rows: list[Row]) -> bool:
    """Whether the usable plots are from surface models. Those and LiDAR cannot share a model."""
    kinds = {row.is_surface for row in rows if row.is_ok}
    if {True, False} <= kinds:
        raise PhytomassError(
            "Some of the scans are LiDAR and some are surface models, whose heights mean different "
            "things. Run each kind by itself."
        )
    return True in kinds
