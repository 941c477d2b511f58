from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .framework.base import Results, Run
from .framework.options import BIOMASS, MeasuresPlots, required_plots
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class ChooseCuts(MeasuresPlots):
    """Picks the plots to cut and weigh: those that best cover the range of the trial's canopies.

    `cut_rank` orders them, so that stopping early still leaves a good spread.
    """

    title = "Choose plots to cut"
    group = BIOMASS

    plots: Path | Layer = required_plots()
    count: int = declare(
        Kind.INTEGER, "Cuts", "How many plots to pick.", default=30, bounds=(1, 2000)
    )
    output: Path | None = declare(
        Kind.NEW_LAYER,
        "Plots to cut",
        "The chosen plots, with their traits and `cut_rank`.",
        required=True,
        style="cut_rank",
    )

    def run(self, run: Run) -> Results:
        from ..canopy.calibration.selection import choose_cuts
        from ..canopy.measuring import Measurer, trait_columns
        from .framework.outputs import deliver
        from .framework.plot_inputs import plot_set, trait_settings

        measurer = Measurer(trait_settings(self), adds_predictors=True, adds_stand=True)
        measured = plot_set(self, run).measure(measurer, run.progress)
        chosen = choose_cuts(measured.plots, self.count)
        ranks = chosen.argsort()  # the rows keep the order of PLOTS
        columns = trait_columns([measured.plots[row] for row in chosen[ranks]])
        layer = measured.layer.take(chosen[ranks]).with_columns(columns | {"cut_rank": ranks + 1})
        return deliver(layer, self.output, run.provenance)
