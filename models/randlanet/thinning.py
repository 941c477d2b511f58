"""Thin a cloud to one point in each voxel, and give each voxel its luck in the random sampling.

The luck is a hash of the voxel's place, so a point's fate does not depend on the order of the
file, on the tile that holds it, on the run, or on the device.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .formulas import floor, formula, real, whole
from .lanes import kernel

VOXELS_ACROSS = 2**21  # three axes share a 63-bit Morton code


class Voxels(NamedTuple):
    """A thinned cloud, in Morton order."""

    centres: Tensor  # (n, 3) float32, from a corner of their own
    codes: Tensor
    luck: Tensor  # uniform on 0 to 1; the lowest last longest
    of_point: Tensor  # each input point's voxel

    def to(self, device: torch.device) -> "Voxels":
        return Voxels(*(part.to(device) for part in self))


def thin(xyz: np.ndarray, grid: float, draw: int = 0) -> Voxels:
    """`xyz` is (n, 3) float64 in metres. Each `draw` gives other luck."""
    corner = np.array([np.floor(column.min() / grid) - 1 for column in xyz.T], np.int64)
    codes = _morton_codes(xyz, grid, corner)
    return Voxels(*map(torch.from_numpy, _thin(xyz, grid, corner, codes, np.argsort(codes), draw)))


def thin_with_torch(xyz: Tensor, grid: float, draw: int = 0) -> Voxels:
    """The same, on the device of `xyz`."""
    cells, corner = _cell(xyz, grid), whole(floor(xyz.amin(dim=0) / grid)) - 1
    codes, of_point, counts = _morton_code(*(cells - corner).T).unique(
        return_inverse=True, return_counts=True
    )
    places = cells.new_empty(len(codes), 3).index_put_((of_point,), cells)
    state = _hash_of(*places.T, draw)
    means = xyz.new_zeros(len(codes), 3).index_add_(0, of_point, xyz) / counts[:, None]
    centres = _centre(means, real(corner), grid, state[:, None], torch.arange(3, device=xyz.device))
    return Voxels(centres.float(), codes, _uniform(state), of_point)


@formula
def _cell(coordinate: Any, grid: float) -> Any:
    # Files store whole millimetres or centimetres: keep those clear of the voxels' faces.
    return whole(floor(coordinate / grid + 0.01234))


@formula
def _morton_code(x: Any, y: Any, z: Any) -> Any:
    return _every_third(x) | _every_third(y) << 1 | _every_third(z) << 2


@formula
def _every_third(bits: Any) -> Any:
    bits = bits & (VOXELS_ACROSS - 1)
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@formula
def _hash_of(x: Any, y: Any, z: Any, draw: int) -> Any:
    return _scramble(_scramble(_scramble(x + draw + 1) + y) + z)


@formula
def _scramble(state: Any) -> Any:
    """Unsigned 64-bit mixing, in the signed integers that every device has."""
    state = state * -0x61C8864680B583EB
    state = (state ^ _top_bits(state, 33)) * -0x40A7B892E31B1A47
    return state ^ _top_bits(state, 35)


@formula
def _top_bits(state: Any, count: int) -> Any:
    return (state >> (64 - count)) & ((1 << count) - 1)


@formula
def _uniform(state: Any) -> Any:
    return real(_top_bits(state, 53)) * 2.0**-53


@formula
def _centre(mean: Any, corner: Any, grid: float, state: Any, axis: Any) -> Any:
    # Rounded coordinates tie many distances. A nudge settles them alike in every tile.
    return mean - corner * grid + (_uniform(_scramble(state + axis)) - 0.5) * grid / 20


@kernel
def _cells_of(xyz: Any, point: int, grid: float) -> Any:
    return _cell(xyz[point, 0], grid), _cell(xyz[point, 1], grid), _cell(xyz[point, 2], grid)


@kernel
def _morton_codes(xyz: Any, grid: float, corner: Any) -> Any:
    codes = np.empty(len(xyz), np.int64)
    for point in range(len(xyz)):
        x, y, z = _cells_of(xyz, point, grid)
        codes[point] = _morton_code(x - corner[0], y - corner[1], z - corner[2])
    return codes


@kernel
def _thin(xyz: Any, grid: float, corner: Any, codes: Any, order: Any, draw: int) -> Any:
    """The parts of `Voxels`."""
    # A loop of its own, so that its reads from all over memory overlap.
    points, rising = np.empty_like(xyz), np.empty_like(codes)
    for rank, point in enumerate(order):
        points[rank, 0], points[rank, 1], points[rank, 2] = (
            xyz[point, 0],
            xyz[point, 1],
            xyz[point, 2],
        )
        rising[rank] = codes[point]
    centres = np.empty((len(xyz), 3), np.float32)
    luck, voxel = np.empty(len(xyz), np.float64), np.empty(len(xyz), np.int32)
    count = start = 0
    while start < len(order):
        stop = start
        while stop < len(order) and rising[stop] == rising[start]:
            voxel[order[stop]] = count
            stop += 1
        state = _hash_of(*_cells_of(points, start, grid), draw)
        rising[count], luck[count] = rising[start], _uniform(state)
        for axis in range(3):
            total = 0.0
            for rank in range(start, stop):
                total += points[rank, axis]
            centres[count, axis] = _centre(total / (stop - start), corner[axis], grid, state, axis)
        count, start = count + 1, stop
    return centres[:count], rising[:count], luck[:count], voxel
