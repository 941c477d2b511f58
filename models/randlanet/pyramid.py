"""Sample a thinned cloud at random into the network's levels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from .architecture import Architecture
from .box_tree import BoxTree
from .lanes import ROW
from .neighbours import MortonTree
from .shape import describe, describe_with_torch
from .thinning import Voxels

NEIGHBOURS = 16


@dataclass(frozen=True)
class Level:
    neighbours: Tensor  # (n, NEIGHBOURS) int32
    frames: Tensor  # (n, ROW): what the position code is made from; xyz come first
    features: Tensor
    kept: Tensor  # the points that make the next level
    parent: Tensor  # each point's nearest in the next level
    room: int | None = None  # bytes for a batch of torch's work; None where the kernels do it

    def to(self, device: torch.device, room: int | None) -> "Level":
        tensors = {name: part.to(device) for name, part in vars(self).items() if name != "room"}
        return Level(**tensors, room=room)


def build_levels(
    voxels: Voxels, architecture: Architecture, room: int | None = None
) -> list[Level]:
    """With `room`, torch does it all on the voxels' device."""
    make_tree: Any = partial(BoxTree, room=room) if room else MortonTree
    shapes_of = partial(describe_with_torch, room=room) if room else describe
    xyz, codes, luck = voxels.centres, voxels.codes, voxels.luck
    tree, share, levels = make_tree(xyz, codes), 1.0, []
    for ratio in architecture.ratios:
        share /= ratio
        kept = (luck <= luck.min().clamp(min=share)).nonzero()[:, 0]
        neighbours = tree.nearest(tree, min(NEIGHBOURS, len(xyz)))
        if len(xyz) < NEIGHBOURS:
            neighbours = neighbours.repeat(1, NEIGHBOURS)[:, :NEIGHBOURS].contiguous()
        frames, features = as_frames(xyz) if architecture.patch else shapes_of(xyz, neighbours)
        xyz, codes, luck = (part.index_select(0, kept) for part in (xyz, codes, luck))
        coarser = make_tree(xyz, codes)
        levels.append(
            Level(neighbours, frames, features, kept, coarser.nearest(tree, 1)[:, 0], room)
        )
        tree = coarser
    return levels


def levels_for(
    device: torch.device, voxels: Voxels, architecture: Architecture, room: int | None
) -> list[Level]:
    """Built by the kernels, then sent to the network's device."""
    return [level.to(device, room) for level in build_levels(voxels, architecture)]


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
    luck = (rng.permutation(size) + 0.5) / size
    parts = centres, voxels.codes.numpy()[rows], luck, np.searchsorted(rows, chosen)
    return Voxels(*map(torch.from_numpy, parts))
