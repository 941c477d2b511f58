"""A trial's grid of plots."""

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..messages import PhytomassError


def in_ring_order(corners: Array) -> Array:
    """Four corners going round. If the last two were given in reading order, they are swapped."""
    for ring in (corners, corners[[0, 1, 3, 2]], corners[[0, 2, 1, 3]]):
        sides = np.roll(ring, -1, axis=0) - ring
        turns = sides[:, 0] * np.roll(sides[:, 1], -1) - sides[:, 1] * np.roll(sides[:, 0], -1)
        if (turns > 0).all() or (turns < 0).all():
            return ring
    raise PhytomassError("The four corners do not make a convex shape.")


def _spans(length: float, count: int, alley: float, size: float | None, what: str) -> Array:
    """Where each plot starts and stops, as shares of one side of the trial."""
    size = size or (length - (count - 1) * alley) / count
    if size <= 0 or size * count > length * 1.01:
        raise PhytomassError(
            f"{count} {what} with these sizes do not fit in the {length:.2f} m between the corners."
        )
    starts = np.linspace(0, length - size, count) if count > 1 else np.array([(length - size) / 2])
    return np.c_[starts, starts + size] / length


def grid_corners(
    ring: Array,
    shape: tuple[int, int],
    alleys: tuple[float, float],
    sizes: tuple[float | None, float | None],
) -> Array:
    """(ranges, rows, 4, 2), spread evenly between the trial's corners. Pairs are range, then row."""
    sides = np.linalg.norm(np.roll(ring, -1, axis=0) - ring, axis=1)
    along = _spans(sides[1::2].mean(), shape[0], alleys[0], sizes[0], "ranges")[
        :, None, [0, 0, 1, 1], None
    ]
    across = _spans(sides[::2].mean(), shape[1], alleys[1], sizes[1], "rows")[
        None, :, [0, 1, 1, 0], None
    ]
    near, far = ring[0] + across * (ring[1] - ring[0]), ring[3] + across * (ring[2] - ring[3])
    return np.asarray(near + along * (far - near))


def numbering(shape: tuple[int, int], *, serpentine: bool, by_row: bool) -> NDArray[np.int64]:
    """Each plot's place in the order of sowing, from 0."""
    numbers = np.arange(shape[0] * shape[1]).reshape(shape[::-1] if by_row else shape)
    if serpentine:
        numbers[1::2] = numbers[1::2, ::-1].copy()
    return numbers.T if by_row else numbers
