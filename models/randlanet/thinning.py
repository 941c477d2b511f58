"""Thin a cloud to one point in each voxel, and give each voxel a random key for the sampling.

The key is a hash of the voxel's place, so a point's fate does not depend on the order of the
file, on the tile that holds it, on the run, or on the device.
"""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...compute.array_types import Array, Array32, Integers
from ...compute.formulas import Number, Numbers, floor, formula, real, whole
from ...compute.lanes import kernel
from ...compute.neighbours import morton_code
from ...compute.threads import for_blocks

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
    order = np.argsort(codes)
    rising = codes.take(order)
    starts = np.flatnonzero(np.r_[True, rising[1:] != rising[:-1], True])
    count = len(starts) - 1
    centres, of_point = np.empty((count, 3), np.float32), np.empty(len(xyz), np.int32)
    voxels = Voxels(centres, rising.take(starts[:-1]), np.empty(count), of_point)
    inputs = xyz, grid, corner, order, starts, draw
    for_blocks(
        partial(_fill_voxels, *inputs, centres, voxels.random_keys, of_point), count, 100_000
    )
    return voxels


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
def _fill_voxels(
    xyz: Array,
    grid: float,
    corner: Integers,
    order: Integers,
    starts: Integers,
    draw: int,
    centres: Array32,
    random_keys: Array,
    of_point: Integers,
    first: int,
    last: int,
) -> None:
    """Those from `first` up to `last`. `starts` has each one's place in the `order` of the points."""
    # A loop of its own, so that its reads from all over memory overlap.
    points = np.empty((starts[last] - starts[first], 3))
    for rank in range(len(points)):
        for axis in range(3):
            points[rank, axis] = xyz[order[starts[first] + rank], axis]
    for voxel in range(first, last):
        start, stop = starts[voxel] - starts[first], starts[voxel + 1] - starts[first]
        state = _hash_of(*_cells_of(points, start, grid), draw)
        random_keys[voxel] = _uniform(state)
        for rank in range(starts[voxel], starts[voxel + 1]):
            of_point[order[rank]] = voxel
        for axis in range(3):
            total = 0.0
            for rank in range(start, stop):
                total += points[rank, axis]
            centres[voxel, axis] = _centre(total / (stop - start), corner[axis], grid, state, axis)
