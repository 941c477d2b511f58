"""The shape of each neighbourhood: the compact network's only features."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...compute.array_types import Array32, Integers
from ...compute.formulas import Number, Numbers, acos, at_least, cos, formula, log, sqrt, where
from ...compute.lanes import ROW, kernel
from ...compute.threads import for_blocks

SHAPE_FEATURES = 8
# A frame is position (3), 1 / mean neighbour distance, main axis (3), normal (3), log of spread,
# and a spare that fills it up to a ROW.
SCALE, AXIS, NORMAL, SPREAD = 3, 4, 7, 10

_POINT_BYTES = 1500  # the most that torch takes for a point while it is described


def describe(xyz: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's frame, and its eight shape features."""
    frames = np.empty((len(xyz), ROW), np.float32)
    features = np.empty((len(xyz), SHAPE_FEATURES), np.float32)
    work = partial(_describe, xyz.numpy(), neighbours.numpy(), frames, features)
    for_blocks(work, len(xyz), 16384)
    return torch.from_numpy(frames), torch.from_numpy(features)


def describe_with_torch(
    xyz: Tensor, neighbours: Tensor, memory_budget: int
) -> tuple[Tensor, Tensor]:
    """The same on any device that has float64, within `memory_budget` bytes."""
    frames, features = functional.pad(xyz, (0, ROW - 3)), xyz.new_empty(len(xyz), SHAPE_FEATURES)
    size = max(memory_budget // _POINT_BYTES, 1)
    for start in range(0, len(xyz), size):
        rows = slice(start, start + size)
        offsets = functional.embedding(neighbours[rows], xyz).sub_(xyz[rows, None])
        means = [term.mean(dim=1, dtype=torch.float64) for term in moments(*offsets.unbind(dim=2))]
        frame, numbers = shape_of(means)
        frames[rows, SCALE : SPREAD + 1] = torch.stack(frame, dim=1)
        features[rows] = torch.stack(numbers, dim=1)
    return frames, features


@formula
def moments(x: Number, y: Number, z: Number) -> Numbers:
    """Of the offset to a neighbour. `shape_of` takes their means."""
    return x, y, z, x * x, y * y, z * z, x * y, x * z, y * z, sqrt(x * x + y * y + z * z)


@formula
def shape_of(means: Numbers) -> tuple[Numbers, Numbers]:
    """The frame from SCALE to SPREAD, and the features. Nearly equal eigenvalues need float64."""
    x, y, z, xx, yy, zz, xy, xz, yz, reach = means
    xx, yy, zz, xy, xz, yz = xx - x * x, yy - y * y, zz - z * z, xy - x * y, xz - x * z, yz - y * z
    total = at_least(xx + yy + zz, 1e-10)
    unit, spread = 1 / total, log(total) / 2
    matrix = (xx * unit, yy * unit, zz * unit, xy * unit, xz * unit, yz * unit)
    largest, middle, smallest = _eigenvalues(matrix)
    axis, normal = _eigenvector(matrix, largest), _eigenvector(matrix, smallest)
    return (1 / at_least(reach, 1e-5), *axis, *normal, spread), (
        sqrt(largest),
        sqrt(middle),
        sqrt(smallest),
        abs(axis[2]),
        abs(axis[0] * normal[1] - axis[1] * normal[0]),
        abs(normal[2]),
        spread,
        sqrt((x * x + y * y + z * z) * unit),
    )


@formula
def _eigenvalues(matrix: Numbers) -> Numbers:
    """Of a symmetric 3×3 matrix with trace 1, falling: the trigonometric root of its cubic."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    radius = sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-12
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    ratio = at_least(determinant / (2 * radius * radius * radius), -1.0)
    cosine = cos(acos(where(ratio < 1, ratio, 1.0)) / 3)
    largest = 1 / 3 + 2 * radius * cosine
    smallest = at_least(1 / 3 - radius * (cosine + sqrt(3 * (1 - cosine * cosine))), 0.0)
    return largest, at_least(1 - largest - smallest, 0.0), smallest


@formula
def _eigenvector(matrix: Numbers, value: Number) -> Numbers:
    """The longest cross product of two rows of `matrix - value·I`, made unit."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx - value, yy - value, zz - value
    best = _longer(
        (0.0, 0.0, 1e-15, 1e-30), xy * yz - xz * yy, xz * xy - xx * yz, xx * yy - xy * xy
    )
    best = _longer(best, xy * zz - xz * yz, xz * xz - xx * zz, xx * yz - xy * xz)
    x, y, z, square = _longer(best, yy * zz - yz * yz, yz * xz - xy * zz, xy * yz - yy * xz)
    inverse = 1 / sqrt(square)
    return x * inverse, y * inverse, z * inverse


@formula
def _longer(best: Numbers, x: Number, y: Number, z: Number) -> Numbers:
    """A vector is x, y, z and its squared length."""
    square = x * x + y * y + z * z
    wins = square > best[3]
    return (
        where(wins, x, best[0]),
        where(wins, y, best[1]),
        where(wins, z, best[2]),
        where(wins, square, best[3]),
    )


@kernel
def _describe(
    xyz: Array32, neighbours: Integers, frames: Array32, features: Array32, start: int, stop: int
) -> None:
    """Fill `frames` (n, ROW) and `features` (n, SHAPE_FEATURES) from `start` to `stop`."""
    means, share = np.empty(10), 1 / neighbours.shape[1]
    for point in range(start, stop):
        means[:] = 0
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        for rank in range(neighbours.shape[1]):
            other = np.uint32(neighbours[point, rank])
            terms = moments(xyz[other, 0] - x, xyz[other, 1] - y, xyz[other, 2] - z)
            for index in range(10):
                means[index] += terms[index] * share
        frame, numbers = shape_of(means)
        frames[point, 0], frames[point, 1], frames[point, 2], frames[point, ROW - 1] = x, y, z, 0
        for index in range(SHAPE_FEATURES):
            frames[point, SCALE + index], features[point, index] = frame[index], numbers[index]
