from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import PLOTS, MeasuresPlots
from .parameters import Kind, declare


@dataclass(frozen=True)
class PlotTraits(MeasuresPlots):
    """Measures the canopy of each plot: heights, cover, volume and the indices 3DVI and 3DPI.

    Each input plot gets one row, in order, with its own fields. A plot that cannot be measured
    gets NULL, and the reason in `status`. Lengths are metres above the terrain. A surface model
    has no returns under the canopy, so its `gaps`, 3DVI and 3DPI are NULL.
    """

    title = "Plot traits"
    group = PLOTS
    figures = {"measured": "Plots measured"}

    voxel: float | None = declare(
        Kind.NUMBER,
        "Voxel size",
        "For 3DVI. Without it, 0.13 for crops and 1 for trees.",
        unit="m",
        bounds=(0.005, 100),
        advanced=True,
    )
    cutoff: float | None = declare(
        Kind.NUMBER,
        "Least canopy height",
        "For cover, 3DVI and 3DPI. Without it, 0.1 for crops and 2 for trees.",
        unit="m",
        bounds=(0, 100),
        advanced=True,
    )
    extinction: float = declare(
        Kind.NUMBER,
        "k of 3DPI",
        "How much more a return counts for the canopy that lies above it.",
        default=1.0,
        bounds=(-10, 10),
        advanced=True,
    )
    output: Path = declare(
        Kind.NEW_LAYER, "Traits", "The plots with their traits.", required=True, style="h_p95"
    )

    def run(self, run: Run) -> Results:
        from ..lidar.traits import Settings
        from .steps.measuring import PlotSet, trait_columns

        plots = PlotSet(self, run)
        rows = plots.measure(
            Settings(self.voxel, self.cutoff, self.extinction, self.min_coverage, self.trees)
        )
        plots.write(trait_columns(rows), self.output)
        return {"measured": sum(row.is_ok for row in rows)}
