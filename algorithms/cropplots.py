from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import PLOTS, ReadsPlots, required_plots
from .parameters import Kind, declare


@dataclass(frozen=True)
class CropPlots(ReadsPlots):
    """Cuts a cloud into one LAZ file for each plot, in a single pass.

    Every point keeps its coordinates and attributes. A point in two plots goes into both, and a
    plot with no points gets no file.
    """

    title = "Crop the cloud to plots"
    group = PLOTS
    figures = {"files": "Files written"}

    plots: Path = required_plots()
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "It names the files. Without it: `plot`, `plot_id` or `id`, else the plot's number.",
    )
    output: Path = declare(
        Kind.NEW_FOLDER, "Plot clouds", "The folder for the files.", required=True
    )

    def run(self, run: Run) -> Results:
        from .steps.cropping import crop_plots

        return {"files": crop_plots(self, run)}
