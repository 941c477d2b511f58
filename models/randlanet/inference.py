"""The probability of wood for every point of one tile."""

import numpy as np
import torch
from numpy.typing import NDArray

from ..device import one_torch_thread
from .network import RandLANet
from .pyramid import Voxels, as_patch, build_levels, thin


def wood_probability(
    network: RandLANet, xyz: NDArray[np.float64], passes: int = 1
) -> NDArray[np.float32]:
    """`xyz` is (n, 3) in metres, Z up. Each further pass averages in another bearing and sample."""
    architecture = network.eval().architecture
    with torch.no_grad(), one_torch_thread():
        if architecture.patch:
            voxels = thin(xyz, architecture.grid)
            return _by_patches(network, voxels, passes)[voxels.of_point]
        total = np.zeros(len(xyz), np.float32)
        for draw in range(passes):
            voxels = thin(_turned(xyz, 1.7 * draw) if draw else xyz, architecture.grid, draw)
            total += _predict(network, voxels)
    return total / np.float32(passes)


def _turned(xyz: NDArray[np.float64], angle: float) -> NDArray[np.float64]:
    cos, sin = np.cos(angle), np.sin(angle)
    return xyz @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _predict(network: RandLANet, voxels: Voxels) -> NDArray[np.float32]:
    logits = network.wood_logits(build_levels(voxels, network.architecture))
    return np.asarray(logits.sigmoid().cpu().numpy()[voxels.of_point])


def _by_patches(network: RandLANet, voxels: Voxels, passes: int) -> NDArray[np.float32]:
    """The paper's sampler: centre each patch on the point that patches have covered least.

    The paper goes on until every point's cover is 0.5, as five passes do here. One pass stops
    once each point has been clear of a patch's rim.
    """
    rng, size = np.random.default_rng(0), network.architecture.patch
    cover, count = voxels.luck * 1e-3, min(size, len(voxels.codes))
    total, weights = np.zeros((2, len(cover)))
    columns = np.ascontiguousarray(voxels.centres.T)
    while cover.min() < min(0.02 * passes**2, 0.5):
        distances = np.square(columns - columns[:, [cover.argmin()]]).sum(axis=0)
        chosen = np.sort(np.argpartition(distances, count - 1)[:count])
        whole = count == len(cover)
        weight = 1 / passes if whole else np.square(1 - distances[chosen] / distances[chosen].max())
        total[chosen] += (weight + 1e-3) * _predict(network, as_patch(voxels, chosen, size, rng))
        weights[chosen] += weight + 1e-3
        cover[chosen] += weight
    return np.asarray(total / weights, np.float32)
