from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import PhytomassError
from .framework.base import Results, Run
from .framework.options import TRIALS, ReadsDesigns
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class AnalyseTrial(ReadsDesigns):
    """Ranks a trial's genotypes with the field's trend taken out, and gives each trait's heritability.

    It fits the model of R's SpATS: a smooth surface, random rows and columns, and your design
    factors. Genotype is random for the BLUPs and the heritability, and fixed for the BLUEs. Every
    trial, date and trait is analysed by itself. Rank 1 is the highest BLUP.
    """

    title = "Analyse a trial"
    group = TRIALS
    figures = {
        "heritability": "Heritability of the first trait, on its last date",
        "residual_variance": "Residual variance of the same",
    }

    input: Path | Layer = declare(
        Kind.TABLE,
        "Plots with their traits",
        "The output of `plottraits`, `biomass` or `season`, or a field book with a row for each plot.",
        required=True,
    )
    traits: tuple[str, ...] | None = declare(
        Kind.FIELDS,
        "Traits",
        "The fields to analyse, or the traits of a season's table. By default they are all the "
        "traits that Phytomass wrote, and any other measurement.",
    )
    row_field: str | None = declare(
        Kind.FIELD,
        "Row",
        "By default it is `row`. Plots with no row and column are placed by their polygons.",
        advanced=True,
    )
    column_field: str | None = declare(
        Kind.FIELD, "Column", "By default it is `column`, `col` or `range`.", advanced=True
    )
    trial_field: str | None = declare(
        Kind.FIELD,
        "Trial",
        "Plots with different values of this field are analysed apart. By default it is `trial`, "
        "`trial_name`, `experiment` or the like.",
        advanced=True,
    )
    factors: tuple[str, ...] | None = declare(
        Kind.FIELDS,
        "Design factors",
        "Fields such as replicate, block or treatment, each fitted as a fixed effect. Blocks count "
        "within replicates.",
    )
    segments: tuple[float, ...] | None = declare(
        Kind.NUMBERS,
        "Segments of the surface",
        "Two even numbers: across the columns, and along the rows. By default there is one for "
        "about every two columns or rows, and at most 50.",
        bounds=(2, 100),
        advanced=True,
    )
    output: Path | None = declare(
        Kind.NEW_TABLE,
        "Genotypes",
        "A row for each trial, date, trait and genotype, with its BLUE, BLUP and rank.",
        required=True,
        style="table",
    )
    corrected: Path | None = declare(
        Kind.NEW_LAYER,
        "Corrected plots",
        "Each plot's trend, residual, corrected value and outlier flag, for each date and trait. "
        "Plots with no polygons are drawn as squares.",
        style="corrected",
    )
    report: Path | None = declare(
        Kind.NEW_REPORT, "Report", "The heritabilities, maps of the field, and the rankings."
    )

    def run(self, run: Run) -> Results:
        from ..canopy.traits import MAIN_TRAITS, PHENOTYPES
        from ..lidar.io.vectors import write_layer
        from ..trials.book_joining import with_book
        from ..trials.plot_ids import GENOTYPES, POSITIONS
        from ..trials.spatial.analysis import analyse, genotype_table, headline, plot_table
        from ..trials.spatial.observations import DesignFields, TrialTable
        from ..trials.table_files import read_table
        from .framework.fields import PLOT_FIELDS
        from .framework.outputs import deliver

        if self.segments and (len(self.segments) != 2 or any(n % 2 for n in self.segments)):
            raise PhytomassError("SEGMENTS must be two even numbers, such as 6,10.")
        named = self.genotype_field, self.row_field, self.column_field, self.trial_field
        table = read_table(self.input, [*filter(None, named), *GENOTYPES, *POSITIONS])
        if self.table:
            [table] = with_book([table], self.table, self.id_field)
        trials = TrialTable(table, DesignFields(*named, self.factors or ()))
        ours = PLOT_FIELDS if table.find("n_points") else ("status",)
        traits = self.traits or trials.usual_traits((*MAIN_TRAITS, *PHENOTYPES), ours)
        segments = [int(count) for count in self.segments or ()]
        analyses = analyse(trials, traits, PHENOTYPES, segments, run.part(0, 0.9))
        if self.corrected:
            write_layer(plot_table(trials, analyses, ours), self.corrected, run.provenance)
        if self.report:
            from ..reports.trial import trial_report

            trial_report(trials, analyses).save(self.report)
        first = headline(analyses).estimates
        figures = {name: getattr(first, name, None) for name in self.figures}
        ranking = genotype_table(trials, analyses)
        return deliver(ranking, self.output, run.provenance, geometry=False) | figures
