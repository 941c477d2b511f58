"""Triangles, shaped (n, 3 corners, 3), for the parts of plants and for the ground."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..compute.directions import unit

Array = NDArray[np.float64]
UP = np.array([0.0, 0.0, 1.0])


def areas(triangles: Array) -> Array:
    first, second, third = triangles.transpose(1, 0, 2)
    return np.linalg.norm(np.cross(second - first, third - first), axis=1) / 2


def sheets(grids: Array) -> Array:
    """Triangles over grids of vertices (n, rows, columns, 3), grid by grid and row by row."""
    a, b, c, d = grids[:, :-1, :-1], grids[:, 1:, :-1], grids[:, :-1, 1:], grids[:, 1:, 1:]
    return np.stack([a, b, c, c, b, d], axis=3).reshape(-1, 3, 3)


def tubes(axes: Array, radii: Array, sides: int) -> Array:
    """Tubes round lines (n, joints, 3). `radii` is (n, joints, 1), or (n, joints, sides + 1)."""
    along = unit(np.gradient(axes, axis=1))
    across = unit(np.cross(along, np.cross(axes[:, -1:] - axes[:, :1], [0.53, 0.81, 0.25])))
    angle = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = across[:, :, None] * np.cos(angle) + np.cross(along, across)[:, :, None] * np.sin(angle)
    return sheets(axes[:, :, None] + ring * radii[..., None])


def tube_volume(axes: Array, radii: Array, sides: int) -> float:
    """Within the flat sides of those tubes."""
    radii = np.broadcast_to(radii, (*axes.shape[:2], sides + 1))
    sections = (radii[..., 1:] * radii[..., :-1]).sum(axis=2) * np.sin(2 * np.pi / sides) / 2
    first, last = sections[:, :-1], sections[:, 1:]
    lengths = np.linalg.norm(np.diff(axes, axis=1), axis=2)
    return float((lengths * (first + last + np.sqrt(first * last)) / 3).sum())


def blades(bases: Array, normals: Array, length: float, width: float, headings: Array) -> Array:
    """One triangle for each leaf, pointing as near to its heading as its normal allows."""
    side = unit(np.cross(normals, headings))
    tips = bases + unit(np.cross(side, normals)) * length
    return np.stack([bases - side * width / 2, bases + side * width / 2, tips], axis=1)


def ground(elevation: Callable[[Array], Array], low: Array, high: Array, step: float) -> Array:
    axes = [np.arange(start, stop + step, step) for start, stop in zip(low, high, strict=True)]
    xy = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return sheets(np.dstack([xy, elevation(xy)])[None])


def uneven_slope(rng: np.random.Generator, slope: float, relief: float) -> Callable[[Array], Array]:
    """A tilted plane with swells 6 to 25 m long, whose standard deviation is `relief`."""
    heading, phase = rng.uniform(0, 2 * np.pi, (2, 7))
    directions = np.stack([np.cos(heading), np.sin(heading)])
    waves = directions[:, 1:] * 2 * np.pi / rng.uniform(6, 25, 6)

    def elevation(xy: Array) -> Array:
        swell = np.sin(xy @ waves + phase[1:]).sum(axis=-1) * relief / np.sqrt(3)
        return np.asarray(slope * xy @ directions[:, 0] + swell)

    return elevation
