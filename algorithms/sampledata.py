from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Algorithm, Results, Run
from .options import START, seed_option
from .parameters import Kind, declare


@dataclass(frozen=True)
class SampleData(Algorithm):
    """Writes a simulated wheat trial and a simulated tree, to try the other algorithms on.

    `trial.laz` is a drone's scan. `plots.gpkg` has each plot's true mass in `true_agb`, and in
    `cut_agb` a measured one for two plots in three; `cuts.csv` holds the same cuts as a field book.
    `corners.gpkg` has the trial's corners. `tree.laz` is a terrestrial scan with the true `label`.
    """

    title = "Make sample data"
    group = START

    ranges: int = declare(
        Kind.INTEGER, "Ranges", "Plots end to end.", default=4, bounds=(1, 100), advanced=True
    )
    rows: int = declare(
        Kind.INTEGER, "Rows", "Plots side by side.", default=12, bounds=(1, 100), advanced=True
    )
    stage: float = declare(
        Kind.NUMBER,
        "Growth stage",
        "0 is tillering, 0.35 stem elongation and 1 flowering.",
        default=0.8,
        bounds=(0, 1),
        advanced=True,
    )
    seed: int = seed_option()
    output: Path = declare(Kind.NEW_FOLDER, "Samples", "The folder for the files.", required=True)

    def run(self, run: Run) -> Results:
        from .steps.samples import write_samples

        write_samples(self, run)
        return {}
