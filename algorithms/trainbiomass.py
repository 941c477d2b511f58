from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import PhytomassError, warn_unmatched
from .framework.base import Algorithm, Results, Run
from .framework.options import BIOMASS, MeasuresPlots, device_option, seed_option
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class TrainBiomass(MeasuresPlots):
    """Fits a biomass model to the plots that were cut and weighed, and reports how far to trust it.

    It refits the last layer of a bundled BioNet, for crops or for trees. It also fits lines on
    height, 3DVI and 3DPI, and ridge regressions on all the traits. It saves the weighted mean of
    these models that cross-validation supports, unless that is no better than the mean mass. It
    needs ten measured plots; thirty or more are better.
    """

    title = "Train a biomass model"
    group = BIOMASS
    figures = {
        "plots_used": "Measured plots used",
        "rmse": "Cross-validated RMSE of the saved predictor",
        "mae": "Cross-validated MAE of the saved predictor",
        "bionet_rmse": "Cross-validated RMSE of BioNet alone",
        "height_rmse": "Cross-validated RMSE of the line on height",
    }

    table: Path | Layer | None = declare(
        Kind.TABLE,
        "Field book",
        "A CSV, a workbook or a layer that holds the masses. It is not needed if the plots hold "
        "them.",
    )
    measured: str = declare(
        Kind.FIELD,
        "Measured biomass",
        "The field of TABLE or PLOTS that holds mass for each unit of area, or that trait in Field "
        "Book's long export. An empty cell means that the plot was not cut.",
        required=True,
    )
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The field that joins TABLE to PLOTS, or to the files' names. By default it is `plot`, "
        "`plot_id` or `id`. Give several, such as trial,plot, if it takes them all to name a plot.",
    )
    unit: str = declare(
        Kind.TEXT, "Unit of the masses", "Predictions come in the same unit.", default="g/m2"
    )
    cut_unit: str | None = declare(
        Kind.CHOICE,
        "Unit of a whole cut",
        "Set this if MEASURED holds the mass of each whole cut, such as grams in a quadrat. It is "
        "then converted to UNIT.",
        choices=("g", "kg", "Mg"),
        advanced=True,
    )
    cut_area: float | None = declare(
        Kind.NUMBER,
        "Area of a cut",
        "In m², if MEASURED holds the mass of each whole cut. By default it is the polygon's. With "
        "no CUT_UNIT, the masses are grams.",
        bounds=(0.001, 1e7),
        advanced=True,
    )
    cloud_field: str | None = declare(
        Kind.FIELD,
        "Cloud of each row",
        "To train on several dates, give their folder as INPUT, and here the column that names "
        "each row's scan.",
        advanced=True,
    )
    group_field: str | None = declare(
        Kind.FIELD,
        "Group",
        "Plots that share a value of this field, such as a site, are held out together in the "
        "cross-validation. By default, all the dates of one plot are.",
        advanced=True,
    )
    factors: tuple[str, ...] | None = declare(
        Kind.FIELDS,
        "Design factors",
        "Fields such as stage and variety. The report shows whether the scan predicts better than "
        "the means of their levels do.",
        advanced=True,
    )
    predictor: str = declare(
        Kind.CHOICE,
        "Predictor",
        "auto blends all the models, bionet uses BioNet alone, and classical blends all but "
        "BioNet.",
        choices=("auto", "bionet", "classical"),
        default="auto",
        advanced=True,
    )
    start: str = declare(
        Kind.CHOICE,
        "BioNet starts from",
        "With auto or bundled, the last layer of a bundled network is fitted. With scratch, a new "
        "network is trained, which takes minutes.",
        choices=("auto", "bundled", "scratch"),
        default="auto",
        advanced=True,
    )
    folds: int = declare(
        Kind.INTEGER,
        "Folds",
        "How many parts the plots are divided into for the cross-validation.",
        default=5,
        bounds=(3, 20),
        advanced=True,
    )
    seed: int = seed_option()
    device: str = device_option()
    output: Path | None = declare(
        Kind.NEW_MODEL, "Model", "A .safetensors file to give to `biomass`.", required=True
    )
    report: Path | None = declare(
        Kind.NEW_REPORT,
        "Report",
        "The cross-validated errors. By default it is written beside the model, as "
        "NAME.report.html.",
        lies_beside=True,
    )

    def completed(self) -> Algorithm:
        super().completed()
        if self.cut_unit and not self.cut_area and (self.buffer or self.buffer_ends):
            raise PhytomassError(
                "With BUFFER, it is not clear what area each mass was cut from. Set CUT_AREA."
            )
        beside = self.output and self.output.with_suffix(".report.html")
        return replace(self, report=self.report or beside)

    def run(self, run: Run) -> Results:
        import numpy as np

        from ..canopy.calibration.training import Design, Method, calibrate, training_measurer
        from ..canopy.units import GRAMS, AreaUnit
        from ..lidar.plots import read_plots
        from ..trials.cuts import CutFields, find_cuts
        from .framework.inputs import named_cloud
        from .framework.plot_inputs import plot_set, trait_settings

        unit = AreaUnit.parse(self.unit) if self.cut_unit or self.cut_area else None
        polygons = read_plots(self.plots, self.radius) if self.plots else None
        plots_of = cache(lambda name: plot_set(self, run, named_cloud(self.input, name), polygons))
        columns = self.measured, self.id_field, self.cloud_field, self.group_field, self.factors
        cuts = find_cuts(self.table, polygons, CutFields(*columns), lambda n: plots_of(n).layer)
        measurer, share = training_measurer(trait_settings(self)), 0.2 / max(len(cuts.scans), 1)
        scans = [
            plots_of(name).take(rows).measure(measurer, run.part(done * share, (done + 1) * share))
            for done, (name, rows) in enumerate(cuts.scans.items())
        ]
        plots = [plot for scan in scans for plot in scan.plots]
        unusable = [name for name, plot in zip(cuts.ids, plots) if not plot.is_ok]
        warn_unmatched(unusable, "measured plots cannot be used")
        method = Method(self.unit, self.predictor, self.start, self.folds, self.seed, self.device)
        masses, design = cuts.masses, Design(cuts.ids, cuts.groups, cuts.factors)
        if unit:
            areas = self.cut_area or np.array([plot.outline.area or np.nan for plot in plots])
            masses = masses * GRAMS[self.cut_unit or "g"] / areas / unit.grams_on_a_square_metre
        fit = calibrate(plots, masses, method, design, run.part(0.2, 0.95))
        model = fit.model_file((abs(self.buffer), self.buffer_ends), run.provenance)
        if self.report:
            from ..reports.biomass import biomass_report

            places = np.concatenate([scan.centres() for scan in scans])
            report = biomass_report(fit, cuts, places, self.measured, self.group_field)
            report.save(self.report, model.checksum)
        if self.output:
            model.save(self.output)
        return fit.figures() | ({} if self.output else {"output": model})
