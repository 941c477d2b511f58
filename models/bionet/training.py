"""Train BioNet on plots whose mass is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from ...compute.array_types import Array32
from .windows import Windows


@dataclass(frozen=True)
class Example:
    """`windows` hold twice the points that the network takes, so each draw is a thinned copy."""

    windows: Windows
    mass: float  # near 1


@dataclass(frozen=True)
class Recipe:
    steps: int = 300
    plots: int = 12  # in a batch
    windows: int = 6  # of each plot, at most
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    completion_weight: float = 0.5  # the paper's λ
    matched_windows: int = 4  # an exact EMD is dear, so a few windows of each batch carry it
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
    device = next(network.parameters()).device

    def loss(rng: np.random.Generator) -> Tensor:
        drawn = rng.permutation(len(examples))[: recipe.plots]
        batch = _draw_batch([examples[index] for index in drawn.tolist()], recipe.windows, rng)
        points, images, missing, shares, masses = (torch.from_numpy(p).to(device) for p in batch)
        estimate = network(points, images)
        error = functional.smooth_l1_loss(shares @ estimate.mass, masses, beta=0.3)
        return error + completion_loss(estimate.added, missing, recipe, rng)

    minimise(network, loss, recipe, progress)


def minimise(
    network: nn.Module,
    loss: Callable[[np.random.Generator], Tensor],
    recipe: Recipe,
    progress: Callable[[float], None],
) -> None:
    rng, weights = np.random.default_rng(recipe.seed), list(network.train().parameters())
    optimiser = torch.optim.AdamW(weights, weight_decay=recipe.weight_decay, fused=True)
    for step in range(recipe.steps):
        share = min((step + 1) / 20, 1) * (1 + np.cos(np.pi * step / recipe.steps)) / 2
        optimiser.param_groups[0]["lr"] = float(recipe.learning_rate * share)
        optimiser.zero_grad()
        loss(rng).backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        progress((step + 1) / recipe.steps)
    network.eval()


def completion_loss(
    added: Tensor, missing: Tensor, recipe: Recipe, rng: np.random.Generator
) -> Tensor | float:
    if not added.shape[1]:
        return 0.0
    matched = rng.permutation(len(added))[: recipe.matched_windows]
    return recipe.completion_weight * earth_movers_distance(added[matched], missing[matched])


def thinned(points: Array32, rng: np.random.Generator) -> tuple[Array32, Array32]:
    """One of each two neighbours in height, and the others."""
    twins = points.reshape(len(points), -1, 2, 3)
    twins = np.where(rng.random((*twins.shape[:2], 1, 1)) < 0.5, twins, twins[:, :, ::-1])
    return twins[:, :, 0], twins[:, :, 1]


def mirror(images: Array32, clouds: list[Array32], which: NDArray[np.bool_]) -> None:
    """In place. `which` is (3, windows): along x, along y, and across the diagonal."""
    for axis, chosen in enumerate(which):
        images[chosen] = (
            np.flip(images[chosen], 2 + axis) if axis < 2 else images[chosen].swapaxes(2, 3)
        )
        for cloud in clouds:
            if axis < 2:
                cloud[chosen, :, axis] *= -1
            else:
                cloud[chosen] = cloud[chosen][..., [1, 0, 2]]


def _draw_batch(
    examples: list[Example], most: int, rng: np.random.Generator
) -> list[NDArray[np.float32]]:
    """Points, images, completion targets, each window's share of each plot, and the masses."""
    chosen = [rng.permutation(len(each.windows.shares))[:most] for each in examples]
    pairs = list(zip(examples, chosen, strict=True))
    points = np.concatenate([each.windows.points[rows] for each, rows in pairs])
    images = np.concatenate([each.windows.images[rows] for each, rows in pairs])
    points, missing = thinned(points, rng)  # completion must restore the others
    mirror(images, [points, missing], rng.random((3, len(points))) < 0.5)
    owner = np.repeat(np.arange(len(examples)), [len(rows) for rows in chosen])
    shares = (owner == np.arange(len(examples))[:, None]) * np.concatenate(
        [e.windows.shares[r] for e, r in pairs]
    )
    shares /= shares.sum(axis=1, keepdims=True)
    masses = np.array([each.mass for each in examples])
    return [
        np.ascontiguousarray(part, np.float32) for part in (points, images, missing, shares, masses)
    ]
