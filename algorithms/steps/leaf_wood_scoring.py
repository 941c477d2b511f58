"""The work of `scoreleafwood`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...lidar.common import no_progress
from ...lidar.vectors import new_layer, write_layer
from ...models.randlanet.scores import confusion_matrix, scores
from ..base import Results, Run
from ..leafwood import LeafWood
from ..scoreleafwood import ScoreLeafWood
from .inputs import dimension_of
from .labels import LabelledTree, labelled_trees, read_labels
from .leaf_wood import Classifier, load_in_background
from .report import Report, new_figure

ALL = "all trees"
PARTS = ("whole", "crown")
MOST_PICTURES = 30
_OUTCOMES = (
    ("Leaf, right", "#2ca02c"),
    ("Leaf called wood", "#000000"),
    ("Wood called leaf", "#1f4fff"),
    ("Wood, right", "#d62728"),
)


def crown_of(tree: LabelledTree) -> NDArray[np.bool_]:
    """The points above the lowest twentieth of the true leaves."""
    leaves = tree.xyz[tree.labels == 0, 2]
    return np.asarray(tree.xyz[:, 2] >= (np.percentile(leaves, 5) if len(leaves) else np.inf))


def score_leaf_wood(job: ScoreLeafWood, run: Run) -> Results:
    classifier = (
        None
        if job.predicted_field
        else Classifier(load_in_background(job.model, job.device), job.device)
    )
    checksum = classifier.model.result().checksum if classifier else None
    matrices: list[tuple[str, str, Any]] = []
    pictures: list[tuple[str, Figure]] = []
    for tree in labelled_trees(job, run):
        if classifier:
            predicted = classifier.classify(tree.cloud, no_progress).labels(LeafWood.threshold)
        else:
            predicted = read_labels(tree.cloud, dimension_of(tree.cloud, job.predicted_field or ""))
        # A leaf or wood point that was called ground is wrong, whichever it is.
        predicted = np.where(predicted <= 1, predicted, tree.labels != 1)
        for part, within in zip(
            PARTS, (np.ones(len(predicted), bool), crown_of(tree)), strict=True
        ):
            matrices.append(
                (tree.name, part, confusion_matrix(tree.labels[within], predicted[within]))
            )
        if job.report and len(pictures) < MOST_PICTURES:
            pictures.append((tree.name, _error_picture(tree, predicted)))
    mean = np.mean([scores(matrix)["miou"] or 0 for _, part, matrix in matrices if part == "whole"])
    totals = {part: sum(matrix for _, own, matrix in matrices if own == part) for part in PARTS}
    matrices += [(ALL, part, matrix) for part, matrix in totals.items()]
    names = ("leaf_as_leaf", "leaf_as_wood", "wood_as_leaf", "wood_as_wood")
    rows = [
        {
            "tree": name,
            "part": part,
            **scores(matrix),
            **dict(zip(names, matrix.ravel(), strict=True)),
        }
        for name, part, matrix in matrices
    ]
    columns = {key: [np.nan if row[key] is None else row[key] for row in rows] for key in rows[0]}
    write_layer(
        new_layer("scores", [None] * len(rows), None, columns),
        job.output,
        run.provenance | {"phytomass_model": checksum or ""},
    )
    if job.report:
        _report(rows, totals, pictures).save(job.report, checksum)
    whole, crown = rows[-2:]
    return {
        "miou": whole["miou"],
        "mean_miou": float(mean),
        "crown_miou": crown["miou"],
        "accuracy": whole["accuracy"],
    }


def _report(
    rows: list[dict[str, Any]], totals: dict[str, Any], pictures: list[tuple[str, Figure]]
) -> Report:
    report = Report("Leaf and wood scores")
    report.paragraph(
        "All figures are percent. The crown is what lies above the lowest twentieth of a tree's "
        "leaves."
    )
    for part, matrix in totals.items():
        report.heading(f"All points together: {'whole trees' if part == 'whole' else 'crowns'}")
        shares, score = 100 * matrix / max(matrix.sum(), 1), scores(matrix)
        report.table(
            ["", "Predicted wood", "Predicted leaf"],
            [["True wood", *shares[1, ::-1]], ["True leaf", *shares[0, ::-1]]],
        )
        by_class = [
            [name, score[f"wood_{name.lower()}"], score[f"leaf_{name.lower()}"]]
            for name in ("Precision", "Recall", "IoU")
        ]
        report.table(
            ["", "Wood", "Leaf"],
            [*by_class, ["mIoU", score["miou"], ""], ["Accuracy", score["accuracy"], ""]],
        )
    report.heading("Each tree")
    report.table(
        ["Tree", "mIoU", "Crown's mIoU", "Accuracy"],
        (
            [whole["tree"], whole["miou"], crown["miou"], whole["accuracy"]]
            for whole, crown in zip(rows[::2], rows[1::2], strict=True)
        ),
    )
    for name, figure in pictures:
        report.picture(figure, f"Errors on {name}")
    return report


def _error_picture(tree: LabelledTree, predicted: NDArray[Any]) -> Figure:
    figure = new_figure(4.6, 6.5)
    axes, every = figure.subplots(), slice(None, None, len(predicted) // 150_000 + 1)
    xyz, outcome = tree.xyz[every], 2 * tree.labels[every].astype(int) + predicted[every]
    for code in (0, 3, 1, 2):  # errors on top
        label, colour = _OUTCOMES[code]
        axes.plot(
            *xyz[outcome == code][:, ::2].T,
            ".",
            markersize=1.2,
            markeredgewidth=0,
            color=colour,
            label=label,
        )
    axes.set(title=tree.name, aspect=1, ylabel="Height (m)")
    figure.legend(loc="outside lower center", ncols=2, markerscale=10, frameon=False)
    return figure
