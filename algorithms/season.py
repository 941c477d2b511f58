from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Algorithm, Results, Run
from .options import PLOTS
from .parameters import Kind, declare


@dataclass(frozen=True)
class Season(Algorithm):
    """Stacks several dates' results into one long table for mixed-model tools, with growth rates.

    Its columns are plot, row, column, genotype, date, trait and value. A trait's change for each
    day since the date before is a trait too, such as `agb_rate`.
    """

    title = "Season table"
    group = PLOTS

    input: tuple[Path, ...] = declare(
        Kind.LAYERS, "Results", "From `plottraits` or `biomass`, one for each date.", required=True
    )
    dates: str | None = declare(
        Kind.TEXT,
        "Dates",
        "As 2026-08-01,2026-09-15, in the order of INPUT. Without them, from the files' names.",
    )
    id_field: str | None = declare(Kind.FIELD, "Plot id", "Without it: `plot`, `plot_id` or `id`.")
    genotype_field: str | None = declare(
        Kind.FIELD,
        "Genotype",
        "Without it: `genotype`, `variety`, `germplasm`, `accession_name` or the like.",
    )
    traits: tuple[str, ...] | None = declare(
        Kind.FIELDS, "Traits", "Without them, all of Phytomass's.", advanced=True
    )
    output: Path = declare(Kind.NEW_TABLE, "Season", "The long table.", required=True)
    report: Path | None = declare(Kind.NEW_REPORT, "Growth curves", "Of each plot and genotype.")

    def run(self, run: Run) -> Results:
        from .steps.stacking import stack_season

        stack_season(self, run)
        return {}
