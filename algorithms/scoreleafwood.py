from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .framework.base import Results, Run
from .framework.options import LEAF_WOOD, ReadsLabels
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..models.files import ModelFile

MOST_PICTURES = 30


@dataclass(frozen=True)
class ScoreLeafWood(ReadsLabels):
    """Scores a model on labelled trees: the confusion matrix, precision, recall, IoU and accuracy.

    Each tree is scored as a whole, and again for its crown alone, because trunks are easy. Use
    trees that the model was not trained on, or the score will be too high.
    """

    title = "Score a leaf-wood model"
    group = LEAF_WOOD
    figures = {
        "miou": "mIoU of all points together",
        "mean_miou": "Mean of the trees' mIoU",
        "crown_miou": "mIoU of the crowns' points",
        "accuracy": "Accuracy",
    }

    model: Path | ModelFile | None = declare(
        Kind.MODEL,
        "Model",
        "A Phytomass model or an Open3D-ML checkpoint. By default the bundled model is scored.",
    )
    predicted_field: str | None = declare(
        Kind.DIMENSION,
        "Predicted dimension",
        "Score the labels in this dimension, such as another tool's, and run no model.",
        advanced=True,
    )
    output: Path | None = declare(
        Kind.NEW_TABLE,
        "Scores",
        "A row for each whole tree and each crown, and then rows for all the trees together.",
        required=True,
    )
    report: Path | None = declare(
        Kind.NEW_REPORT, "Report", "The tables, and a picture of each tree's errors."
    )

    def run(self, run: Run) -> Results:
        from ..lidar.io.vectors import new_layer
        from ..trees.classifier import Classifier, loading
        from ..trees.labels import Coding, paired, read_predictions, read_trees
        from ..trees.scoring import headline, predicted_labels, score_columns, score_tree, together
        from .framework.inputs import separate_clouds
        from .framework.outputs import deliver

        coding = Coding(self.label_field, self.leaf_labels or (), self.wood_labels or ())
        sources, field, trees = paired(separate_clouds(self, run)), self.predicted_field, []
        with nullcontext() if field else loading(self.model, self.device) as model:
            for done, tree in enumerate(read_trees(sources, coding)):
                if model:
                    predicted = predicted_labels(Classifier(model, self.device), tree)
                else:
                    predicted = read_predictions(tree.cloud, str(field), coding)
                draw = bool(self.report) and done < MOST_PICTURES
                trees.append(score_tree(tree, predicted, draw=draw))
                run.progress((done + 1) / len(sources))
        total, checksum = together(trees), model.result().checksum if model else ""
        if self.report:
            from ..reports.leaf_wood import score_report

            score_report(trees, total).save(self.report, checksum)
        columns = score_columns([*trees, total])
        table = new_layer("scores", [None] * len(columns["tree"]), None, columns)
        provenance = run.provenance | {"phytomass_model": checksum}
        return deliver(table, self.output, provenance, geometry=False) | headline(trees)
