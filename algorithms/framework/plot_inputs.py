"""From the parameters of a job that measures plots to its plots and their settings."""

from __future__ import annotations

from dataclasses import replace

from ...canopy.plot_sets import PlotSet
from ...canopy.traits import Settings
from ...lidar.io.sources import Source
from ...lidar.io.vectors import Layer
from ...lidar.plots import read_plots
from ...messages import PhytomassError
from .base import Run
from .inputs import ground_of, one_cloud, separate_clouds
from .options import MeasuresPlots


def plot_set(
    job: MeasuresPlots, run: Run, source: Source | None = None, polygons: Layer | None = None
) -> PlotSet:
    """`source` and `polygons` take the place of INPUT and PLOTS."""
    layer = polygons or (read_plots(job.plots, job.radius) if job.plots else None)
    if job.radius and not layer:
        raise PhytomassError("RADIUS needs PLOTS: the points at the centres of the plots.")
    clouds = [one_cloud(job, run, source)] if layer else separate_clouds(job, run, source)
    borders = job.buffer or 0, job.buffer_ends
    return PlotSet(layer, clouds, ground_of(job, run), *borders, job.scheduler, job.radius)


def trait_settings(job: MeasuresPlots) -> Settings:
    return replace(Settings.for_canopy(job.canopy), min_coverage=job.min_coverage)
