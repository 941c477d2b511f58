"""The cross-validation report of `trainbiomass`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..canopy.calibration.training import MEAN, SAVED, Calibration
from ..canopy.calibration.validation import errors, factor_means
from ..compute.array_types import Array
from ..models.bionet.windows import Windows
from ..trials.cuts import Cuts
from .page import ACCENT, LEAF, MUTED, Report, new_figure


def biomass_report(
    calibration: Calibration,
    cuts: Cuts,
    places: Array,
    mass_field: str,
    group_field: str | None,
) -> Report:
    """`cuts` and `places`, in metres, are those of all the plots that were offered for calibration."""
    masses, folds, scores = calibration.masses, calibration.folds, calibration.scores
    fitted, unit = calibration.fitted, calibration.predictor.unit
    ids, places = [cuts.ids[row] for row in calibration.used], places[calibration.used]
    predicted = fitted.validation.blend
    report, dates = Report(f"Biomass model for {mass_field}"), _by_date(calibration, cuts)
    report.paragraph(_verdict(calibration, dates))
    if calibration.left_out:
        report.paragraph(
            "These cuts were left out, since each is several times from what its scan implies. "
            f"Check their decimal points: {', '.join(calibration.left_out)}."
        )
    if calibration.suspects:
        report.paragraph(
            f"These cuts fit badly, and are worth checking: {', '.join(calibration.suspects)}."
        )
    if dates:
        report.heading("Each date by itself")
        report.paragraph(
            "Scores over all dates flatter a model, since any scan tells a young crop from an old one."
        )
        report.table(
            ["Scan", "Plots", f"MAE ({unit})", f"MAE of the date's mean ({unit})", "R²"],
            [[name, *figures] for name, figures in dates.items()],
        )
    report.heading("Every model")
    grouped = f", keeping each {group_field} together" if group_field else ""
    report.paragraph(
        f"{len(masses)} plots in {folds.max() + 1} folds{grouped}. Each choice of predictor, "
        "penalty and share was made inside the folds. The errors include those of the cuts "
        "themselves."
    )
    shares = {n: f"{w:.0%}" for n, w in zip(fitted.names, fitted.validation.weights, strict=False)}
    notes = dict(zip(fitted.names, fitted.chosen, strict=False))
    if fitted.bionet:
        notes["BioNet"] = fitted.bionet.method
    labels = {name: f"{name} ({note})" for name, note in notes.items()}
    headings = f"MAE ({unit})", "Relative MAE (%)", f"RMSE ({unit})", "R²", f"Bias ({unit})"
    rows = [
        [labels.get(name, name), *s.values(), shares.get(name, "")] for name, s in scores.items()
    ]
    report.table(["Model", *headings, "Share of the blend"], rows)
    report.picture(
        _errors(masses, predicted, places, unit),
        "Predicted against measured, and a map of the residuals",
    )
    if fitted.bionet:
        report.heading("What BioNet sees")
        learnt = (
            "where simulated canopies hide their surfaces"
            if fitted.bionet.pretrained
            else "to restore a thinned scan"
        )
        report.paragraph(f"The heaviest plot, from the side. Completion has learnt {learnt}.")
        report.picture(
            _completion(fitted.network, fitted.bionet.windows[int(np.argmax(masses))]),
            "A scan beside its completed cloud",
        )
    report.heading("Plots, worst first")
    worst = np.argsort(-np.abs(predicted - masses))
    columns = ids, folds + 1, masses, predicted, predicted - masses
    rows = [[column[row] for column in columns] for row in worst]
    report.table(["Plot", "Fold", "Measured", "Predicted", "Residual"], rows)
    return report


def _by_date(calibration: Calibration, cuts: Cuts) -> dict[str, tuple[int, float, float, float]]:
    """For each scan of several plots: their number, the MAE, that with no LiDAR, and R²."""
    names, dates = np.unique(np.array(cuts.clouds)[calibration.used], return_inverse=True)
    masses, predicted = calibration.masses, calibration.fitted.validation.blend
    means, scores = factor_means(dates, masses, calibration.folds), {}
    for date, name in enumerate(names):
        own = dates == date
        if len(names) > 1 and own.sum() >= 4 and np.ptp(masses[own]):
            ours, theirs = errors(predicted[own], masses[own]), errors(means[own], masses[own])
            scores[str(name)] = int(own.sum()), ours["mae"], theirs["mae"], ours["r2"]
    return scores


def _verdict(calibration: Calibration, dates: dict[str, tuple[int, float, float, float]]) -> str:
    scores, unit = calibration.scores, calibration.predictor.unit
    saved = scores[SAVED]
    baseline = min(score["mae"] for name, score in scores.items() if name.startswith(MEAN))
    ratios = [saved["mae"] / max(baseline, 1e-9)]
    ratios += [ours / max(theirs, 1e-9) for _, ours, theirs, _ in dates.values()]
    if ratios[0] >= 1:
        verdict = "Do not rely on this model: the scan adds nothing to what the design tells."
    elif max(ratios) >= 1:
        verdict = "This model follows growth, but on some dates it cannot tell the plots apart."
    elif max(ratios) > 0.7:
        verdict = "This model tells heavy plots from light ones, but not those that are close."
    else:
        verdict = "This model is good enough to rank plots like these."
    return (
        f"{verdict} On plots that it was not fitted to, it is off by {saved['mae']:.3g} {unit} on "
        f"average ({saved['relative_mae']:.1f}%). With no LiDAR at all the error is {baseline:.3g} {unit}."
    )


def _errors(masses: Array, predicted: Array, places: Array, unit: str) -> Figure:
    figure = new_figure(10, 4.4)
    scatter, plan = figure.subplots(1, 2)
    ends = [min(masses.min(), predicted.min()), max(masses.max(), predicted.max())]
    scatter.plot(ends, ends, color=MUTED, linewidth=1)
    scatter.scatter(masses, predicted, s=22, color=ACCENT)
    scatter.set(xlabel=f"Measured ({unit})", ylabel=f"Predicted out of fold ({unit})", aspect=1)
    most = np.abs(predicted - masses).max()
    colours = {"c": predicted - masses, "cmap": "RdBu_r", "vmin": -most, "vmax": most}
    dots = plan.scatter(*(places - places.min(axis=0)).T, **colours, s=70, edgecolors=MUTED)
    plan.set(xlabel="East (m)", ylabel="North (m)")
    plan.set_aspect(1, adjustable="datalim")
    figure.colorbar(dots, label=f"Predicted less measured ({unit})")
    return figure


def _completion(network: Any, windows: Windows) -> Figure:
    from ..models.bionet.inference import complete

    side = network.architecture.side
    centres = (windows.boxes[:, :2] + windows.boxes[:, 2:]) / 2
    along = int(np.argmax(windows.boxes[:, 2:].max(axis=0)))
    scan, added = (
        ((points[..., along] * side + centres[:, [along]]).ravel(), (points[..., 2] * side).ravel())
        for points in complete(network, windows)
    )
    figure = new_figure(10, 3)
    before, after = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, title in ((before, "Scan, as sampled"), (after, "Completed")):
        axes.scatter(*scan, s=4, color=LEAF, linewidths=0)
        axes.set(title=title, xlabel="Along the plot (m)")
    after.scatter(*added, s=4, color=ACCENT, linewidths=0)
    before.set(ylabel="Height (m)")
    return figure
