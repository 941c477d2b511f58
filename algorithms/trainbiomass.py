from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from .base import Algorithm, Results, Run
from .options import BIOMASS, MeasuresPlots, device_option, seed_option
from .parameters import Kind, declare


@dataclass(frozen=True)
class TrainBiomass(MeasuresPlots):
    """Fits a biomass model to the plots that were cut and weighed, and reports how far to trust it.

    For crops it fine-tunes the bundled BioNet; for trees it trains BioNet from scratch. It also
    fits lines on height, 3DVI and 3DPI and ridge regressions on all traits, and saves the blend
    that cross-validation supports. It needs ten measured plots; thirty or more are better.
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

    table: Path | None = declare(
        Kind.TABLE, "Field book", "CSV, XLSX or a layer that holds the masses, if the plots do not."
    )
    measured: str = declare(
        Kind.FIELD,
        "Measured biomass",
        "A field of TABLE or PLOTS, as mass for each unit of area. Empty means not cut.",
        required=True,
    )
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The field that joins TABLE to PLOTS or to the files' names. Without it: `plot`, `plot_id` "
        "or `id`.",
    )
    unit: str = declare(
        Kind.TEXT, "Unit of the masses", "Predictions come in the same unit.", default="g/m2"
    )
    cloud_field: str | None = declare(
        Kind.FIELD,
        "Cloud of each row",
        "To train across dates: it names each row's cloud, relative to INPUT.",
        advanced=True,
    )
    group_field: str | None = declare(
        Kind.FIELD,
        "Group",
        "Rows that share a value, such as a site, stay in one fold. Without it, a plot's dates do.",
        advanced=True,
    )
    factors: tuple[str, ...] | None = declare(
        Kind.FIELDS,
        "Design factors",
        "Such as stage and variety. The report compares the models with their means.",
        advanced=True,
    )
    predictor: str = declare(
        Kind.CHOICE,
        "Predictor",
        "The validated blend of everything, BioNet alone, or the blend without it.",
        choices=("auto", "bionet", "classical"),
        default="auto",
        advanced=True,
    )
    start: str = declare(
        Kind.CHOICE,
        "BioNet starts from",
        "With auto: scratch for trees, the bundled weights for crops, and the better of the two "
        "from 100 cuts.",
        choices=("auto", "bundled", "scratch"),
        default="auto",
        advanced=True,
    )
    folds: int = declare(
        Kind.INTEGER, "Folds", "Of the cross-validation.", default=5, bounds=(3, 20), advanced=True
    )
    seed: int = seed_option()
    device: str = device_option()
    output: Path = declare(
        Kind.NEW_MODEL, "Model", "A .safetensors file, for `biomass`.", required=True
    )
    report: Path | None = declare(
        Kind.NEW_REPORT, "Report", "Without it, beside the model as NAME.report.html."
    )

    def completed(self) -> Algorithm:
        super().completed()
        return replace(self, report=self.report or self.output.with_suffix(".report.html"))

    def run(self, run: Run) -> Results:
        from .steps.calibrating import train_biomass

        return train_biomass(self, run)
