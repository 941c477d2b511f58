"""The cross-validation report of `trainbiomass`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..canopy.calibration.training import SAVED, Calibration
from ..compute.array_types import Array
from ..models.bionet.windows import Windows
from .page import ACCENT, LEAF, MUTED, Report, new_figure


def biomass_report(
    calibration: Calibration,
    ids: list[str],
    places: Array,
    mass_field: str,
    group_field: str | None,
) -> Report:
    """`ids` and `places`, in metres, are those of all the plots that were offered for calibration."""
    masses, folds, scores = calibration.masses, calibration.folds, calibration.scores
    fitted, unit, saved = calibration.fitted, calibration.predictor.unit, scores[SAVED]
    ids, places = [ids[row] for row in calibration.used], places[calibration.used]
    predicted = fitted.validation.blend
    baseline = min(score["mae"] for name, score in scores.items() if name.startswith("No LiDAR"))
    report = Report(f"Biomass model for {mass_field}")
    warning = " The scan adds nothing here: do not rely on this model."
    report.paragraph(
        f"On plots that it was not fitted to, the saved predictor is off by {saved['mae']:.3g} "
        f"{unit} on average ({saved['relative_mae']:.1f}%). With no LiDAR at all the error is "
        f"{baseline:.3g} {unit}.{warning if saved['mae'] >= baseline else ''}"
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
    errors = f"MAE ({unit})", "Relative MAE (%)", f"RMSE ({unit})", "R²", f"Bias ({unit})"
    rows = [
        [labels.get(name, name), *s.values(), shares.get(name, "")] for name, s in scores.items()
    ]
    report.table(["Model", *errors, "Share of the blend"], rows)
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
