from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..trees.defaults import THRESHOLD
from .framework.base import Results, Run
from .framework.options import (
    LEAF_WOOD,
    ReadsClouds,
    device_option,
    leaf_wood_model_option,
    scheduler_option,
    tile_points_option,
    wood_output,
)
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..models.files import ModelFile


@dataclass(frozen=True)
class LeafWood(ReadsClouds):
    """Classes every point of a terrestrial scan as leaf or wood, with RandLA-Net.

    It takes single trees or whole stands of any size. Every point comes back in order with all its
    attributes and two more: `wood` (0 leaf, 1 wood, 255 not vegetation) and `wood_prob`. Points that
    are classed as ground or noise get 255 and NaN, and in an unclassified stand the ground is found.
    One model serves tripod, handheld and drone scans. The files of a folder are classed one by
    one, into a folder.
    """

    title = "Classify leaf and wood"
    group = LEAF_WOOD
    figures = {"points": "Points", "wood_share": "Wood's share of the vegetation points"}

    model: Path | ModelFile | None = leaf_wood_model_option()
    tree_field: str | None = declare(
        Kind.DIMENSION,
        "Tree id dimension",
        "The dimension of the cloud that says which tree each point belongs to. SUMMARY and WOOD "
        "are split by it. Without it, SUMMARY finds the trees itself.",
    )
    threshold: float = declare(
        Kind.NUMBER,
        "Wood threshold",
        "A point is called wood if its probability is at least this.",
        default=THRESHOLD,
        bounds=(0, 1),
        advanced=True,
    )
    passes: int | None = declare(
        Kind.INTEGER,
        "Passes",
        "How many random samplings of the cloud are classed and averaged. By default there are 4 "
        "for up to 250,000 points, falling to 1 above 500,000.",
        bounds=(1, 16),
        advanced=True,
    )
    find_ground: bool = declare(
        Kind.FLAG,
        "Find the ground",
        "If the cloud has no class 2, find the ground and class it as not vegetation.",
        default=True,
        advanced=True,
    )
    tile_points: int = tile_points_option()
    device: str = device_option()
    scheduler: str | None = scheduler_option()
    output: Path | None = declare(
        Kind.NEW_CLOUD,
        "Leaf and wood",
        "A LAS or LAZ file. One that ends in .copc.laz opens at once in QGIS, but its points are "
        "in another order.",
        required=True,
        style="wood",
    )
    wood: Path | None = wood_output()
    raster: Path | None = declare(
        Kind.NEW_RASTER,
        "Height and wood share",
        "A raster of the scan from above, with a band for each.",
        style="height",
    )
    summary: Path | None = declare(
        Kind.NEW_LAYER,
        "Trees",
        "Each tree's crown outline and measures, as `treemass` gives them.",
        style="wood_share",
    )

    def run(self, run: Run) -> Results:
        from ..trees.classifier import Classifier, loading
        from ..trees.leaf_wood import classify_clouds
        from .engine.places import user_folder
        from .framework.inputs import one_cloud, separate_clouds

        with loading(self.model, self.device, self.scheduler) as model:
            is_path = isinstance(self.input, Path)  # a list is the tiles of one cloud
            sources = separate_clouds(self, run) if is_path else [one_cloud(self, run)]
            saved_tiles = user_folder() / "interrupted" if self.output else None
            options = self.passes, self.find_ground, self.tile_points, self.scheduler, saved_tiles
            more, paths = None, (self.wood, self.raster, self.summary)
            if any(paths) or self.tree_field:
                from ..trees.by_products import ByProducts

                more = ByProducts(*paths, self.tree_field, self.threshold, len(sources) > 1)
            classifier = Classifier(model, self.device, *options)
            outcome = classify_clouds(
                sources, classifier, self.threshold, self.output, more, run.provenance, run.progress
            )
        (leaf, wood), kept = outcome.counts[:2].tolist(), outcome.clouds
        figures = {"points": int(outcome.counts.sum()), "wood_share": wood / max(leaf + wood, 1)}
        if self.output:
            return figures
        return {"output": kept if len(kept) > 1 else kept.popitem()[1], **figures}
