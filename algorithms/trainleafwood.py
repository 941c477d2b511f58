from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from .framework.base import Results, Run
from .framework.options import LEAF_WOOD, ReadsLabels, seed_option
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.sources import Source
    from ..models.files import ModelFile


@dataclass(frozen=True)
class TrainLeafWood(ReadsLabels):
    """Fine-tunes RandLA-Net on your own labelled trees, or trains it from scratch.

    Some trees are held out of training, and the report scores them before and after.
    """

    title = "Train a leaf-wood model"
    group = LEAF_WOOD
    figures = {"miou_before": "Held-out mIoU before", "miou_after": "Held-out mIoU after"}

    model: Path | ModelFile | None = declare(
        Kind.MODEL,
        "Model to start from",
        "A Phytomass model or an Open3D-ML checkpoint. If there is none, START decides.",
    )
    start: str = declare(
        Kind.CHOICE,
        "Start from",
        "bundled fine-tunes the bundled model. compact and paper start from random weights, in "
        "our small network or the paper's large one.",
        choices=("bundled", "compact", "paper"),
        default="bundled",
        advanced=True,
    )
    steps: int | None = declare(
        Kind.INTEGER,
        "Steps",
        "How long to train. By default it is 1,000 steps to fine-tune, 4,000 from scratch, and "
        "100 epochs in the paper's preset.",
        bounds=(1, 10_000_000),
    )
    validation: Source | None = declare(
        Kind.CLOUD,
        "Held-out trees",
        "Labelled trees to score the model on. By default, a share of INPUT's trees is held out "
        "for that.",
        advanced=True,
    )
    hold_out: float = declare(
        Kind.NUMBER,
        "Share held out",
        "The share of INPUT's trees that is kept out of training. With 0, all are trained on and "
        "there is no score.",
        default=0.25,
        bounds=(0, 0.9),
        advanced=True,
    )
    seed: int = seed_option()
    output: Path | None = declare(
        Kind.NEW_MODEL, "Model", "A .safetensors file to give to `leafwood`.", required=True
    )
    report: Path | None = declare(Kind.NEW_REPORT, "Report", "Training curves and held-out scores.")

    def run(self, run: Run) -> Results:
        from ..trees.labels import Coding, paired, read_trees
        from ..trees.training import Plan, hold_out, train_leaf_wood
        from .framework.inputs import separate_clouds

        coding = Coding(self.label_field, self.leaf_labels or (), self.wood_labels or ())
        trees = list(read_trees(paired(separate_clouds(self, run)), coding))
        if self.validation:
            held_out = list(read_trees(paired(separate_clouds(self, run, self.validation)), coding))
        else:
            trees, held_out = hold_out(trees, self.hold_out, self.seed)
        plan = Plan(self.model, self.start, self.steps, self.seed, self.device)
        trained = train_leaf_wood(trees, held_out, plan, run.provenance, run.part(0.05, 0.98))
        if self.output:
            trained.model.save(self.output)
        if self.report:
            from ..reports.leaf_wood import training_report

            training_report(trained).save(self.report, trained.model.checksum)
        scores = {"miou_before": trained.before, "miou_after": trained.after} if held_out else {}
        figures = {name: fmean(miou for _, miou in each) for name, each in scores.items()}
        return figures | ({} if self.output else {"output": trained.model})
