"""The probability of wood on a GPU. On the CPU it runs the very operations that a GPU would."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ...compute.array_types import Array, Array32
from ..device import Backend
from .inference import Predictor, bearing
from .pyramid import build_levels
from .thinning import Voxels, thin_with_torch
from .torch_network import RandLANet

POINT_BYTES = 600  # what a GPU holds for each point of a tile, besides the batch in hand


class TorchPredictor(Predictor):
    def __init__(self, network: RandLANet, backend: Backend) -> None:
        super().__init__(network.eval())
        self._device, self._backend = network.device, backend
        # Apple's GPUs lack the float64 that geometry needs, so there the kernels do it.
        self._has_geometry = network.device.type != "mps"

    def thin(self, xyz: Array, draw: int) -> Voxels:
        if not self._has_geometry:
            return super().thin(xyz, draw)
        points = torch.tensor(xyz, device=self._device)
        turned = points @ points.new_tensor(bearing(draw)) if draw else points
        return thin_with_torch(turned, self.network.architecture.grid, draw)

    @torch.no_grad()
    def predict(self, voxels: Voxels, noise: float) -> Array32:
        network, device, sizes = self.network, self._device, self.network.architecture
        if self._has_geometry:
            levels = list(build_levels(voxels.to(device), sizes, noise, self._backend))
        else:
            levels = [each.to(device, self._backend) for each in build_levels(voxels, sizes, noise)]
        logits = None
        # Not for the paper's preset: float16 would round its coordinates to a centimetre or more.
        if self._has_geometry and not sizes.patch:
            with torch.autocast(device.type, torch.float16):
                logits = network.wood_logits(levels)
        if logits is None or not logits.isfinite().all():  # float16 overflows at 65,504
            logits = network.wood_logits(levels)
        of_point = torch.as_tensor(voxels.of_point, device=device)
        return np.asarray(logits.float().sigmoid().index_select(0, of_point).cpu().numpy())

    def each_patch(self, predict: Any, patches: Iterator[Any]) -> Iterator[Any]:
        return map(predict, patches)
