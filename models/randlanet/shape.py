"""The shape of each neighbourhood, and how each neighbour lies in it: the network's only inputs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..parallel import for_blocks
from .lanes import kernel

SHAPE_FEATURES = 8
POSITION_CODE = 12
# A frame is position (3), 1 / mean neighbour distance, main axis (3), normal (3), log of spread.
SCALE, AXIS, NORMAL, SPREAD, _FRAME = 3, 4, 7, 10, 11

Floats = NDArray[np.float32]


def describe(xyz: Floats, neighbours: NDArray[np.int32]) -> tuple[Floats, Floats]:
    """Each point's frame, and its eight shape features."""
    frames = np.empty((len(xyz), _FRAME), np.float32)
    features = np.empty((len(xyz), SHAPE_FEATURES), np.float32)
    for_blocks(
        lambda start, stop: _describe(xyz, neighbours, start, stop, frames, features),
        len(xyz),
        65536,
    )
    return frames, features


@kernel
def _eigenvector(matrix: Any, value: float) -> tuple[float, float, float]:
    """The longest cross product of two rows of `matrix - value·I`, made unit."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx - value, yy - value, zz - value
    best, longest = (0.0, 0.0, 1e-15), 1e-30
    for x, y, z in (
        (xy * yz - xz * yy, xz * xy - xx * yz, xx * yy - xy * xy),
        (xy * zz - xz * yz, xz * xz - xx * zz, xx * yz - xy * xz),
        (yy * zz - yz * yz, yz * xz - xy * zz, xy * yz - yy * xz),
    ):
        if x * x + y * y + z * z > longest:
            best, longest = (x, y, z), x * x + y * y + z * z
    inverse = 1 / math.sqrt(longest)
    return best[0] * inverse, best[1] * inverse, best[2] * inverse


@kernel
def _eigenvalues(matrix: Any) -> tuple[float, float, float]:
    """Of a symmetric 3×3 matrix with trace 1, falling: the trigonometric root of its cubic."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    radius = (
        math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-12
    )
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    cosine = math.cos(math.acos(min(max(determinant / (2 * radius**3), -1.0), 1.0)) / 3)
    largest = 1 / 3 + 2 * radius * cosine
    smallest = max(1 / 3 - radius * (cosine + math.sqrt(3 * (1 - cosine * cosine))), 0.0)
    return largest, max(1 - largest - smallest, 0.0), smallest


@kernel
def _describe(xyz: Any, neighbours: Any, start: int, stop: int, frames: Any, features: Any) -> None:
    share = 1 / neighbours.shape[1]
    for point in range(start, stop):
        x = y = z = xx = yy = zz = xy = xz = yz = reach = 0.0
        for rank in range(neighbours.shape[1]):
            other = np.uint32(neighbours[point, rank])
            dx, dy = xyz[other, 0] - xyz[point, 0], xyz[other, 1] - xyz[point, 1]
            dz = xyz[other, 2] - xyz[point, 2]
            x, y, z = x + dx, y + dy, z + dz
            xx, yy, zz = xx + dx * dx, yy + dy * dy, zz + dz * dz
            xy, xz, yz = xy + dx * dy, xz + dx * dz, yz + dy * dz
            reach += np.sqrt(dx * dx + dy * dy + dz * dz)
        x, y, z = x * share, y * share, z * share
        xx, yy, zz = xx * share - x * x, yy * share - y * y, zz * share - z * z
        xy, xz, yz = xy * share - x * y, xz * share - x * z, yz * share - y * z
        total = max(xx + yy + zz, 1e-10)
        unit = 1 / total
        matrix = (xx * unit, yy * unit, zz * unit, xy * unit, xz * unit, yz * unit)
        values = _eigenvalues(matrix)
        axis, normal = _eigenvector(matrix, values[0]), _eigenvector(matrix, values[2])
        for index in range(3):
            frames[point, index] = xyz[point, index]
            frames[point, AXIS + index] = axis[index]
            frames[point, NORMAL + index] = normal[index]
            features[point, index] = math.sqrt(values[index])
        frames[point, SCALE] = 1 / max(reach * share, 1e-5)
        frames[point, SPREAD] = math.log(total) / 2
        features[point, 3] = abs(axis[2])
        features[point, 4] = abs(axis[0] * normal[1] - axis[1] * normal[0])
        features[point, 5] = abs(normal[2])
        features[point, 6] = frames[point, SPREAD]
        features[point, 7] = math.sqrt((x * x + y * y + z * z) * unit)


@kernel
def _along(frames: Any, point: int, column: int, x: float, y: float, z: float) -> Any:
    # An eigenvector has no sign.
    return abs(
        frames[point, column] * x + frames[point, column + 1] * y + frames[point, column + 2] * z
    )


@kernel
def fill_position_code(frames: Any, neighbours: Any, point: int, code: Any) -> None:
    """Write `code` (neighbours, POSITION_CODE) for one point. It holds no absolute coordinate."""
    scale = frames[point, SCALE]
    for rank in range(neighbours.shape[1]):
        other = np.uint32(neighbours[point, rank])
        x = (frames[other, 0] - frames[point, 0]) * scale
        y = (frames[other, 1] - frames[point, 1]) * scale
        z = (frames[other, 2] - frames[point, 2]) * scale
        code[rank, 0] = 1  # carries the bias
        code[rank, 1], code[rank, 2], code[rank, 3] = x, y, z
        code[rank, 4] = np.sqrt(x * x + y * y + z * z)
        code[rank, 5] = frames[other, SPREAD] - frames[point, SPREAD]
        for slot, column in ((6, AXIS), (9, NORMAL)):
            u, v, w = frames[other, column], frames[other, column + 1], frames[other, column + 2]
            code[rank, slot] = _along(frames, point, column, x, y, z)
            code[rank, slot + 1] = _along(frames, other, column, x, y, z)
            code[rank, slot + 2] = _along(frames, point, column, u, v, w)
