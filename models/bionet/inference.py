"""Windows through BioNet, in batches."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..device import Backend, backend_for
from .architecture import Architecture
from .windows import Windows

_CACHED_WINDOWS = 64
# Batches are sized to all the free memory, so threads take turns.
_GPU = threading.Lock()


def describe_windows(
    network: Any, plots: Sequence[Windows], backend: Backend | None = None
) -> list[NDArray[np.float64]]:
    """For each plot, (windows, 1 + embedding): the mass and then the embedding.

    A window that holds several times the network's points goes through as that many thinned
    copies, which are averaged. Without a `backend`, it follows the device.
    """
    device, sizes = next(network.parameters()).device, network.architecture
    points = torch.from_numpy(np.concatenate([plot.points for plot in plots]))
    images = torch.from_numpy(np.concatenate([plot.images for plot in plots]))
    copies, results = points.shape[1] // sizes.points, []
    with torch.inference_mode(), nullcontext() if device.type == "cpu" else _GPU:
        backend = backend or backend_for(device)
        fitting = max(backend.memory_budget // _window_bytes(sizes), 1)
        size = _CACHED_WINDOWS if backend.uses_kernels else fitting
        for cloud, image in zip(points.split(size), images.split(size), strict=True):
            cloud, image = cloud.to(device), image.to(device)
            # Alternate copies are turned half round, which averages out direction too.
            estimates = [
                network(
                    cloud[:, copy::copies] * cloud.new_tensor([(-1) ** copy, (-1) ** copy, 1]),
                    image.flip(2, 3) if copy % 2 else image,
                )
                for copy in range(copies)
            ]
            readings = [torch.cat([e.mass[:, None], e.embedding], dim=1) for e in estimates]
            results.append(torch.stack(readings).mean(dim=0))
    ends = np.cumsum([len(plot.shares) for plot in plots])
    return np.split(torch.cat(results).cpu().numpy().astype(float), ends[:-1])


def _window_bytes(sizes: Architecture) -> int:
    """The widest layers of the point block, the attention and the projection, each held twice."""
    k, hidden = sizes.k, sizes.hidden
    return 8 * (2 * sizes.points * (k + hidden) + k * k + sizes.pixels**2 * hidden)


def complete(network: Any, windows: Windows) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The points that go in for each window, and those that completion adds."""
    device, count = next(network.parameters()).device, network.architecture.points
    points = windows.points[:, :: windows.points.shape[1] // count]
    with torch.inference_mode():
        estimate = network(
            torch.tensor(points, device=device), torch.tensor(windows.images, device=device)
        )
    return points, estimate.added.cpu().numpy()
