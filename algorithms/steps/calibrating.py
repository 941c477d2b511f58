"""The work of `trainbiomass`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ... import PhytomassError
from ...lidar.common import Array, Progress, log
from ...lidar.field_books import warn_unmatched
from ...lidar.predictors import further_predictors, predictors_for
from ...lidar.traits import Canopy, Settings, measure
from ...models.calibration.linear import Groups
from ...models.calibration.predictor import Predictor, interval_spread
from ...models.calibration.validation import assign_folds, errors, factor_means
from ..base import Results, Run
from ..trainbiomass import TrainBiomass
from .biomass_report import biomass_report
from .cuts import find_cuts
from .describing import TALLEST_CROP, torch_threads
from .fitting import MEMBERS, Fitted, Pretrained, Scratch, fit_models
from .measuring import Row, are_surfaces, require_plots, value_table

FEWEST_CUTS = 10
CUTS_FOR_SCRATCH = 100  # with fewer, a crop network from scratch is not worth its minutes
_RANGED = ("h_p95", "h_canopy", "density")


def keep_canopies(canopies: list[Canopy], rows: list[Row]) -> None:
    for canopy, row in zip(canopies, rows, strict=True):
        row.extra = canopy


def train_biomass(job: TrainBiomass, run: Run) -> Results:
    cuts = find_cuts(job, run)
    settings, count = Settings(min_coverage=job.min_coverage, trees=job.trees), len(cuts.sets)
    every = [
        row
        for done, plots in enumerate(cuts.sets)
        for row in plots.measure(
            settings, keep_canopies, run.part(0.2 * done / count, 0.2 * (done + 1) / count)
        )
    ]
    warn_unmatched(
        [name for name, row in zip(cuts.ids, every, strict=True) if not row.is_ok],
        "measured plots cannot be used",
    )
    require_plots(every, FEWEST_CUTS, "training")
    used = np.flatnonzero([row.is_ok for row in every])
    rows, masses = [every[index] for index in used], cuts.masses[used]
    if not np.ptp(masses):
        raise PhytomassError(
            f"Every plot has the same {job.measured}, so there is nothing to learn."
        )
    groups = np.unique(np.array(cuts.groups)[used], return_inverse=True)[1]
    if groups.max() < 2:
        raise PhytomassError(
            f"The plots fall in {groups.max() + 1} groups; cross-validation needs three or more."
        )
    trees, is_surface = bool(np.mean([row.trees for row in rows]) > 0.5), are_surfaces(rows)
    for row in rows:
        if row.trees != trees:  # a model measures all its plots alike
            row.trees = trees
            row.values |= measure(row.extra, settings.scale(trees))
        row.values |= further_predictors(row.extra, settings.scale(trees), row.values)
    with torch_threads(None if job.predictor == "classical" else job.device):
        calibration = calibrate(job, rows, masses, groups, run.part(0.2, 0.95).progress)
    fitted, folds = calibration.fitted, calibration.folds
    scores = _scores(
        job, calibration, masses, np.array(cuts.factors)[used] if cuts.factors else None
    )
    model = fitted.network_file()
    about = {
        "predictor": calibration.predictor.as_json(),
        "scan": "surface" if is_surface else "lidar",
        "scores": scores,
        "plots": len(rows),
        "provenance": run.provenance,
    }
    model = replace(model, about=model.about | about)
    model.save(job.output)
    origins = np.array(
        [(frame.origin * frame.units)[:2] for plots in cuts.sets for frame in plots.frames]
    )
    places = origins[used] + [row.to_local(row.outline.centroid).coords[0] for row in rows]
    if job.report:
        ids = [cuts.ids[index] for index in used]
        biomass_report(job, ids, masses, folds, places, scores, fitted).save(
            job.report, model.checksum
        )
    saved = scores["Saved predictor"]
    results = {
        "plots_used": len(rows),
        "rmse": saved["rmse"],
        "mae": saved["mae"],
        "height_rmse": scores[MEMBERS[0]]["rmse"],
    }
    return results | ({"bionet_rmse": scores["BioNet"]["rmse"]} if "BioNet" in scores else {})


@dataclass(frozen=True)
class Calibration:
    predictor: Predictor
    fitted: Fitted
    folds: NDArray[np.int64]


def calibrate(
    job: TrainBiomass, rows: list[Row], masses: Array, groups: Groups, progress: Progress
) -> Calibration:
    """`rows` have their predictors, and their canopies as `extra`."""
    folds = assign_folds(groups, job.folds, job.seed)
    names = predictors_for(are_surfaces(rows))
    predictors, candidates = value_table(rows, names), _candidates(job, rows)
    fitted = fit_models(
        predictors, names, masses, groups, folds, candidates, job.predictor == "bionet", progress
    )
    least = 0.1 * float(masses.mean())
    spread = interval_spread(fitted.validation.blend, masses, least)
    ranges = {
        name: [float(column.min()), float(column.max())]
        for name, column in zip(_RANGED, value_table(rows, _RANGED).T, strict=True)
    }
    predictor = Predictor(job.unit, fitted.members, spread, least, ranges, rows[0].trees)
    return Calibration(predictor, fitted, folds)


def _scores(
    job: TrainBiomass, calibration: Calibration, masses: Array, factors: NDArray[np.str_] | None
) -> dict[str, dict[str, float]]:
    validation, folds = calibration.fitted.validation, calibration.folds
    predictions = {"No LiDAR: the mean": factor_means(np.zeros(len(masses), int), masses, folds)}
    if factors is not None:
        levels = np.unique(factors, return_inverse=True)[1]
        predictions[f"No LiDAR: the mean by {', '.join(job.factors or ())}"] = factor_means(
            levels, masses, folds
        )
    predictions |= dict(zip(calibration.fitted.names, validation.members.T, strict=False))
    predictions["Saved predictor"] = validation.blend
    scores = {name: errors(predicted, masses) for name, predicted in predictions.items()}
    for name, score in scores.items():
        log.info(
            "%s: cross-validated RMSE %.4g, MAE %.4g %s.",
            name,
            score["rmse"],
            score["mae"],
            job.unit,
        )
    return scores


def _candidates(job: TrainBiomass, rows: list[Row]) -> list[Pretrained | Scratch]:
    if job.predictor == "classical":
        return []
    plots, heights = [row.extra.plot for row in rows], value_table(rows, ["h_p95"])
    is_crop = heights.max() < TALLEST_CROP
    if job.start == "bundled" and not is_crop:
        raise PhytomassError(
            f"The bundled BioNet is for crops, and this canopy reaches {heights.max():.1f} m. Set "
            "START to scratch."
        )
    candidates: list[Pretrained | Scratch] = []
    if job.start != "scratch" and is_crop:
        candidates.append(Pretrained(plots, job.device))
    if not candidates or (job.start == "auto" and len(rows) >= CUTS_FOR_SCRATCH):
        candidates.append(Scratch(plots, float(np.median(heights)), job.device, job.seed))
    return candidates
