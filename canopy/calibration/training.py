"""Calibrate a biomass model on plots that were cut and weighed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...compute.array_types import Array, Integers
from ...compute.progress import Progress, no_progress
from ...messages import PhytomassError, log
from ...models.files import ModelFile
from ..bionet_readings import TALLEST_CROP, bionet_running
from ..measuring import MeasuredPlot, Measurer, are_surfaces, require_plots, value_table
from ..predictors import predictors_for
from ..traits import Settings
from .fitting import MEMBERS, Fitted, Pretrained, Scratch, fit_models
from .predictor import Predictor, interval_spread
from .validation import assign_folds, errors, factor_means

FEWEST_CUTS = 10
CUTS_FOR_SCRATCH = 100  # with fewer, a crop network from scratch is not worth its minutes
SAVED = "Saved predictor"
_RANGED = ("h_p95", "h_canopy", "density")


@dataclass(frozen=True)
class Method:
    unit: str = "g/m2"
    predictor: str = "auto"  # the blend of everything; or "bionet" alone, or "classical" without it
    start: str = "auto"  # BioNet's first weights: "bundled" or "scratch"
    folds: int = 5
    seed: int = 0
    device: str = "cpu"


@dataclass(frozen=True)
class Calibration:
    used: Integers  # the places of the usable plots among those given; the arrays below follow it
    masses: Array
    folds: Integers
    predictor: Predictor
    fitted: Fitted
    scores: dict[str, dict[str, float]]  # the cross-validated errors of each model
    is_surface: bool

    def figures(self) -> dict[str, float]:
        saved, bionet = self.scores[SAVED], self.scores.get("BioNet")
        return {
            "plots_used": len(self.used),
            "rmse": saved["rmse"],
            "mae": saved["mae"],
            "height_rmse": self.scores[MEMBERS[0]]["rmse"],
        } | ({"bionet_rmse": bionet["rmse"]} if bionet else {})

    def model_file(self, provenance: dict[str, str]) -> ModelFile:
        network = self.fitted.network_file()
        about = {
            "predictor": self.predictor.as_json(),
            "scan": "surface" if self.is_surface else "lidar",
            "scores": self.scores,
            "plots": len(self.used),
            "provenance": provenance,
        }
        return replace(network, about=network.about | about)


def training_measurer(settings: Settings) -> Measurer:
    return Measurer(settings, adds_predictors=True, keeps_canopies=True)


def calibrate(
    plots: Sequence[MeasuredPlot],
    masses: Array,
    method: Method,
    groups: Sequence[Any] | None = None,
    factors: Mapping[str, Sequence[str]] | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """`plots` come from a `training_measurer`. Those that share a value of `groups` share a fold.

    `factors` are the design's columns. The models are compared with the means of their levels.
    """
    require_plots(plots, FEWEST_CUTS, "training")
    used = np.flatnonzero([plot.is_ok for plot in plots])
    plots, masses = _at_one_scale([plots[row] for row in used.tolist()]), masses[used]
    if not np.ptp(masses):
        raise PhytomassError("Every plot has the same mass, so there is nothing to learn.")
    numbers = np.unique(used if groups is None else np.array(groups)[used], return_inverse=True)[1]
    if numbers.max() < 2:
        raise PhytomassError(
            f"The plots fall in {numbers.max() + 1} groups; cross-validation needs three or more."
        )
    folds, is_surface = assign_folds(numbers, method.folds, method.seed), are_surfaces(plots)
    names = predictors_for(is_surface)
    with bionet_running(None if method.predictor == "classical" else method.device):
        table, networks = value_table(plots, names), _networks(plots, method)
        alone = method.predictor == "bionet"
        fitted = fit_models(table, names, masses, numbers, folds, networks, alone, progress)
    least = 0.1 * float(masses.mean())
    spread = interval_spread(fitted.validation.blend, masses, least)
    ranges = {
        name: [float(column.min()), float(column.max())]
        for name, column in zip(_RANGED, value_table(plots, _RANGED).T, strict=True)
    }
    predictor = Predictor(method.unit, fitted.members, spread, least, ranges, plots[0].is_forest)
    predictions = {"No LiDAR: the mean": factor_means(np.zeros(len(used), int), masses, folds)}
    if factors:
        design = np.array(list(factors.values())).T[used]
        levels = np.unique(design, return_inverse=True, axis=0)[1].ravel()
        label = f"No LiDAR: the mean by {', '.join(factors)}"
        predictions[label] = factor_means(levels, masses, folds)
    predictions |= dict(zip(fitted.names, fitted.validation.members.T, strict=False))
    predictions[SAVED] = fitted.validation.blend
    scores = {name: errors(predicted, masses) for name, predicted in predictions.items()}
    for name, score in scores.items():
        figures = score["rmse"], score["mae"], method.unit
        log.info("%s: cross-validated RMSE %.4g, MAE %.4g %s.", name, *figures)
    return Calibration(used, masses, folds, predictor, fitted, scores, is_surface)


def _at_one_scale(plots: list[MeasuredPlot]) -> list[MeasuredPlot]:
    """A model measures all its plots alike: as crop or as forest, whichever most of them are."""
    is_forest = bool(np.mean([plot.is_forest for plot in plots]) > 0.5)
    return [plot if plot.is_forest == is_forest else plot.at_scale(is_forest) for plot in plots]


def _networks(plots: Sequence[MeasuredPlot], method: Method) -> list[Pretrained | Scratch]:
    if method.predictor == "classical":
        return []
    clouds = [plot.canopy.plot for plot in plots if plot.canopy]
    heights = value_table(plots, ["h_p95"])
    is_crop = heights.max() < TALLEST_CROP
    if method.start == "bundled" and not is_crop:
        raise PhytomassError(
            f"The bundled BioNet is for crops, and this canopy reaches {heights.max():.1f} m. Set "
            "START to scratch."
        )
    networks: list[Pretrained | Scratch] = []
    if method.start != "scratch" and is_crop:
        networks.append(Pretrained(clouds, method.device))
    if not networks or (method.start == "auto" and len(plots) >= CUTS_FOR_SCRATCH):
        networks.append(Scratch(clouds, float(np.median(heights)), method.device, method.seed))
    return networks
