"""The reports of a leaf-wood model's scores and of its training."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from ..compute.array_types import Array
from ..trees.scoring import TreeScore, scores
from .page import ACCENT, Report, new_figure

if TYPE_CHECKING:  # it imports torch
    from ..trees.training import Trained

_OUTCOMES = (
    ("Leaf, right", "#2ca02c"),
    ("Leaf called wood", "#000000"),
    ("Wood called leaf", "#1f4fff"),
    ("Wood, right", "#d62728"),
)


def score_report(trees: Sequence[TreeScore], total: TreeScore) -> Report:
    report = Report("Leaf and wood scores")
    report.paragraph(
        "All figures are percent. The crown is what lies above the lowest twentieth of a tree's "
        "leaves."
    )
    for part, matrix in total.confusion.items():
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
    rows = []
    for tree in (*trees, total):
        whole, crown = map(scores, tree.confusion.values())
        rows.append([tree.name, whole["miou"], crown["miou"], whole["accuracy"]])
    report.table(["Tree", "mIoU", "Crown's mIoU", "Accuracy"], rows)
    for tree in trees:
        if tree.side_view is not None:
            report.picture(_error_picture(tree.name, tree.side_view), f"Errors on {tree.name}")
    return report


def _error_picture(name: str, side_view: Array) -> Figure:
    figure = new_figure(4.6, 6.5)
    axes = figure.subplots()
    for code in (0, 3, 1, 2):  # errors on top
        (label, colour), (x, z, _) = _OUTCOMES[code], side_view[side_view[:, 2] == code].T
        axes.plot(x, z, ".", markersize=1.2, markeredgewidth=0, color=colour, label=label)
    axes.set(title=name, aspect=1, ylabel="Height (m)")
    figure.legend(loc="outside lower center", ncols=2, markerscale=10, frameon=False)
    return figure


def training_report(trained: "Trained") -> Report:
    report, losses = Report("Leaf-wood training"), trained.losses
    reason = ", as the best on the held-out trees, so these are development scores"
    report.paragraph(
        f"Trained on {trained.tree_count} trees, with {len(trained.after)} held out. The weights of "
        f"step {trained.kept_step} were saved{reason if trained.is_tuned else ''}."
    )
    if trained.after:
        names, before = zip(*trained.before, strict=True)
        after = [miou for _, miou in trained.after]
        rows = [*zip(names, before, after, strict=True), ("Mean", np.mean(before), np.mean(after))]
        report.table(["Held-out tree", "mIoU before", "mIoU after"], rows)
    figure, window = new_figure(10, 3.5), max(len(losses) // 50, 1)
    left, right = figure.subplots(1, 2)
    smoothed = np.convolve(losses, np.ones(window) / window, "valid")
    left.plot(np.arange(window, len(losses) + 1), smoothed, color=ACCENT)
    left.set(xlabel="Step", ylabel="Training loss")
    right.plot(list(trained.curve), list(trained.curve.values()), "o-", color=ACCENT)
    right.set(xlabel="Step", ylabel="Held-out mIoU, from one pass", visible=bool(trained.curve))
    report.picture(figure, "Training curves")
    return report
