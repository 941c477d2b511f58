"""Fit RandLA-Net to labelled clouds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..device import backend_for, one_torch_thread
from .architecture import LEAF, UNLABELLED, WOOD
from .network import RandLANet
from .patches import Augmentation, LabelledCloud, draw_batch
from .pyramid import as_patch, levels_for
from .thinning import thin


@dataclass(frozen=True)
class Recipe:
    steps: int = 4000
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    wood_weight: float = 1.1
    lovasz_weight: float = 0.5
    decay: float | None = None  # of the learning rate at each step; None for a cosine
    seed: int = 0
    augmentation: Augmentation = field(default_factory=Augmentation)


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
        seed=seed,
        augmentation=Augmentation(patch, patches=1, most_thinning=1, scale=(0.9, 1.1), tilt=0),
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
    architecture, backend = network.architecture, backend_for(network.device)
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    first = 0
    if checkpoint and checkpoint.exists():
        first, weights, moments = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    with one_torch_thread():
        for step in range(first, recipe.steps):
            lr_factor = min((step + 1) / 50, 1) * (1 + np.cos(np.pi * step / recipe.steps)) / 2
            lr_factor = lr_factor if recipe.decay is None else recipe.decay**step
            optimiser.param_groups[0]["lr"] = float(recipe.learning_rate * lr_factor)
            rng = np.random.default_rng([recipe.seed, step])
            xyz, labels = draw_batch(clouds, recipe.augmentation, rng)
            voxels = thin(xyz, architecture.grid)
            rows = voxels.of_point
            if architecture.patch:
                voxels = as_patch(voxels, np.arange(len(voxels.codes)), architecture.patch, rng)
                rows = voxels.of_point[rows]
            known, device = labels != UNLABELLED, network.device
            levels = levels_for(device, voxels, architecture, backend)
            logits = network.train().wood_logits(levels)
            logits = logits.index_select(0, rows[torch.from_numpy(known)].to(device))
            loss = _loss(logits, torch.from_numpy(labels[known]).to(logits), recipe)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            after_step(step + 1, loss.item())
            if checkpoint and (step % 500 == 499 or step + 1 == recipe.steps):
                aside = checkpoint.with_suffix(".partial")
                torch.save((step + 1, network.state_dict(), optimiser.state_dict()), aside)
                aside.replace(checkpoint)
    network.eval()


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
