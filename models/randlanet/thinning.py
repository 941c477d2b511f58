"""Thin a cloud to one point in each voxel, and give each voxel a random key for the sampling.

The key is a hash of the voxel's place, so a point's fate does not depend on the order of the
file, on the tile that holds it, on the run, or on the device.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...compute.array_types import Array, Array32, Integers
from ...compute.formulas import Number, Numbers, floor, formula, real, whole
from ...compute.lanes import kernel
from ...compute.neighbours import morton_code

if TYPE_CHECKING:
    import torch


class Voxels(NamedTuple):
    """A thinned cloud, in Morton order. Its parts are arrays from the kernels, or tensors."""

    centres: Any  # (n, 3) float32, from a corner of their own
    codes: Any
    random_keys: Any  # uniform on 0 to 1; the lowest reach the coarsest levels
    of_point: Any  # each input point's voxel

    def to(self, device: "torch.device") -> "Voxels":
        from torch import as_tensor

        return Voxels(*(as_tensor(part, device=device) for part in self))


def thin(xyz: np.ndarray, grid: float, draw: int = 0) -> Voxels:
    """`xyz` is (n, 3) float64 in metres. Each `draw` gives other keys."""
    corner = np.array([np.floor(column.min() / grid) - 1 for column in xyz.T], np.int64)
    codes = _morton_codes(xyz, grid, corner)
    return Voxels(*_thin(xyz, grid, corner, codes, np.argsort(codes), draw))


def thin_with_torch(xyz: "torch.Tensor", grid: float, draw: int = 0) -> Voxels:
    """The same, on the device of `xyz`."""
    import torch

    cells, corner = _cell(xyz, grid), whole(floor(xyz.amin(dim=0) / grid)) - 1
    codes, of_point, counts = morton_code(*(cells - corner).T).unique(
        return_inverse=True, return_counts=True
    )
    places = cells.new_empty(len(codes), 3).index_put_((of_point,), cells)
    state = _hash_of(*places.T, draw)
    means = xyz.new_zeros(len(codes), 3).index_add_(0, of_point, xyz) / counts[:, None]
    centres = _centre(means, real(corner), grid, state[:, None], torch.arange(3, device=xyz.device))
    return Voxels(centres.float(), codes, _uniform(state), of_point)


@formula
def _cell(coordinate: Number, grid: float) -> Number:
    # Files store whole millimetres or centimetres: keep those clear of the voxels' faces.
    return whole(floor(coordinate / grid + 0.01234))


@formula
def _hash_of(x: Number, y: Number, z: Number, draw: int) -> Number:
    return _scramble(_scramble(_scramble(x + draw + 1) + y) + z)


@formula
def _scramble(state: Number) -> Number:
    """Unsigned 64-bit mixing, in the signed integers that every device has."""
    state = state * -0x61C8864680B583EB
    state = (state ^ _top_bits(state, 33)) * -0x40A7B892E31B1A47
    return state ^ _top_bits(state, 35)


@formula
def _top_bits(state: Number, count: int) -> Number:
    return (state >> (64 - count)) & ((1 << count) - 1)


@formula
def _uniform(state: Number) -> Number:
    return real(_top_bits(state, 53)) * 2.0**-53


@formula
def _centre(mean: Number, corner: Number, grid: float, state: Number, axis: Number) -> Number:
    # Rounded coordinates tie many distances. A nudge settles them alike in every tile.
    return mean - corner * grid + (_uniform(_scramble(state + axis)) - 0.5) * grid / 20


@kernel
def _cells_of(xyz: Array, point: int, grid: float) -> Numbers:
    return _cell(xyz[point, 0], grid), _cell(xyz[point, 1], grid), _cell(xyz[point, 2], grid)


@kernel
def _morton_codes(xyz: Array, grid: float, corner: Integers) -> Integers:
    codes = np.empty(len(xyz), np.int64)
    for point in range(len(xyz)):
        x, y, z = _cells_of(xyz, point, grid)
        codes[point] = morton_code(x - corner[0], y - corner[1], z - corner[2])
    return codes


@kernel
def _thin(
    xyz: Array, grid: float, corner: Integers, codes: Integers, order: Integers, draw: int
) -> tuple[Array32, Integers, Array, Integers]:
    """The parts of `Voxels`."""
    # A loop of its own, so that its reads from all over memory overlap.
    points, rising = np.empty_like(xyz), np.empty_like(codes)
    for rank, point in enumerate(order):
        for axis in range(3):
            points[rank, axis] = xyz[point, axis]
        rising[rank] = codes[point]
    centres = np.empty((len(xyz), 3), np.float32)
    random_keys, voxel = np.empty(len(xyz), np.float64), np.empty(len(xyz), np.int32)
    count = start = 0
    while start < len(order):
        stop = start
        while stop < len(order) and rising[stop] == rising[start]:
            voxel[order[stop]] = count
            stop += 1
        state = _hash_of(*_cells_of(points, start, grid), draw)
        rising[count], random_keys[count] = rising[start], _uniform(state)
        for axis in range(3):
            total = 0.0
            for rank in range(start, stop):
                total += points[rank, axis]
            centres[count, axis] = _centre(total / (stop - start), corner[axis], grid, state, axis)
        count, start = count + 1, stop
    return centres[:count], rising[:count], random_keys[:count], voxel
