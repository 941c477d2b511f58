"""Training batches: patches of labelled trees, thinned, turned and shaken at random."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from .architecture import UNLABELLED
from .thinning import thin


@dataclass(frozen=True)
class LabelledCloud:
    xyz: NDArray[np.float32]  # (n, 3) metres, near the origin
    labels: NDArray[np.uint8]
    weight: float = 1.0  # how often it is drawn


@dataclass(frozen=True)
class Augmentation:
    points: int = 4096
    patches: int = 4
    most_thinning: float = 4.0
    scale: tuple[float, float] = (0.6, 1.3)
    tilt: float = 0.15  # radians, standard deviation
    noise: float = 0.004  # metres, at most


def thinned(cloud: LabelledCloud, grid: float) -> LabelledCloud:
    """One point in each voxel, so that a patch of a very dense scan still spans some metres."""
    first = np.unique(thin(cloud.xyz.astype(float), grid).of_point.numpy(), return_index=True)[1]
    return LabelledCloud(cloud.xyz[first], cloud.labels[first], cloud.weight)


def draw_batch(
    clouds: Sequence[LabelledCloud], settings: Augmentation, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """Several patches, stacked so far apart that they go through the network as one cloud."""
    weights = np.array([cloud.weight for cloud in clouds])
    drawn = rng.choice(len(clouds), settings.patches, p=weights / weights.sum())
    patches = [_draw_patch(clouds[index], settings, rng) for index in drawn]
    xyz = np.concatenate([xyz + [0, 0, 150 * floor] for floor, (xyz, _) in enumerate(patches)])
    return xyz, np.concatenate([labels for _, labels in patches])


def _draw_patch(
    cloud: LabelledCloud, settings: Augmentation, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    offsets = cloud.xyz - cloud.xyz[rng.choice(np.flatnonzero(cloud.labels != UNLABELLED))]
    count = min(int(settings.points * settings.most_thinning ** rng.random()), len(offsets))
    near = np.argpartition(np.einsum("ij,ij->i", offsets, offsets), count - 1)[:count]
    chosen = rng.permutation(near)[: settings.points]
    turn = Rotation.from_euler("zx", [rng.uniform(0, 2 * np.pi), rng.normal(0, settings.tilt)])
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)) * turn
    stretch = rng.uniform(*settings.scale) * rng.uniform(0.9, 1.1, 3) * [rng.choice([-1, 1]), 1, 1]
    xyz = (offsets[chosen] * stretch) @ turn.as_matrix().T
    return xyz + rng.normal(0, rng.uniform(0, settings.noise), xyz.shape), cloud.labels[chosen]
