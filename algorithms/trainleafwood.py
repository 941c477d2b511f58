from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import LEAF_WOOD, ReadsLabels, seed_option
from .parameters import Kind, declare


@dataclass(frozen=True)
class TrainLeafWood(ReadsLabels):
    """Fine-tunes RandLA-Net on your own labelled trees, one to a file, or trains it from scratch.

    Some trees are held out of training, and the report scores them before and after.
    """

    title = "Train a leaf-wood model"
    group = LEAF_WOOD
    figures = {"miou_before": "Held-out mIoU before", "miou_after": "Held-out mIoU after"}

    model: Path | None = declare(
        Kind.FILE,
        "Model to start from",
        "A Phytomass model or an Open3D-ML checkpoint. Without it, START decides.",
    )
    start: str = declare(
        Kind.CHOICE,
        "Start from",
        "The bundled model; or random weights, in the compact or the paper's preset.",
        choices=("bundled", "compact", "paper"),
        default="bundled",
        advanced=True,
    )
    steps: int | None = declare(
        Kind.INTEGER,
        "Steps",
        "Without it: 1,000 to fine-tune, 4,000 from scratch, and 100 epochs in the paper's preset.",
        bounds=(1, 10_000_000),
    )
    validation: Path | None = declare(
        Kind.CLOUD,
        "Held-out trees",
        "Labelled trees to score on. Without them, HOLD_OUT of INPUT's files.",
        advanced=True,
    )
    hold_out: float = declare(
        Kind.NUMBER,
        "Share held out",
        "Of the files; 0 trains on them all.",
        default=0.25,
        bounds=(0, 0.9),
        advanced=True,
    )
    seed: int = seed_option()
    output: Path = declare(
        Kind.NEW_MODEL, "Model", "A .safetensors file, for `leafwood`.", required=True
    )
    report: Path | None = declare(Kind.NEW_REPORT, "Report", "Training curves and held-out scores.")

    def run(self, run: Run) -> Results:
        from .steps.leaf_wood_training import train_leaf_wood

        return train_leaf_wood(self, run)
