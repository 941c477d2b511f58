"""Sample a thinned cloud at random into the network's levels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...compute.lanes import ROW
from ...compute.neighbours import MortonTree
from ..device import KERNELS, Backend
from .architecture import Architecture
from .box_tree import BoxTree
from .scan_quality import NOISE_RANGE
from .shape import SCALE, describe, describe_with_torch
from .thinning import Voxels

NEIGHBOURS = 16
NOISE_FEATURES = 2


@dataclass(frozen=True)
class Level:
    neighbours: Tensor  # (n, NEIGHBOURS) int32
    frames: Tensor  # (n, ROW): what the position code is made from; xyz come first
    features: Tensor
    kept: Tensor  # the points that make the next level
    parent: Tensor  # each point's nearest in the next level
    backend: Backend = KERNELS

    def to(self, device: torch.device, backend: Backend) -> "Level":
        tensors = {name: part.to(device) for name, part in vars(self).items() if name != "backend"}
        return Level(**tensors, backend=backend)


def build_levels(
    voxels: Voxels, architecture: Architecture, noise: float | Tensor, backend: Backend = KERNELS
) -> list[Level]:
    """`noise` is the scan's, or each voxel's. The kernels work on the CPU, and torch on any device."""
    make_tree: Any = MortonTree
    shapes_of, device = describe, voxels.centres.device
    if not backend.uses_kernels:
        make_tree = partial(BoxTree, memory_budget=backend.memory_budget)
        shapes_of = partial(describe_with_torch, memory_budget=backend.memory_budget)
    xyz, codes, random_keys = voxels.centres, voxels.codes, voxels.random_keys
    tree, share, levels = make_tree(xyz, codes), 1.0, []
    noise = (
        torch.as_tensor(noise, dtype=xyz.dtype, device=device).clamp(*NOISE_RANGE).expand(len(xyz))
    )
    for ratio in architecture.ratios:
        share /= ratio
        kept = (random_keys <= random_keys.min().clamp(min=share)).nonzero()[:, 0]
        neighbours = torch.as_tensor(tree.nearest(tree, min(NEIGHBOURS, len(xyz))), device=device)
        if len(xyz) < NEIGHBOURS:
            neighbours = neighbours.repeat(1, NEIGHBOURS)[:, :NEIGHBOURS].contiguous()
        frames, features = as_frames(xyz) if architecture.patch else shapes_of(xyz, neighbours)
        if architecture.knows_noise:
            features = _with_noise(features, frames[:, SCALE], noise)
        xyz, codes, random_keys, noise = (
            part.index_select(0, kept) for part in (xyz, codes, random_keys, noise)
        )
        coarser = make_tree(xyz, codes)
        parents = torch.as_tensor(coarser.nearest(tree, 1)[:, 0], device=device)
        levels.append(Level(neighbours, frames, features, kept, parents, backend))
        tree = coarser
    return levels


def _with_noise(features: Tensor, inverse_reach: Tensor, noise: Tensor) -> Tensor:
    """The noise itself, and as a share of the neighbourhood."""
    more = torch.stack([(noise * 100).log(), (noise * inverse_reach).clamp(max=2)], dim=1)
    return torch.cat([features, more], dim=1)


def levels_for(
    device: torch.device,
    voxels: Voxels,
    architecture: Architecture,
    noise: float | Tensor,
    backend: Backend,
) -> list[Level]:
    """Built by the kernels, then sent to the network's device."""
    return [level.to(device, backend) for level in build_levels(voxels, architecture, noise)]


def as_frames(xyz: Tensor) -> tuple[Tensor, Tensor]:
    """The paper preset's frames and features, which hold only the coordinates."""
    return functional.pad(xyz, (0, ROW - 3)), xyz


def as_patch(
    voxels: Voxels, chosen: NDArray[np.intp], size: int, rng: np.random.Generator
) -> Voxels:
    """The paper preset's input: `chosen` (rising), repeated up to `size`, centred on their mean."""
    rows = np.sort(np.r_[chosen, rng.choice(chosen, size - len(chosen))])
    centres = voxels.centres.numpy().take(rows, axis=0)
    centres -= centres.mean(axis=0, dtype=float).astype(np.float32)
    random_keys = (rng.permutation(size) + 0.5) / size
    parts = centres, voxels.codes.numpy()[rows], random_keys, np.searchsorted(rows, chosen)
    return Voxels(*map(torch.from_numpy, parts))
