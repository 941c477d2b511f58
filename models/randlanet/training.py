"""Fit RandLA-Net to labelled clouds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..device import backend_for, one_torch_thread
from .architecture import LEAF, UNLABELLED, WOOD
from .optimiser import Muon
from .patches import Augmentation, Batch, LabelledCloud, draw_batch
from .pyramid import as_patch, build_levels
from .thinning import thin
from .torch_network import RandLANet


@dataclass(frozen=True)
class Recipe:
    steps: int = 4000
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    wood_weight: float = 1.1
    lovasz_weight: float = 0.5
    decay: float | None = (
        None  # of the learning rate at each step; None holds it, then ramps it to 0
    )
    muon: bool = True  # for the weight matrices; AdamW takes the rest
    # From this share of the steps on, normalisation keeps its statistics. A batch has few patches,
    # each of another scanner, so its own statistics differ from those that inference uses.
    settle_at: float = 0.3
    seed: int = 0
    augmentation: Augmentation = field(default_factory=Augmentation)

    @property
    def settling_step(self) -> float:
        """New statistics need some hundreds of steps, however short the run."""
        return self.settle_at and max(self.settle_at * self.steps, 300)

    def rate_at(self, step: int) -> float:
        if self.decay is not None:
            return self.learning_rate * self.decay**step
        return self.learning_rate * min((step + 1) / 50, 1, (1 - step / self.steps) / 0.7)


def paper_recipe(clouds: Sequence[LabelledCloud], steps: int, patch: int, seed: int) -> Recipe:
    """Adam, inverse-frequency weights, and exponential decay by the epoch of one patch a tree."""
    leaf, wood = (
        max(sum(int((c.labels == label).sum()) for c in clouds), 1) for label in (LEAF, WOOD)
    )
    return Recipe(
        steps,
        learning_rate=1e-3,
        weight_decay=0,
        wood_weight=leaf / wood,
        lovasz_weight=0,
        decay=0.9886 ** (1 / len(clouds)),
        muon=False,
        settle_at=1,
        seed=seed,
        augmentation=Augmentation(
            patch, patches=1, most_thinning=1, scale=(0.9, 1.1), tilt=0, mobile_share=0
        ),
    )


def train(
    network: RandLANet,
    clouds: Sequence[LabelledCloud],
    recipe: Recipe,
    after_step: Callable[[int, float], None],
    checkpoint: Path | None = None,
) -> None:
    """Train in place. `after_step` is given the steps done and the last loss.

    With a `checkpoint`, an interrupted run goes on from it to the same result.
    """
    optimisers, first = _optimisers(network, recipe), 0
    if checkpoint and checkpoint.exists():
        first, weights, moments = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(weights)
        for optimiser, state in zip(optimisers, moments, strict=True):
            optimiser.load_state_dict(state)
    norms = [module for module in network.train().modules() if isinstance(module, nn.BatchNorm1d)]
    with one_torch_thread():
        for step in range(first, recipe.steps):
            for norm in norms:
                norm.train(step < recipe.settling_step)
            rng = np.random.default_rng([recipe.seed, step])
            loss = _loss(
                *_predict(network, draw_batch(clouds, recipe.augmentation, rng), rng), recipe
            )
            network.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = recipe.rate_at(step)
                optimiser.step()
            after_step(step + 1, loss.item())
            if checkpoint and (step % 500 == 499 or step + 1 == recipe.steps):
                aside = checkpoint.with_suffix(".partial")
                moments = [optimiser.state_dict() for optimiser in optimisers]
                torch.save((step + 1, network.state_dict(), moments), aside)
                aside.replace(checkpoint)
    network.eval()


def _optimisers(network: RandLANet, recipe: Recipe) -> list[torch.optim.Optimizer]:
    matrices, others = list[Tensor](), list[Tensor]()
    for weights in network.parameters():
        is_matrix = weights.dim() == 2 and min(weights.shape) > 1
        (matrices if recipe.muon and is_matrix else others).append(weights)
    adam = torch.optim.AdamW(others, weight_decay=recipe.weight_decay, fused=True)
    return [adam, Muon(matrices, recipe.weight_decay)] if matrices else [adam]


def _predict(network: RandLANet, batch: Batch, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The logits of wood for the labelled points, and their labels."""
    architecture, device = network.architecture, network.device
    voxels = thin(batch.xyz, architecture.grid)
    rows = voxels.of_point
    if architecture.patch:
        voxels = as_patch(voxels, np.arange(len(voxels.codes)), architecture.patch, rng)
        rows = voxels.of_point[rows]
    noise = np.zeros(len(voxels.codes))
    noise[rows] = batch.noise
    backend, known = backend_for(device), batch.labels != UNLABELLED
    levels = [level.to(device, backend) for level in build_levels(voxels, architecture, noise)]
    logits = network.wood_logits(levels).index_select(0, torch.from_numpy(rows[known]).to(device))
    return logits, torch.from_numpy(batch.labels[known]).to(logits)


def _loss(logits: Tensor, wood: Tensor, recipe: Recipe) -> Tensor:
    weights = 1 + (recipe.wood_weight - 1) * wood
    errors, order = (logits.sigmoid() - wood).abs().sort(descending=True)
    overlap = (lovasz(errors, wood[order]) + lovasz(errors, 1 - wood[order])) / 2
    entropy = functional.binary_cross_entropy_with_logits(logits, wood, weights)
    return entropy + recipe.lovasz_weight * overlap


def lovasz(falling_errors: Tensor, member: Tensor) -> Tensor:
    """The Lovász extension of 1 - IoU for one class (Berman et al. 2018)."""
    total = member.sum()
    missed = 1 - (total - member.cumsum(0)) / (total + (1 - member).cumsum(0))
    return falling_errors @ missed.diff(prepend=missed.new_zeros(1))
