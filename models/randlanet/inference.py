"""The probability of wood for every point of one tile."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...compute.threads import map_on_threads
from ..device import Backend, backend_for, one_torch_thread
from .network import RandLANet
from .pyramid import as_patch, build_levels, levels_for
from .scan_quality import ScanQuality
from .thinning import Voxels, thin, thin_with_torch

POINT_BYTES = 600  # what a GPU holds for each point of a tile, besides the batch in hand
_HOST = torch.device("cpu")


def wood_probability(
    network: RandLANet,
    xyz: NDArray[np.float64],
    quality: ScanQuality,
    passes: int = 1,
    backend: Backend | None = None,
) -> NDArray[np.float32]:
    """`xyz` is (n, 3) in metres, Z up. Each further pass averages in another bearing and sample.

    Without a `backend`, it follows the device. Giving torch's on the CPU runs there the very
    operations that a GPU would.
    """
    backend = backend or backend_for(network.device, POINT_BYTES * len(xyz))
    zoom = quality.zoom(network.architecture.least_size)
    predictor = _Predictor(network.eval(), backend, quality.noise * zoom)
    xyz = xyz * zoom if zoom > 1 else xyz
    with one_torch_thread():
        if network.architecture.patch:
            voxels = predictor.thin(xyz).to(_HOST)
            return _by_patches(predictor, voxels, passes)[voxels.of_point.numpy()]
        each = [predictor.predict(predictor.thin(xyz, draw)) for draw in range(passes)]
        return np.asarray(torch.stack(each).mean(dim=0).cpu().numpy())


class _Predictor:
    def __init__(self, network: RandLANet, backend: Backend, noise: float) -> None:
        self.network, self.backend, self.noise = network, backend, noise
        # Apple's GPUs lack the float64 that geometry needs, so there the kernels do it.
        self._on_device = not backend.uses_kernels and network.device.type != "mps"

    def thin(self, xyz: NDArray[np.float64], draw: int = 0) -> Voxels:
        cos, sin, grid = np.cos(1.7 * draw), np.sin(1.7 * draw), self.network.architecture.grid
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        if not self._on_device:
            return thin(xyz @ turn if draw else xyz, grid, draw)
        points = torch.tensor(xyz, device=self.network.device)
        return thin_with_torch(points @ points.new_tensor(turn) if draw else points, grid, draw)

    @torch.no_grad()
    def predict(self, voxels: Voxels) -> Tensor:
        """For each point that the voxels were made from."""
        network, device = self.network, self.network.device
        if self._on_device:
            levels = build_levels(voxels.to(device), network.architecture, self.noise, self.backend)
        else:
            levels = levels_for(device, voxels, network.architecture, self.noise, self.backend)
        logits = None
        # Not for the paper's preset: float16 would round its coordinates to a centimetre or more.
        if self._on_device and not network.architecture.patch:
            with torch.autocast(device.type, torch.float16):
                logits = network.wood_logits(levels)
        if logits is None or not logits.isfinite().all():  # float16 overflows at 65,504
            logits = network.wood_logits(levels)
        return logits.float().sigmoid().index_select(0, voxels.of_point.to(device))


def _by_patches(predictor: _Predictor, voxels: Voxels, passes: int) -> NDArray[np.float32]:
    def predict(drawn: tuple[Any, Any, Voxels]) -> tuple[Any, Any, Any]:
        chosen, weight, patch = drawn
        return chosen, weight + 1e-3, predictor.predict(patch).cpu().numpy()

    total, weights = np.zeros((2, len(voxels.codes)))
    patches = _draw_patches(voxels, predictor.network.architecture.patch, passes)
    # A patch is too small to share among cores, so on the CPU each takes its own.
    each: Any = map_on_threads if predictor.backend.uses_kernels else map
    for chosen, weight, wood in each(predict, patches):
        total[chosen] += weight * wood
        weights[chosen] += weight
    return np.asarray(total / weights, np.float32)


def _draw_patches(voxels: Voxels, size: int, passes: int) -> Iterator[tuple[Any, Any, Voxels]]:
    """The paper's sampler: centre each patch on the point that patches have covered least.

    The paper goes on until every point's cover is 0.5, as five passes do here. One pass stops
    once each point has been clear of a patch's rim.
    """
    rng = np.random.default_rng(0)
    cover, count = voxels.random_keys.numpy() * 1e-3, min(size, len(voxels.codes))
    columns = np.ascontiguousarray(voxels.centres.numpy().T)
    while cover.min() < min(0.02 * passes**2, 0.5):
        distances = np.square(columns - columns[:, [cover.argmin()]]).sum(axis=0)
        chosen = np.sort(np.argpartition(distances, count - 1)[:count])
        whole = count == len(cover)
        weight = 1 / passes if whole else np.square(1 - distances[chosen] / distances[chosen].max())
        cover[chosen] += weight
        yield chosen, weight, as_patch(voxels, chosen, size, rng)
