from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import BIOMASS, MeasuresPlots, required_plots
from .parameters import Kind, declare


@dataclass(frozen=True)
class ChooseCuts(MeasuresPlots):
    """Picks the plots to cut and weigh: those that together span the trial's canopies.

    `cut_rank` orders them, so that stopping early still leaves a good spread.
    """

    title = "Choose plots to cut"
    group = BIOMASS

    plots: Path | None = required_plots()
    count: int = declare(
        Kind.INTEGER, "Cuts", "How many plots to pick.", default=30, bounds=(1, 2000)
    )
    output: Path = declare(
        Kind.NEW_LAYER, "Plots to cut", "With their traits.", required=True, style="cut_rank"
    )

    def run(self, run: Run) -> Results:
        from .steps.predicting import choose_cuts

        choose_cuts(self, run)
        return {}
