"""Run a job that measures plots on each of a season's flights, and stack the results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from ...canopy.measuring import Measurer
from ...canopy.plot_sets import Measurements
from ...canopy.stand import follow_lodging
from ...compute.array_types import Array
from ...compute.progress import Progress, part
from ...lidar.cloud import CloudSource
from ...lidar.io.sources import Source, members_of
from ...lidar.io.vectors import Layer
from ...lidar.plots import read_plots
from ...messages import PhytomassError, log
from ...trials.flights import dated_flights
from .base import Run
from .inputs import one_cloud, other_inputs
from .options import MeasuresFlights
from .plot_inputs import plot_set

Borders = tuple[float, "float | None"]


@dataclass(frozen=True)
class Flights:
    """A single scan is one flight, with the date None."""

    job: MeasuresFlights
    run: Run
    sources: dict[date | None, Source]

    @classmethod
    def of(cls, job: MeasuresFlights, run: Run) -> Flights:
        if job.dates and not job.plots:
            raise PhytomassError("DATES needs PLOTS. Without them, each file is a plot.")
        may_be_dated = job.plots and (job.dates or not job.merge)
        dated = dated_flights(job.input, job.dates, other_inputs(job)) if may_be_dated else {}
        return cls(job, run, dict(dated.items()) or {None: job.input})

    def measure(
        self, settings_on: Callable[[date | None], tuple[Measurer, Borders]], progress: Progress
    ) -> Iterator[Measurements]:
        job, count = self.job, len(self.sources)
        polygons = read_plots(job.plots, job.radius) if job.plots else None
        shifts, start = np.zeros((count + 1, 2)), 0.0
        if polygons and job.align and count > 1:
            shifts, start = self._shifts(polygons, part(progress, 0, 0.3)), 0.3
        steps, tallest = np.linspace(start, 1, count + 1), dict[int, float]()
        for done, (day, source) in enumerate(self.sources.items()):
            measurer, (sides, ends) = settings_on(day)
            try:
                plots = plot_set(
                    replace(job, buffer=sides, buffer_ends=ends), self.run, source, polygons
                )
                plots = plots.displaced(shifts[done + 1], shifts[0])
                measured = plots.measure(
                    replace(measurer, adds_stand=True), part(progress, *steps[done : done + 2])
                )
            except PhytomassError as error:
                if not day:
                    raise
                raise PhytomassError(f"The flight of {day}: {error}") from error
            follow_lodging([(plot.stand, plot.values) for plot in measured.plots], tallest)
            yield measured

    def _shifts(self, polygons: Layer, progress: Progress) -> Array:
        """Of the terrain, and then of each flight."""
        from ...lidar.registration import flight_shifts

        job, names = self.job, ["the terrain", *(f"the flight of {day}" for day in self.sources)]
        flights = [one_cloud(job, self.run, source) for source in self.sources.values()]
        soil = []
        if job.terrain:
            with suppress(PhytomassError):  # it is then read only as a terrain, and not moved
                own = CloudSource(job.terrain.name, members_of(job.terrain), merge=True)
                soil = [own.open(plots_crs=polygons.crs)]
        clouds = [flight.open(plots_crs=polygons.crs) for flight in flights]
        soil = [each for each in soil if each.count <= 10 * max(c.count for c in clouds)]
        shifts = flight_shifts([*soil, *clouds], polygons, job.radius, progress)
        shifts = shifts if soil else np.r_[np.zeros((1, 2)), shifts]
        for name, (east, north) in zip(names, shifts):
            if np.isnan(east):
                log.info("No other flight is enough like %s to check its place.", name)
            elif east or north:
                log.info(
                    "A shift of %+.2f m east and %+.2f m north is taken out of %s.",
                    east,
                    north,
                    name,
                )
        return np.nan_to_num(shifts)

    def stacked(self, layer: Layer, columns: list[dict[str, object]]) -> Layer:
        """The plots with each flight's `columns`: a row for each date and plot."""
        if None in self.sources:
            return layer.with_columns(columns[0])
        empty = replace(layer, fields=pa.table({}))
        ours = pa.concat_tables(
            [
                empty.with_columns({"date": [str(day)] * len(layer), **own}).fields
                for day, own in zip(self.sources, columns)
            ],
            promote_options="default",
        )
        rows = np.tile(np.arange(len(layer)), len(columns))
        return layer.take(rows).with_columns({name: ours[name] for name in ours.column_names})
