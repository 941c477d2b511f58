"""Sample a thinned cloud at random into the network's levels."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...compute.lanes import ROW
from ...compute.neighbours import MortonTree
from ..device import KERNELS, Backend
from .architecture import NEIGHBOURS, Architecture
from .scan_quality import NOISE_RANGE
from .shape import describe, describe_with_torch
from .thinning import Voxels

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Level:
    """Its parts are arrays from the kernels, or tensors."""

    neighbours: Any  # (n, NEIGHBOURS) int32
    frames: Any  # (n, ROW): what the position code is made from; xyz come first
    features: Any
    kept: Any  # the points that make the next level
    parent: Any  # each point's nearest in the next level
    backend: Backend = KERNELS

    def to(self, device: "torch.device", backend: Backend) -> "Level":
        from torch import as_tensor

        parts = {name: part for name, part in vars(self).items() if name != "backend"}
        tensors = {name: as_tensor(part, device=device) for name, part in parts.items()}
        return Level(**tensors, backend=backend)


def build_levels(
    voxels: Voxels, architecture: Architecture, noise: Any, backend: Backend = KERNELS
) -> Iterator[Level]:
    """`noise` is the scan's, or each voxel's. The kernels take arrays, and torch tensors on any device."""
    make_tree: Any = MortonTree
    shapes_of: Any = describe
    if not backend.uses_kernels:
        from .box_tree import BoxTree

        make_tree = partial(BoxTree, memory_budget=backend.memory_budget)
        shapes_of = partial(describe_with_torch, memory_budget=backend.memory_budget)
    xyz, codes, random_keys = voxels.centres, voxels.codes, voxels.random_keys
    library = _library_of(xyz)
    tree, share = make_tree(xyz, codes), 1.0
    noises = library.zeros_like(xyz[:, 0])
    noises[:] = noise
    noises = noises.clip(*NOISE_RANGE)
    for ratio in architecture.ratios:
        share /= ratio
        [kept] = library.where(random_keys <= random_keys.min().clip(min=share))
        neighbours = tree.nearest(tree, min(NEIGHBOURS, len(xyz)))
        if len(xyz) < NEIGHBOURS:
            repeated = [neighbours[:, rank % len(xyz)] for rank in range(NEIGHBOURS)]
            neighbours = library.stack(repeated, 1)
        frames, features = (
            as_frames(xyz) if architecture.patch else shapes_of(xyz, neighbours, noises)
        )
        xyz, codes, random_keys, noises = (part[kept] for part in (xyz, codes, random_keys, noises))
        coarser = make_tree(xyz, codes)
        parents = coarser.parents(tree, kept, neighbours)
        features, tree = features[:, : architecture.features], coarser
        yield Level(neighbours, frames, features, kept, parents, backend)
        del neighbours, frames, features


def _library_of(array: Any) -> Any:
    """numpy or torch, for the functions that the two share."""
    return sys.modules[type(array).__module__]


def as_frames(xyz: Any) -> tuple[Any, Any]:
    """The paper preset's frames and features, which hold only the coordinates."""
    return _library_of(xyz).tile(xyz, (1, ROW // 3)), xyz


def as_patch(
    voxels: Voxels, chosen: NDArray[np.intp], size: int, rng: np.random.Generator
) -> Voxels:
    """The paper preset's input: `chosen` (rising), repeated up to `size`, centred on their mean."""
    rows = np.sort(np.r_[chosen, rng.choice(chosen, size - len(chosen))])
    centres = voxels.centres.take(rows, axis=0)
    centres -= centres.mean(axis=0, dtype=float).astype(np.float32)
    random_keys = (rng.permutation(size) + 0.5) / size
    return Voxels(centres, voxels.codes[rows], random_keys, np.searchsorted(rows, chosen))
