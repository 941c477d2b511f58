from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import PhytomassError, listed
from .framework.base import Algorithm, Results, Run
from .framework.options import PLOTS
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class Season(Algorithm):
    """Stacks several dates' results into one long table for mixed-model tools, with growth rates.

    Its columns are plot, row, column, genotype, date, trait and value. A trait's change for each
    day since the date before is a trait too, such as `agb_rate`.
    """

    title = "Season table"
    group = PLOTS

    input: tuple[Path | Layer, ...] = declare(
        Kind.LAYERS,
        "Results",
        "The outputs of `plottraits` or `biomass`, one for each date.",
        required=True,
    )
    dates: str | None = declare(
        Kind.TEXT,
        "Dates",
        "A date for each input, in the same order, such as 2026-08-01,2026-09-15. By default they "
        "are read from the files' names.",
    )
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The field that identifies a plot on every date. By default it is `plot`, `plot_id` or "
        "`id`.",
    )
    genotype_field: str | None = declare(
        Kind.FIELD,
        "Genotype",
        "By default it is a field named `genotype`, `variety`, `germplasm`, `accession_name` or "
        "the like.",
    )
    traits: tuple[str, ...] | None = declare(
        Kind.FIELDS,
        "Traits",
        "The fields to stack. By default they are all the traits and masses that Phytomass wrote.",
        advanced=True,
    )
    output: Path | None = declare(
        Kind.NEW_TABLE, "Season", "A table with a row for each plot, date and trait.", required=True
    )
    report: Path | None = declare(
        Kind.NEW_REPORT,
        "Growth curves",
        "A report that draws the growth of each plot and each genotype.",
    )

    def run(self, run: Run) -> Results:
        from ..canopy.traits import CANOPY_TRAITS
        from ..trials.season import dates_of, stack_dates
        from ..trials.table_files import read_table
        from .framework.outputs import deliver

        days = dates_of([source.name for source in self.input], self.dates)
        tables = [read_table(source, [self.id_field or "plot", "status"]) for source in self.input]
        if missing := [t for t in self.traits or () if not any(each.find(t) for each in tables)]:
            raise PhytomassError(f"No result has the field {listed(missing)}.")
        traits = self.traits or ("agb", "agb_rel", *CANOPY_TRAITS)
        growth = stack_dates(dict(zip(days, tables)), traits, self.id_field, self.genotype_field)
        if self.report:
            from ..reports.season import USUAL_CURVES, growth_report

            growth_report(growth, self.traits or USUAL_CURVES).save(self.report)
        return deliver(growth.long_table(), self.output, run.provenance, geometry=False)
