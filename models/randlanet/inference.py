"""The probability of wood for every point of one tile."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...compute.array_types import Array, Array32
from ...compute.threads import map_on_threads
from .network import Network
from .pyramid import as_patch, build_levels
from .scan_quality import ScanQuality
from .thinning import Voxels, thin


class Predictor:
    """With the CPU's kernels. `TorchPredictor` is the one for a GPU."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def wood_probability(self, xyz: Array, quality: ScanQuality, passes: int = 1) -> Array32:
        """`xyz` is (n, 3) in metres, Z up. Each further pass averages in another bearing and sample."""
        zoom = quality.zoom(self.network.architecture.least_size)
        xyz, noise = xyz * zoom if zoom > 1 else xyz, quality.noise * zoom
        if self.network.architecture.patch:
            voxels = thin(xyz, self.network.architecture.grid)
            return self._by_patches(voxels, noise, passes)[voxels.of_point]
        each = [self.predict(self.thin(xyz, draw), noise) for draw in range(passes)]
        return np.asarray(np.mean(each, axis=0))

    def thin(self, xyz: Array, draw: int) -> Voxels:
        return thin(xyz @ bearing(draw) if draw else xyz, self.network.architecture.grid, draw)

    def predict(self, voxels: Voxels, noise: float) -> Array32:
        """For each point that the voxels were made from."""
        logits = self.network.wood_logits(build_levels(voxels, self.network.architecture, noise))
        return np.asarray((0.5 + 0.5 * np.tanh(logits / 2))[voxels.of_point])

    def each_patch(self, predict: Any, patches: Iterator[Any]) -> Iterator[Any]:
        """A patch is too small to share among cores, so each takes its own."""
        return map_on_threads(predict, patches)

    def _by_patches(self, voxels: Voxels, noise: float, passes: int) -> Array32:
        def predict(drawn: tuple[Any, Any, Voxels]) -> tuple[Any, Any, Any]:
            chosen, weight, patch = drawn
            return chosen, weight + 1e-3, self.predict(patch, noise)

        total, weights = np.zeros((2, len(voxels.codes)))
        patches = _draw_patches(voxels, self.network.architecture.patch, passes)
        for chosen, weight, wood in self.each_patch(predict, patches):
            total[chosen] += weight * wood
            weights[chosen] += weight
        return np.asarray(total / weights, np.float32)


def bearing(draw: int) -> Array:
    """The turn that a pass gives the cloud."""
    cos, sin = np.cos(1.7 * draw), np.sin(1.7 * draw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _draw_patches(voxels: Voxels, size: int, passes: int) -> Iterator[tuple[Any, Any, Voxels]]:
    """The paper's sampler: centre each patch on the point that patches have covered least.

    The paper goes on until every point's cover is 0.5, as five passes do here. One pass stops
    once each point has been clear of a patch's rim.
    """
    rng = np.random.default_rng(0)
    cover, count = voxels.random_keys * 1e-3, min(size, len(voxels.codes))
    columns = np.ascontiguousarray(voxels.centres.T)
    while cover.min() < min(0.02 * passes**2, 0.5):
        distances = np.square(columns - columns[:, [cover.argmin()]]).sum(axis=0)
        chosen = np.sort(np.argpartition(distances, count - 1)[:count])
        whole = count == len(cover)
        weight = 1 / passes if whole else np.square(1 - distances[chosen] / distances[chosen].max())
        cover[chosen] += weight
        yield chosen, weight, as_patch(voxels, chosen, size, rng)
