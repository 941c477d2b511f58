"""Unit vectors."""

import numpy as np

from .array_types import Array


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def frames_along(axes: Array) -> Array:
    """(n, 3, 3): two directions across each axis, and then the axis, as rows."""
    across = unit(np.cross(axes, np.eye(3)[np.abs(axes).argmin(axis=1)]))
    return np.stack([across, np.cross(axes, across), axes], axis=1)
