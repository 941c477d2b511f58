from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import LEAF_WOOD, ReadsLabels
from .parameters import Kind, declare


@dataclass(frozen=True)
class ScoreLeafWood(ReadsLabels):
    """Scores a model on labelled trees: the confusion matrix, precision, recall, IoU and accuracy.

    Each tree is scored whole and, since trunks are easy, for its crown alone. A score on a tree
    that the model was trained on flatters it.
    """

    title = "Score a leaf-wood model"
    group = LEAF_WOOD
    figures = {
        "miou": "mIoU of all points together",
        "mean_miou": "Mean of the trees' mIoU",
        "crown_miou": "mIoU of the crowns' points",
        "accuracy": "Accuracy",
    }

    model: Path | None = declare(
        Kind.FILE,
        "Model",
        "A Phytomass model or an Open3D-ML checkpoint. Without it, the bundled one.",
    )
    predicted_field: str | None = declare(
        Kind.TEXT,
        "Predicted dimension",
        "Score the labels in this dimension, such as another tool's, and run no model.",
        advanced=True,
    )
    output: Path = declare(
        Kind.NEW_TABLE, "Scores", "A row for each tree and part, then all together.", required=True
    )
    report: Path | None = declare(
        Kind.NEW_REPORT, "Report", "The tables, and a picture of each tree's errors."
    )

    def run(self, run: Run) -> Results:
        from .steps.leaf_wood_scoring import score_leaf_wood

        return score_leaf_wood(self, run)
