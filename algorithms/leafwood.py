from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import LEAF_WOOD, ReadsClouds, device_option, scheduler_option
from .parameters import Kind, declare


@dataclass(frozen=True)
class LeafWood(ReadsClouds):
    """Classes every point of a terrestrial scan as leaf or wood, with RandLA-Net.

    It takes single trees or whole stands of any size. Every point comes back in order with all its
    attributes and two more: `wood` (0 leaf, 1 wood, 255 not vegetation) and `wood_prob`. Class 2
    and the noise classes are honoured; in an unclassified stand the ground is found. The files of
    a folder are classed one by one, into a folder.
    """

    title = "Classify leaf and wood"
    group = LEAF_WOOD
    figures = {"points": "Points", "wood_share": "Wood's share of the vegetation points"}

    model: Path | None = declare(
        Kind.FILE,
        "Model",
        "From `trainleafwood`, or an Open3D-ML checkpoint. Without it, the bundled one.",
    )
    tree_field: str | None = declare(
        Kind.TEXT,
        "Tree id dimension",
        "It splits SUMMARY and WOOD by tree. Without it, each file is one tree.",
    )
    threshold: float = declare(
        Kind.NUMBER,
        "Wood threshold",
        "The least probability that is called wood.",
        default=0.5,
        bounds=(0, 1),
        advanced=True,
    )
    passes: int | None = declare(
        Kind.INTEGER,
        "Passes",
        "Random samplings to average. Without it: 4 up to 250,000 points, down to 1 from 500,000.",
        bounds=(1, 16),
        advanced=True,
    )
    find_ground: bool = declare(
        Kind.FLAG, "Find the ground", "In a cloud that has no class 2.", default=True, advanced=True
    )
    tile_points: int = declare(
        Kind.INTEGER,
        "Points in a tile",
        "Memory is about 0.7 GB for each million.",
        default=2_400_000,
        bounds=(20_000, 15_000_000),
        advanced=True,
    )
    device: str = device_option()
    scheduler: str | None = scheduler_option()
    output: Path = declare(
        Kind.NEW_CLOUD,
        "Leaf and wood",
        "LAS or LAZ; or .copc.laz, which opens at once but reorders the points.",
        required=True,
        style="wood",
    )
    wood: Path | None = declare(
        Kind.NEW_CLOUD,
        "Wood only",
        "For volume tools. With several trees, a folder of this name with a file for each.",
        style="wood",
    )
    raster: Path | None = declare(
        Kind.NEW_RASTER, "Height and wood share", "Seen from above.", style="height"
    )
    summary: Path | None = declare(
        Kind.NEW_LAYER,
        "Trees",
        "Each tree's crown outline, height, stem diameter at 1.3 m and wood share.",
        style="wood_share",
    )

    def run(self, run: Run) -> Results:
        from .steps.leaf_wood_outputs import classify_and_write

        return classify_and_write(self, run)
