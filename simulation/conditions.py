"""A real terrestrial scan, altered to look as if another scanner had made it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..compute.array_types import Integers
from .surfaces import Array

# A condition gives the altered points, and the row that each came from.
Condition = Callable[[Array, np.random.Generator], tuple[Array, Integers]]


def with_noise(xyz: Array, rng: np.random.Generator, noise: float) -> tuple[Array, Integers]:
    return xyz + rng.normal(0, noise, xyz.shape), np.arange(len(xyz))


def from_a_drone(
    xyz: Array, rng: np.random.Generator, noise: float = 0.03, density: float = 1000
) -> tuple[Array, Integers]:
    """At most `density` points on a square metre of crown, and ever fewer under cover."""
    side = 0.25
    voxels, of_point = np.unique(np.floor(xyz / side) * [1, 1, -1], axis=0, return_inverse=True)
    _, top, column = np.unique(voxels[:, :2], axis=0, return_index=True, return_inverse=True)
    filled_above = np.arange(len(voxels)) - top[column]
    chance = np.maximum(0.85 ** filled_above[of_point], 0.05)
    chance *= min(density * len(top) * side**2 / chance.sum(), 1)
    rows = np.flatnonzero(rng.random(len(xyz)) < chance)
    return with_noise(xyz[rows], rng, noise)[0], rows


def shrunk(xyz: Array, rng: np.random.Generator, height: float) -> tuple[Array, Integers]:
    return xyz * height / np.ptp(xyz[:, 2]), np.arange(len(xyz))


def thinned(xyz: Array, rng: np.random.Generator, grid: float) -> tuple[Array, Integers]:
    order = rng.permutation(len(xyz))
    rows = order[np.unique(np.floor(xyz[order] / grid), axis=0, return_index=True)[1]]
    return xyz[rows], rows


CONDITIONS: dict[str, Condition] = {
    "Clean": partial(with_noise, noise=0),
    "Noise of 1 cm": partial(with_noise, noise=0.01),
    "Noise of 2 cm": partial(with_noise, noise=0.02),
    "Noise of 3 cm": partial(with_noise, noise=0.03),
    "From a drone": from_a_drone,
    "Shrunk to 1 m": partial(shrunk, height=1),
    "Thinned to 10 cm": partial(thinned, grid=0.1),
}
