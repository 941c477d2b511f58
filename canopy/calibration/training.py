"""Calibrate a biomass model on plots that were cut and weighed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from ...compute.array_types import Array, Integers
from ...compute.progress import Progress, no_progress
from ...messages import PhytomassError, log
from ...models.files import ModelFile
from ..bionet_readings import TALLEST_CROP, bionet_running, reading_names
from ..cells import bare_share
from ..measuring import MeasuredPlot, Measurer, are_surfaces, require_plots, value_table
from ..predictors import predictors_for
from ..traits import Settings
from .fitting import MEMBERS, Fitted, Pretrained, Scratch, fit_models
from .novelty import fit_likeness
from .predictor import Predictor, interval_spread
from .suspects import refuse_false_zeros, slipped_cuts, suspect_cuts
from .validation import assign_folds, errors, factor_means

FEWEST_CUTS = 10
SAVED, MEAN = "Saved predictor", "No LiDAR: the mean"
_EFFECTIVE_TERMS = 4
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
class Design:
    """Each list has an entry for each plot."""

    ids: Sequence[str]
    groups: Sequence[Any] | None = None  # plots that share one share a fold
    # The models are compared with the means of these columns' levels.
    factors: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Calibration:
    used: Integers  # the places of the usable plots among those given; the arrays below follow it
    masses: Array
    folds: Integers
    predictor: Predictor
    fitted: Fitted
    scores: dict[str, dict[str, float]]  # the cross-validated errors of each model
    is_surface: bool
    left_out: list[str]  # the ids of cuts that cannot be right
    suspects: list[str]  # and of those that fit badly

    def figures(self) -> dict[str, float]:
        saved, bionet = self.scores[SAVED], self.scores.get("BioNet")
        return {
            "plots_used": len(self.used),
            "rmse": saved["rmse"],
            "mae": saved["mae"],
            "height_rmse": self.scores[MEMBERS[0]]["rmse"],
        } | ({"bionet_rmse": bionet["rmse"]} if bionet else {})

    def model_file(
        self, borders: tuple[float, float | None], provenance: dict[str, str]
    ) -> ModelFile:
        network = self.fitted.network_file()
        about = {
            "predictor": self.predictor.as_json(),
            "scan": "surface" if self.is_surface else "lidar",
            "borders": borders,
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
    design: Design | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """`plots` come from a `training_measurer`."""
    design = design or Design([str(row + 1) for row in range(len(plots))])
    require_plots(plots, FEWEST_CUTS, "training")
    used = np.flatnonzero([plot.is_ok for plot in plots])
    plots, masses = _at_one_scale([plots[row] for row in used.tolist()]), masses[used]
    if not np.ptp(masses):
        raise PhytomassError("Every plot has the same mass, so there is nothing to learn.")
    is_surface, ids = are_surfaces(plots), [design.ids[row] for row in used.tolist()]
    names = predictors_for(is_surface)
    refuse_false_zeros(masses, value_table(plots, ["h_canopy"])[:, 0], ids)
    is_kept = ~slipped_cuts(value_table(plots, names), masses, ids)
    left_out, ids = list(compress(ids, ~is_kept)), list(compress(ids, is_kept))
    used, plots, masses = used[is_kept], list(compress(plots, is_kept)), masses[is_kept]
    groups = used if design.groups is None else np.array(design.groups)[used]
    numbers = np.unique(groups, return_inverse=True)[1]
    if numbers.max() < 2:
        raise PhytomassError(
            f"The plots fall in {numbers.max() + 1} groups; cross-validation needs three or more."
        )
    folds = assign_folds(numbers, method.folds, method.seed)
    with bionet_running(None if method.predictor == "classical" else method.device):
        table, bionet = value_table(plots, names), _bionet(plots, method)
        alone = method.predictor == "bionet"
        fitted = fit_models(table, names, masses, numbers, folds, bionet, alone, progress)
    scores = _scores(
        fitted, masses, folds, {n: np.array(v)[used] for n, v in design.factors.items()}
    )
    for name, score in scores.items():
        figures = score["rmse"], score["mae"], method.unit
        log.info("%s: cross-validated RMSE %.4g, MAE %.4g %s.", name, *figures)
    _refuse_useless(scores, len(masses), method.unit)
    predictor = _predictor(plots, masses, names, fitted, numbers, folds, method.unit)
    suspects = suspect_cuts(masses, fitted.validation.blend, ids)
    return Calibration(
        used, masses, folds, predictor, fitted, scores, is_surface, left_out, suspects
    )


def _scores(
    fitted: Fitted, masses: Array, folds: Integers, factors: Mapping[str, Array]
) -> dict[str, dict[str, float]]:
    predictions = {MEAN: factor_means(np.zeros(len(masses), int), masses, folds)}
    if factors:
        levels = np.unique(np.array(list(factors.values())).T, return_inverse=True, axis=0)[
            1
        ].ravel()
        predictions[f"{MEAN} by {', '.join(factors)}"] = factor_means(levels, masses, folds)
    predictions |= dict(zip(fitted.names, fitted.validation.members.T, strict=False))
    predictions[SAVED] = fitted.validation.blend
    return {name: errors(predicted, masses) for name, predicted in predictions.items()}


def _refuse_useless(scores: dict[str, dict[str, float]], count: int, unit: str) -> None:
    """A blend may beat the mean by luck, so either it or a plain line must win by a little more."""
    own, mean = scores[SAVED]["rmse"], scores[MEAN]["rmse"]
    best = min(scores[name]["rmse"] for name in (SAVED, *MEMBERS[:2]) if name in scores)
    if own >= mean or best > mean * np.exp(-2 / count):
        raise PhytomassError(
            f"No model is saved: the scan predicts these masses no better than their mean does "
            f"(RMSE {own:.4g} against {mean:.4g} {unit}). Check that each mass is joined to its own "
            "plot and date, and cut plots that differ more."
        )


def _predictor(
    plots: Sequence[MeasuredPlot],
    masses: Array,
    names: tuple[str, ...],
    fitted: Fitted,
    groups: Integers,
    folds: Integers,
    unit: str,
) -> Predictor:
    is_read = fitted.bionet is not None and fitted.validation.weights[-1] > 0
    readings = fitted.readings[:, : None if is_read else 0]
    values = np.c_[value_table(plots, names), readings]
    likeness, novelties = fit_likeness(values, [*names, *reading_names(readings.shape[1])], folds)
    least, predicted = 0.1 * float(masses.mean()), fitted.validation.blend
    ranges = {
        name: [float(column.min()), float(column.max())]
        for name, column in zip(_RANGED, value_table(plots, _RANGED).T, strict=True)
    }
    areas, heights, height_errors = value_table(plots, ["area", "h_canopy", "h_error"]).T
    is_low, cutoff = (
        heights <= np.percentile(heights, 25),
        Settings().scale(plots[0].is_forest).cutoff,
    )
    return Predictor(
        unit,
        fitted.members,
        interval_spread(predicted, masses, least, novelties),
        least,
        ranges,
        plots[0].is_forest,
        likeness,
        area=float(np.median(areas)),
        most_area=float(areas.max()),
        most_bare=float(
            np.percentile([bare_share(p.canopy.plot, cutoff) for p in plots if p.canopy] or 0, 75)
        ),
        mass_by_height=float(masses.sum() / max(heights.sum(), 1e-6)),
        low_mass_by_height=float(masses[is_low].sum() / max(heights[is_low].sum(), 1e-6)),
        height_error=float(np.percentile(np.nan_to_num(height_errors), 75)),
        # As if the model had fitted a few numbers to these groups.
        shared_error=min(float(np.sqrt(_EFFECTIVE_TERMS / (groups.max() + 1))), 1.0),
    )


def _at_one_scale(plots: list[MeasuredPlot]) -> list[MeasuredPlot]:
    """A model measures all its plots alike: as crop or as forest, whichever most of them are."""
    is_forest = bool(np.mean([plot.is_forest for plot in plots]) > 0.5)
    return [plot if plot.is_forest == is_forest else plot.at_scale(is_forest) for plot in plots]


def _bionet(plots: Sequence[MeasuredPlot], method: Method) -> Pretrained | Scratch | None:
    if method.predictor == "classical":
        return None
    clouds = [plot.canopy.plot for plot in plots if plot.canopy]
    heights = value_table(plots, ["h_p95"])
    height, is_crop = float(np.median(heights)), heights.max() < TALLEST_CROP
    if method.start == "scratch":
        return Scratch(clouds, height, method.device, method.seed)
    return Pretrained(clouds, None if is_crop else height, method.device)
