"""The cross-validation report of `trainbiomass`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...lidar.common import Array
from ...models.bionet.windows import Windows
from ..trainbiomass import TrainBiomass
from .fitting import Fitted
from .report import ACCENT, LEAF, MUTED, Report, new_figure


def biomass_report(
    job: TrainBiomass,
    ids: list[str],
    masses: Array,
    folds: Any,
    places: Array,
    scores: dict[str, dict[str, float]],
    fitted: Fitted,
) -> Report:
    unit, predicted, saved = job.unit, fitted.validation.blend, scores["Saved predictor"]
    baseline = min(score["mae"] for name, score in scores.items() if name.startswith("No LiDAR"))
    report = Report(f"Biomass model for {job.measured}")
    report.paragraph(
        f"On plots that it was not fitted to, the saved predictor is off by {saved['mae']:.3g} "
        f"{unit} on average "
        f"({saved['relative_mae']:.1f}%). With no LiDAR at all the error is {baseline:.3g} {unit}."
        + (
            ""
            if saved["mae"] < baseline
            else " The scan adds nothing here: do not rely on this model."
        )
    )
    report.heading("Every model")
    grouped = f", keeping each {job.group_field} together" if job.group_field else ""
    report.paragraph(
        f"{len(masses)} plots in {folds.max() + 1} folds{grouped}. Each choice of predictor, "
        "penalty and share "
        "was made inside the folds. The errors include those of the cuts themselves."
    )
    shares = dict(zip(fitted.names, fitted.validation.weights, strict=False))
    notes = dict(zip(fitted.names, fitted.chosen, strict=False))
    if fitted.bionet:
        notes["BioNet"] = "fine-tuned" if fitted.bionet.pretrained else "from scratch"
    report.table(
        [
            "Model",
            f"MAE ({unit})",
            "Relative MAE (%)",
            f"RMSE ({unit})",
            "R²",
            f"Bias ({unit})",
            "Share of the blend",
        ],
        (
            [
                name + (f" ({notes[name]})" if name in notes else ""),
                *score.values(),
                f"{shares[name]:.0%}" if name in shares else "",
            ]
            for name, score in scores.items()
        ),
    )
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
    report.table(
        ["Plot", "Fold", "Measured", "Predicted", "Residual"],
        (
            [ids[row], folds[row] + 1, masses[row], predicted[row], predicted[row] - masses[row]]
            for row in worst
        ),
    )
    return report


def _errors(masses: Array, predicted: Array, places: Array, unit: str) -> Figure:
    figure = new_figure(10, 4.4)
    scatter, plan = figure.subplots(1, 2)
    ends = [min(masses.min(), predicted.min()), max(masses.max(), predicted.max())]
    scatter.plot(ends, ends, color=MUTED, linewidth=1)
    scatter.scatter(masses, predicted, s=22, color=ACCENT)
    scatter.set(xlabel=f"Measured ({unit})", ylabel=f"Predicted out of fold ({unit})", aspect=1)
    most = np.abs(predicted - masses).max()
    dots = plan.scatter(
        *(places - places.min(axis=0)).T,
        c=predicted - masses,
        cmap="RdBu_r",
        vmin=-most,
        vmax=most,
        s=70,
        edgecolors=MUTED,
    )
    plan.set(xlabel="East (m)", ylabel="North (m)")
    plan.set_aspect(1, adjustable="datalim")
    figure.colorbar(dots, label=f"Predicted less measured ({unit})")
    return figure


def _completion(network: Any, windows: Windows) -> Figure:
    from ...models.bionet.inference import complete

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
