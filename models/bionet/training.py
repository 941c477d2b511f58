"""Train BioNet on plots whose mass is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from .windows import Windows


@dataclass(frozen=True)
class Example:
    """`windows` hold twice the points that the network takes, so each draw is a thinned copy."""

    windows: Windows
    mass: float  # near 1
    hidden: NDArray[np.float32] | None = None  # (windows, points, 3) of occluded surfaces, if known


@dataclass(frozen=True)
class Recipe:
    steps: int = 300
    plots: int = 12  # in a batch
    windows: int = 6  # of each plot, at most
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    completion_weight: float = 0.5  # the paper's λ
    matched_windows: int = 4  # an exact EMD is dear, so a few windows of each batch carry it
    siblings: int = 1  # the examples come in runs of so many from one trial; see `_mass_loss`
    seed: int = 0


def earth_movers_distance(first: Tensor, second: Tensor) -> Tensor:
    """Equation 3, with the best one-to-one matching, for clouds (batch, n, 3)."""
    costs = torch.cdist(first.detach(), second).cpu().numpy()
    matches = torch.from_numpy(np.stack([linear_sum_assignment(cost)[1] for cost in costs]))
    partners = second.take_along_dim(matches.to(second.device)[..., None], dim=1)
    return ((first - partners).square().sum(dim=2) + 1e-9).sqrt().mean()


def train(
    network: nn.Module,
    examples: Sequence[Example],
    recipe: Recipe,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Train in place. `network` maps points and images to an `Estimate`."""
    rng, device = np.random.default_rng(recipe.seed), next(network.parameters()).device
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    network.train()
    for step in range(recipe.steps):
        lr_factor = min((step + 1) / 20, 1) * (1 + np.cos(np.pi * step / recipe.steps)) / 2
        optimiser.param_groups[0]["lr"] = float(recipe.learning_rate * lr_factor)
        trials = rng.permutation(len(examples) // recipe.siblings)[
            : recipe.plots // recipe.siblings
        ]
        drawn = (trials[:, None] * recipe.siblings + np.arange(recipe.siblings)).ravel()
        batch = _draw_batch([examples[index] for index in drawn.tolist()], recipe.windows, rng)
        points, images, missing, shares, masses = (
            torch.from_numpy(part).to(device) for part in batch
        )
        estimate = network(points, images)
        loss = _mass_loss(shares @ estimate.mass, masses, recipe.siblings)
        if estimate.added.shape[1]:
            matched = rng.permutation(len(points))[: recipe.matched_windows]
            loss = loss + recipe.completion_weight * earth_movers_distance(
                estimate.added[matched], missing[matched]
            )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        progress((step + 1) / recipe.steps)
    network.eval()


def _mass_loss(predicted: Tensor, masses: Tensor, siblings: int) -> Tensor:
    """Smooth L1. Among siblings it is relative, and forgives most of the error that they share.

    Calibration removes what a whole trial has in common, so its plots' differences matter most.
    """
    if siblings == 1:
        return functional.smooth_l1_loss(predicted, masses, beta=0.3)
    errors = ((predicted + 0.02) / (masses + 0.02)).log().view(-1, siblings)
    return functional.smooth_l1_loss(errors, 0.7 * errors.mean(dim=1, keepdim=True), beta=0.1)


def _draw_batch(
    examples: list[Example], most: int, rng: np.random.Generator
) -> list[NDArray[np.float32]]:
    """Points, images, completion targets, each window's share of each plot, and the masses."""
    chosen = [rng.permutation(len(each.windows.shares))[:most] for each in examples]
    pairs = list(zip(examples, chosen, strict=True))
    points = np.concatenate([each.windows.points[rows] for each, rows in pairs])
    images = np.concatenate([each.windows.images[rows] for each, rows in pairs])
    # One of each two neighbours in height goes in; the other is what completion must restore.
    twins = points.reshape(len(points), -1, 2, 3)
    twins = np.where(rng.random((*twins.shape[:2], 1, 1)) < 0.5, twins, twins[:, :, ::-1])
    points, missing = twins[:, :, 0], twins[:, :, 1]
    if examples[0].hidden is not None:
        missing = np.concatenate(
            [each.hidden[rows] for each, rows in pairs if each.hidden is not None]
        )
    for axis in (0, 1):
        flip = rng.random(len(points)) < 0.5
        points[flip, :, axis], missing[flip, :, axis] = (
            -points[flip, :, axis],
            -missing[flip, :, axis],
        )
        images[flip] = np.flip(images[flip], 2 + axis)
    swap = rng.random(len(points)) < 0.5
    points[swap], missing[swap] = points[swap][..., [1, 0, 2]], missing[swap][..., [1, 0, 2]]
    images[swap] = images[swap].swapaxes(2, 3)
    owner = np.repeat(np.arange(len(examples)), [len(rows) for rows in chosen])
    shares = (owner == np.arange(len(examples))[:, None]) * np.concatenate(
        [e.windows.shares[r] for e, r in pairs]
    )
    shares /= shares.sum(axis=1, keepdims=True)
    masses = np.array([each.mass for each in examples])
    return [
        np.ascontiguousarray(part, np.float32) for part in (points, images, missing, shares, masses)
    ]
