"""Pre-train BioNet for its real task: given the cuts of a new trial, predict another of its plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from .architecture import FEATURE_PENALTY
from .network import BioNet
from .training import Recipe, completion_loss, minimise, mirror, thinned

CUT_ERROR = 0.05


@dataclass(frozen=True)
class Episode:
    """The plots of one trial under one scanner, a window to each."""

    points: NDArray[np.float16]
    images: NDArray[np.float16]
    hidden: NDArray[np.float16]  # points on the surfaces that no beam reached
    masses: NDArray[np.float32]  # in the network's own unit


def pretrain(
    network: BioNet, episodes: Sequence[Episode], recipe: Recipe, progress: Callable[[float], None]
) -> None:
    """`recipe.plots` is a multiple of an episode's."""
    device, count = next(network.parameters()).device, len(episodes[0].masses)

    def loss(rng: np.random.Generator) -> Tensor:
        drawn = [episodes[row] for row in rng.integers(len(episodes), size=recipe.plots // count)]
        points, images, hidden, masses = (
            np.concatenate([vars(each)[name] for each in drawn], dtype=np.float32)
            for name in ("points", "images", "hidden", "masses")
        )
        points = thinned(points, rng)[0]
        mirror(
            images, [points, hidden], np.repeat(rng.random((3, len(drawn))) < 0.5, count, axis=1)
        )
        cuts = masses * rng.normal(1, CUT_ERROR, len(masses)).astype(np.float32)
        cloud, image, missing, truth, weighed = (
            torch.from_numpy(part).to(device) for part in (points, images, hidden, masses, cuts)
        )
        estimate = network(cloud, image)
        mass, truth, weighed = (each.view(-1, count) for each in (estimate.mass, truth, weighed))
        left_out = _left_out(mass, estimate.embedding.unflatten(0, (-1, count)), weighed)
        # The logarithm makes a tenth less error worth the same in easy trials as in hard ones.
        after_cuts = ((left_out - truth).abs().mean(dim=1) / truth.mean(dim=1) + 0.02).log().mean()
        ratios = ((mass + 0.02) / (truth + 0.02)).log()
        alone = functional.smooth_l1_loss(
            ratios, 0.6 * ratios.mean(dim=1, keepdim=True).expand_as(ratios), beta=0.1
        )
        return (
            0.1 * after_cuts + 0.4 * alone + completion_loss(estimate.added, missing, recipe, rng)
        )

    minimise(network, loss, recipe, progress)


def _left_out(mass: Tensor, features: Tensor, cuts: Tensor) -> Tensor:
    """Each plot's prediction by the ridge on its trial's other plots, from the closed form."""
    mean = mass.mean(dim=1, keepdim=True)
    mass, features = mass / mean, features / mean[..., None]
    # The line on the network's own mass is all but free, and a cut's variance goes as its mass.
    kernel = 10 * mass[:, :, None] * mass[:, None] + 10 + features @ features.mT / FEATURE_PENALTY
    inverse = torch.linalg.inv((kernel + torch.diag_embed(mass.detach() + 0.1)).double()).float()
    return cuts - (inverse @ cuts[..., None])[..., 0] / inverse.diagonal(dim1=1, dim2=2)
