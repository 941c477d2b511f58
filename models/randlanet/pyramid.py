"""Thin a cloud to a grid, then sample it at random into the network's levels.

The random draw is a hash of each voxel's place, so a point's fate does not depend on the order
of the file, on the tile that holds it, or on the run.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .architecture import Architecture
from .lanes import kernel
from .neighbours import MortonTree
from .shape import describe

NEIGHBOURS = 16
VOXELS_ACROSS = 2**21  # three axes share a 63-bit Morton code


@dataclass(frozen=True)
class Voxels:
    """A thinned cloud, in Morton order."""

    centres: NDArray[np.float32]  # (n, 3), from a corner of their own
    codes: NDArray[np.int64]
    luck: NDArray[np.float64]  # uniform on 0 to 1; the lowest last longest
    of_point: NDArray[np.int32]  # each input point's voxel


@dataclass(frozen=True)
class Level:
    neighbours: NDArray[np.int32]  # (n, NEIGHBOURS)
    frames: NDArray[np.float32]  # what the position code is made from; xyz come first
    features: NDArray[np.float32]
    kept: NDArray[np.intp]  # the points that make the next level
    parent: NDArray[np.int32]  # each point's nearest in the next level
    on_device: dict[str, Any] = field(default_factory=dict)  # a cache of copies of the above


def thin(xyz: NDArray[np.float64], grid: float, draw: int = 0) -> Voxels:
    """`xyz` is (n, 3) in metres. Each `draw` gives other luck."""
    corner = np.array([np.floor(column.min() / grid) - 1 for column in xyz.T], np.int64)
    codes = _morton_codes(xyz, grid, corner)
    return Voxels(*_thin(xyz, grid, corner, codes, np.argsort(codes), draw))


def build_levels(voxels: Voxels, architecture: Architecture) -> list[Level]:
    codes, luck, share = voxels.codes, voxels.luck, 1.0
    tree, levels = MortonTree(voxels.centres, codes), []
    for ratio in architecture.ratios:
        share /= ratio
        kept = np.flatnonzero(luck <= max(share, luck.min()))
        codes, luck = codes[kept], luck[kept]
        coarser = MortonTree(tree.xyz[kept], codes)
        neighbours = tree.nearest(tree, NEIGHBOURS)
        frames, features = (
            (tree.xyz, tree.xyz) if architecture.patch else describe(tree.xyz, neighbours)
        )
        levels.append(Level(neighbours, frames, features, kept, coarser.nearest(tree, 1)[:, 0]))
        tree = coarser
    return levels


def as_patch(
    voxels: Voxels, chosen: NDArray[np.intp], size: int, rng: np.random.Generator
) -> Voxels:
    """The paper preset's input: `chosen` (rising), repeated up to `size`, centred on their mean."""
    rows = np.sort(np.r_[chosen, rng.choice(chosen, size - len(chosen))])
    centres = voxels.centres[rows]
    centres = centres - centres.mean(axis=0, dtype=float).astype(np.float32)
    luck = (rng.permutation(size) + 0.5) / size
    return Voxels(centres, voxels.codes[rows], luck, np.searchsorted(rows, chosen).astype(np.int32))


@kernel
def _cell(coordinate: float, grid: float) -> Any:
    # Files store whole millimetres or centimetres: keep those clear of the voxels' faces.
    return np.int64(np.floor(coordinate / grid + 0.01234))


@kernel
def _morton_codes(xyz: Any, grid: float, corner: Any) -> Any:
    codes = np.zeros(len(xyz), np.int64)
    for point in range(len(xyz)):
        for axis in range(3):
            bits = (_cell(xyz[point, axis], grid) - corner[axis]) & (VOXELS_ACROSS - 1)
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            bits = (bits | bits << 2) & 0x1249249249249249
            codes[point] |= bits << axis
    return codes


@kernel
def _scramble(state: Any, number: int) -> Any:
    state = (state + np.uint64(number)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return state ^ (state >> np.uint64(29))


@kernel
def _thin(xyz: Any, grid: float, corner: Any, codes: Any, order: Any, draw: int) -> Any:
    """Each voxel's centroid, code and uniform random number, and each point's voxel."""
    centres = np.empty((len(xyz), 3), np.float32)
    distinct = np.empty(len(xyz), np.int64)
    luck = np.empty(len(xyz), np.float64)
    voxel = np.empty(len(xyz), np.int32)
    count = start = 0
    while start < len(order):
        first, stop = order[start], start
        while stop < len(order) and codes[order[stop]] == codes[first]:
            voxel[order[stop]] = count
            stop += 1
        state = np.uint64(draw + 1)
        for axis in range(3):
            state = _scramble(state, _cell(xyz[first, axis], grid))
        distinct[count], luck[count] = codes[first], (state >> np.uint64(11)) * 2.0**-53
        for axis in range(3):
            total = 0.0
            for rank in range(start, stop):
                total += xyz[order[rank], axis]
            # Rounded coordinates tie many distances. A nudge settles them alike in every tile.
            nudge = ((_scramble(state, axis) >> np.uint64(11)) * 2.0**-53 - 0.5) * grid / 20
            centres[count, axis] = total / (stop - start) - corner[axis] * grid + nudge
        count, start = count + 1, stop
    return centres[:count], distinct[:count], luck[:count], voxel
