from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from .framework.base import Results, Run
from .framework.options import PLOTS, MeasuresFlights
from .framework.parameters import Kind, declare


@dataclass(frozen=True)
class PlotTraits(MeasuresFlights):
    """Measures the canopy of each plot: heights, cover, volume, 3DVI, 3DPI, lodging and gaps.

    Each input plot gets one row, in order, with its own fields. A plot that cannot be measured
    gets NULL, and the reason in `status`. Lengths are metres above the terrain. A surface model
    has no returns under the canopy, so its `gaps`, 3DVI and 3DPI are NULL.

    A folder of flights with dates in their names gives a row for each plot and `date`.
    """

    title = "Plot traits"
    group = PLOTS
    figures = {"measured": "Plots measured"}

    voxel: float | None = declare(
        Kind.NUMBER,
        "Voxel size",
        "The size of the cubes that the 3D voxel index (3DVI) counts. By default it is 0.13 for "
        "crops and 1 for forest.",
        unit="m",
        bounds=(0.005, 100),
        advanced=True,
    )
    cutoff: float | None = declare(
        Kind.NUMBER,
        "Least canopy height",
        "Lower returns do not count as canopy in `cover`, 3DVI and 3DPI. By default it is 0.1 for "
        "crops and 2 for forest.",
        unit="m",
        bounds=(0, 100),
        advanced=True,
    )
    extinction: float = declare(
        Kind.NUMBER,
        "k of 3DPI",
        "In the 3D profile index (3DPI), a greater k gives more weight to returns that have much "
        "canopy above them.",
        default=1.0,
        bounds=(-10, 10),
        advanced=True,
    )
    output: Path | None = declare(
        Kind.NEW_LAYER, "Traits", "The plots with their traits.", required=True, style="h_p95"
    )

    def run(self, run: Run) -> Results:
        from ..canopy.measuring import Measurer, trait_columns
        from .framework.flight_inputs import Flights
        from .framework.outputs import deliver
        from .framework.plot_inputs import trait_settings

        settings = replace(
            trait_settings(self), voxel=self.voxel, cutoff=self.cutoff, extinction=self.extinction
        )
        flights, borders = Flights.of(self, run), (self.buffer, self.buffer_ends)
        columns, count = [], 0
        for measured in flights.measure(lambda _: (Measurer(settings), borders), run.progress):
            columns.append(trait_columns(measured.plots))
            count += sum(plot.is_ok for plot in measured.plots)
        layer = flights.stacked(measured.layer, columns)
        return deliver(layer, self.output, run.provenance) | {"measured": count}
