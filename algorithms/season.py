from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import PhytomassError, listed
from .framework.base import Results, Run
from .framework.options import TRIALS, ReadsDesigns
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class Season(ReadsDesigns):
    """Stacks several dates' results into one table, with growth rates and each plot's growth curve.

    The long table's columns are plot, row, column, genotype, date, trait and value, then the
    status, the interval of a mass and the design's other fields. A trait's change for each day
    since the date before is a trait too, such as `agb_rate`. With four dates or more, so are the
    parameters of its curve: `agb_peak_rate`, `agb_peak_day`, `agb_final` and `agb_auc`.
    """

    title = "Season table"
    group = TRIALS

    input: tuple[Path | Layer, ...] = declare(
        Kind.LAYERS,
        "Results",
        "The outputs of `plottraits` or `biomass`: one for a folder of flights, or one for each date.",
        required=True,
    )
    dates: str | None = declare(
        Kind.TEXT,
        "Dates",
        "A date for each input, in the same order, such as 2026-08-01,2026-09-15. By default they "
        "are read from the field `date`, or from the files' names.",
        advanced=True,
    )
    traits: tuple[str, ...] | None = declare(
        Kind.FIELDS,
        "Traits",
        "The fields to stack and fit curves to. By default all that Phytomass wrote are stacked, "
        "and mass, height and cover get curves.",
        advanced=True,
    )
    layout: str = declare(
        Kind.CHOICE,
        "Layout",
        "long has a row for each plot, date and trait, and wide a column for each date and trait. "
        "breedbase is its simple upload form, with timestamps.",
        choices=("long", "wide", "breedbase"),
        default="long",
    )
    ontology: str | None = declare(
        Kind.TEXT,
        "Breedbase's names for the traits",
        "Pairs with semicolons between them, such as h_p95=plant height|CO_321:0000020. Only these "
        "traits are then written.",
        advanced=True,
    )
    output: Path | None = declare(
        Kind.NEW_TABLE,
        "Season",
        "The table, as CSV, XLSX or GeoPackage.",
        required=True,
        style="table",
    )
    report: Path | None = declare(
        Kind.NEW_REPORT, "Growth curves", "A report that draws the growth of each genotype."
    )

    def run(self, run: Run) -> Results:
        from ..canopy.traits import MAIN_TRAITS, PHENOTYPES
        from ..trials.book_joining import with_book
        from ..trials.season import GROWING, by_date, stack_dates, with_positions
        from ..trials.season_tables import breedbase_table, long_table, wide_table
        from ..trials.table_files import read_table
        from .framework.fields import PLOT_FIELDS
        from .framework.outputs import deliver

        if self.ontology and self.layout != "breedbase":
            raise PhytomassError("ONTOLOGY is only for LAYOUT=breedbase.")
        tables = [read_table(source, [self.id_field or "plot", "status"]) for source in self.input]
        if missing := [t for t in self.traits or () if not any(each.find(t) for each in tables)]:
            raise PhytomassError(f"No result has the field {listed(missing)}.")
        results = by_date(tables, self.dates, self.id_field)
        if self.table:
            results = dict(
                zip(results, with_book(list(results.values()), self.table, self.id_field))
            )
        fields = PLOT_FIELDS, self.id_field, self.genotype_field
        growth = stack_dates(
            with_positions(results), self.traits or PHENOTYPES, *fields, self.traits or GROWING
        )
        if self.report:
            from ..reports.season import growth_report

            growth_report(growth, self.traits or MAIN_TRAITS).save(self.report)
        if self.layout == "breedbase":
            table = breedbase_table(growth, self.ontology)
        else:
            table = wide_table(growth) if self.layout == "wide" else long_table(growth)
        return deliver(table, self.output, run.provenance, geometry=False)
