"""The shape of each neighbourhood: the compact network's only features."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...compute.array_types import Array32, Integers
from ...compute.formulas import Number, Numbers, at_least, formula, log, sqrt, where
from ...compute.lanes import LANES, ROW, kernel, load, splat, store
from ...compute.threads import for_blocks
from .architecture import NEIGHBOURS, NOISE_FEATURES, SHAPE_FEATURES

if TYPE_CHECKING:
    from torch import Tensor

_FEATURES = SHAPE_FEATURES + NOISE_FEATURES
# A frame is position (3), 1 / mean neighbour distance, main axis (3), normal (3), log of spread,
# and a spare that fills it up to a ROW.
SCALE, AXIS, NORMAL, SPREAD = 3, 4, 7, 10
_FRAME = SPREAD + 1 - SCALE  # the numbers of it that `shape_of` gives

_THIRD = (
    *(-0.000161226219, 0.001003648908, -0.002963042183, 0.00578687481, -0.00903192536),
    *(0.01307774213, -0.019676714452, 0.033759311799, -0.077350224933, 0.499999999787),
)
_POINT_BYTES = 1500  # the most that torch takes for a point while it is described


def describe(xyz: Array32, neighbours: Integers, noise: Array32) -> tuple[Array32, Array32]:
    """Each point's frame, and its features: eight of shape, and then two of the scan's noise."""
    frames = np.empty((len(xyz), ROW), np.float32)
    features = np.empty((len(xyz), _FEATURES), np.float32)
    for_blocks(partial(_describe, xyz, neighbours, noise, frames, features), len(xyz), 16384)
    return frames, features


def describe_with_torch(
    xyz: "Tensor", neighbours: "Tensor", noise: "Tensor", memory_budget: int
) -> tuple["Tensor", "Tensor"]:
    """The same on any device that has float64, within `memory_budget` bytes."""
    import torch
    from torch.nn import functional

    frames, features = functional.pad(xyz, (0, ROW - 3)), xyz.new_empty(len(xyz), _FEATURES)
    size = max(memory_budget // _POINT_BYTES, 1)
    for start in range(0, len(xyz), size):
        rows = slice(start, start + size)
        offsets = functional.embedding(neighbours[rows], xyz).sub_(xyz[rows, None])
        means = [term.mean(dim=1, dtype=torch.float64) for term in moments(*offsets.unbind(dim=2))]
        frame, numbers = shape_of(means, noise[rows].double())
        frames[rows, SCALE : SPREAD + 1] = torch.stack(frame, dim=1)
        features[rows] = torch.stack(numbers, dim=1)
    return frames, features


@formula
def moments(x: Number, y: Number, z: Number) -> Numbers:
    """Of the offset to a neighbour. `shape_of` takes their means."""
    return x, y, z, x * x, y * y, z * z, x * y, x * z, y * z, sqrt(x * x + y * y + z * z)


@formula
def shape_of(means: Numbers, noise: Number) -> tuple[Numbers, Numbers]:
    """The frame from SCALE to SPREAD, and the features. Nearly equal eigenvalues need float64."""
    x, y, z, xx, yy, zz, xy, xz, yz, reach = means
    xx, yy, zz, xy, xz, yz = xx - x * x, yy - y * y, zz - z * z, xy - x * y, xz - x * z, yz - y * z
    total = at_least(xx + yy + zz, 1e-10)
    unit, spread = 1 / total, log(total) / 2
    matrix = (xx * unit, yy * unit, zz * unit, xy * unit, xz * unit, yz * unit)
    largest, middle, smallest = _eigenvalues(matrix)
    axis, normal = _eigenvector(matrix, largest), _eigenvector(matrix, smallest)
    scale = 1 / at_least(reach, 1e-5)
    return (scale, *axis, *normal, spread), (
        sqrt(largest),
        sqrt(middle),
        sqrt(smallest),
        abs(axis[2]),
        abs(axis[0] * normal[1] - axis[1] * normal[0]),
        abs(normal[2]),
        spread,
        sqrt((x * x + y * y + z * z) * unit),
        log(noise * 100),
        where(noise * scale < 2, noise * scale, 2.0),  # as a share of the neighbourhood
    )


@formula
def _eigenvalues(matrix: Numbers) -> Numbers:
    """Of a symmetric 3×3 matrix with trace 1, falling: the trigonometric root of its cubic."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    radius = sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-12
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    ratio = at_least(determinant / (2 * radius * radius * radius), -1.0)
    cosine = _cosine_of_third(where(ratio < 1, ratio, 1.0))
    largest = 1 / 3 + 2 * radius * cosine
    smallest = at_least(1 / 3 - radius * (cosine + sqrt(3 * (1 - cosine * cosine))), 0.0)
    return largest, at_least(1 - largest - smallest, 0.0), smallest


@formula
def _cosine_of_third(cosine: Number) -> Number:
    """cos(acos(x) / 3) to a part in a billion, by a fit in the cosine of half the angle."""
    half = sqrt((1 + cosine) / 2)
    series = _THIRD[0]
    for coefficient in _THIRD[1:]:
        series = series * half + coefficient
    return 1 - (1 - half) * series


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


@formula
def _five_means(sums: Array32, row: int, lane: int) -> Numbers:
    """As a tuple, since a view of the column would keep LLVM to one point at a time."""
    share = 1 / NEIGHBOURS
    a, b, c = sums[row, lane], sums[row + 1, lane], sums[row + 2, lane]
    return a * share, b * share, c * share, sums[row + 3, lane] * share, sums[row + 4, lane] * share


@kernel
def _describe(
    xyz: Array32,
    neighbours: Integers,
    noise: Array32,
    frames: Array32,
    features: Array32,
    start: int,
    stop: int,
) -> None:
    """Fill `frames` (n, ROW) and `features` (n, _FEATURES) from `start` to `stop`."""
    # A point in each lane, and in each column of these, so that LLVM too can take several at once.
    offsets, sums = np.empty((3, LANES), np.float32), np.empty((10, LANES), np.float32)
    noises, results = np.empty(LANES), np.empty((_FRAME + _FEATURES, LANES), np.float32)
    for first in range(start, stop, LANES):
        for index in range(10):
            store(sums, index * LANES, splat(0.0))
        for rank in range(NEIGHBOURS):
            for lane in range(LANES):
                point = np.uint64(min(first + lane, stop - 1))
                other = np.uint32(neighbours[point, rank])
                for axis in range(3):
                    offsets[axis, lane] = xyz[other, axis] - xyz[point, axis]
            terms = moments(load(offsets, 0), load(offsets, LANES), load(offsets, 2 * LANES))
            for index in range(10):
                store(sums, index * LANES, load(sums, index * LANES) + terms[index])
        for lane in range(LANES):
            noises[lane] = noise[min(first + lane, stop - 1)]
        for lane in range(LANES):
            means = (*_five_means(sums, 0, lane), *_five_means(sums, 5, lane))
            frame, numbers = shape_of(means, noises[lane])
            for index in range(_FRAME):
                results[index, lane] = frame[index]
            for index in range(_FEATURES):
                results[_FRAME + index, lane] = numbers[index]
        for row in range(first, min(first + LANES, stop)):
            for axis in range(3):
                frames[row, axis] = xyz[row, axis]
            for index in range(_FRAME):
                frames[row, SCALE + index] = results[index, row - first]
            frames[row, ROW - 1] = 0
            for index in range(_FEATURES):
                features[row, index] = results[_FRAME + index, row - first]
