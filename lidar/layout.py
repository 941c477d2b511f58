"""A trial's grid of plots, and its fit to a scan."""

import numpy as np
from numpy.typing import NDArray

from .. import PhytomassError
from .common import Array

MOST_SHIFT, MOST_TURN = 0.6, np.radians(2)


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


def moved(xy: Array, centre: Array, move: Array) -> Array:
    """Turned about `centre` by move[2], then shifted by move[:2]."""
    cos, sin = np.cos(move[2]), np.sin(move[2])
    return np.asarray((xy - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre + move[:2])


def snap(plots: Array, xy: Array, heights: NDArray[np.floating]) -> Array:
    """The move, about the mean corner, that puts most canopy within `plots` (n, 4, 2)."""
    from scipy.ndimage import gaussian_filter, map_coordinates
    from scipy.optimize import minimize

    corners = plots.reshape(-1, 2)
    centre, radius = (
        corners.mean(axis=0),
        np.linalg.norm(corners - corners.mean(axis=0), axis=1).max(),
    )
    margin = MOST_SHIFT + MOST_TURN * radius + 1
    low, high = corners.min(axis=0) - margin, corners.max(axis=0) + margin
    near = ((xy > low) & (xy < high)).all(axis=1) & np.isfinite(heights)
    if near.sum() < 20 * len(plots):
        raise PhytomassError(
            "The cloud has too few points on the grid to snap it. Check the corners and CRS."
        )
    pixel = max(0.04, np.sqrt((high - low).prod() / 2e7))
    bins = [np.arange(start, stop + pixel, pixel) for start, stop in zip(low, high, strict=True)]
    # Canopy or not, whatever its height: a tall plot must not pull the grid towards itself.
    canopy = heights[near] > 0.25 * np.percentile(heights[near], 90)
    blur = max(0.1, 1.5 * np.sqrt((high - low).prod() / near.sum())) / pixel
    hits, returns = (
        gaussian_filter(np.histogramdd(xy[near], bins, weights=w)[0], blur) for w in (canopy, None)
    )
    cover = hits / np.maximum(returns, 0.2 * np.median(returns[returns > 0]))
    across, along = np.random.default_rng(0).random((2, len(plots), 60_000 // len(plots) + 1, 1))
    probes = (
        plots[:, None, 0]
        + across * (plots[:, None, 1] - plots[:, None, 0])
        + along * (plots[:, None, 3] - plots[:, None, 0])
    ).reshape(-1, 2)

    def bareness(move: Array, every: int = 1) -> float:
        at = (moved(probes[::every], centre, move / [1, 1, radius]) - low) / pixel - 0.5
        return -float(map_coordinates(cover, at.T, order=1).mean())

    shifts = np.linspace(-MOST_SHIFT, MOST_SHIFT, 9)
    turns = np.linspace(-1, 1, 2 * int(MOST_TURN * radius / 0.25) + 3) * MOST_TURN * radius
    tries = np.stack(np.meshgrid(shifts, shifts, turns), axis=-1).reshape(-1, 3)
    # Rows repeat, so of two equal fits the nearer is the one meant.
    costs = np.array([bareness(move, 13) for move in tries])
    if np.ptp(costs) < 0.03:
        raise PhytomassError(
            "The scan shows no alleys between the plots, so there is nothing to snap to."
        )
    start = tries[np.argmin(costs + 0.03 * np.ptp(costs) * np.linalg.norm(tries, axis=1))]
    options = {
        "initial_simplex": start + 0.08 * np.r_[np.zeros((1, 3)), np.eye(3)],
        "xatol": 1e-3,
        "fatol": 1e-7,
    }
    return np.asarray(
        minimize(bareness, start, method="Nelder-Mead", options=options).x / [1, 1, radius]
    )
