"""Fit a trial's grid to the canopy in a scan, and refuse one that does not fit."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..messages import PhytomassError
from .grid_geometry import grid_corners

MOST_SHIFT, MOST_TURN = 0.6, np.radians(2)
LEAST_FIT = 0.3
_LINES = ("range", "row")
_OR_UNSNAPPED = "Without INPUT the grid is drawn as it is."


def moved(xy: Array, centre: Array, move: Array) -> Array:
    """Turned about `centre` by move[2], then shifted by move[:2]."""
    cos, sin = np.cos(move[2]), np.sin(move[2])
    return np.asarray((xy - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre + move[:2])


def snap(grid: Array, xy: Array, heights: NDArray[np.floating]) -> tuple[Array, float]:
    """The move, about the mean corner, that puts most canopy within `grid`, and how well it then fits.

    `grid` is (ranges, rows, 4, 2).
    """
    corners = grid.reshape(-1, 2)
    centre = corners.mean(axis=0)
    radius = np.linalg.norm(corners - centre, axis=1).max()
    pitch = max(np.linalg.norm(step) for step in _pitches(grid))
    cover = _Cover(corners, MOST_SHIFT + MOST_TURN * radius + 1 + pitch, xy, heights)
    move = _best_move(cover, _probes(grid).reshape(-1, 2), centre, radius)
    grid = moved(grid, centre, move)
    _refuse_if_miscounted(cover, grid)
    fit = _fit(*_repeats(cover, grid).sum(axis=0))
    if fit < LEAST_FIT:
        raise PhytomassError(
            f"The grid does not fit the plots in the scan: it scores {fit:.2f}, and needs "
            f"{LEAST_FIT}. Check the corners, the counts and the alleys. {_OR_UNSNAPPED}"
        )
    _refuse_if_a_plot_over(cover, grid, move[:2])
    return move, fit


class _Cover:
    """The share of returns that are canopy, at any place within `margin` of the `corners`."""

    def __init__(
        self, corners: Array, margin: float, xy: Array, heights: NDArray[np.floating]
    ) -> None:
        from scipy.ndimage import gaussian_filter

        low, high = corners.min(axis=0) - margin, corners.max(axis=0) + margin
        near = ((xy > low) & (xy < high)).all(axis=1) & np.isfinite(heights)
        if near.sum() < 5 * len(corners):
            raise PhytomassError(
                "The cloud has too few points on the grid to snap it. Check the corners and CRS."
            )
        xy, heights = xy[near], heights[near]
        self._low, self._pixel = low, max(0.04, np.sqrt((high - low).prod() / 2e7))
        bins = [np.arange(a, b + self._pixel, self._pixel) for a, b in zip(low, high, strict=True)]
        # Canopy or not, whatever its height: a tall plot must not pull the grid towards itself.
        canopy = heights > 0.25 * np.percentile(heights, 95)
        blur = max(0.1, 1.5 * np.sqrt(np.ptp(xy, axis=0).prod() / len(xy))) / self._pixel
        hits, returns = (
            gaussian_filter(np.histogramdd(xy, bins, weights=w)[0], blur) for w in (canopy, None)
        )
        self._shares = hits / np.maximum(returns, 0.2 * np.median(returns[returns > 0]))

    def at(self, xy: Array) -> Array:
        from scipy.ndimage import map_coordinates

        pixels = np.moveaxis((xy - self._low) / self._pixel - 0.5, -1, 0)
        return np.asarray(map_coordinates(self._shares, pixels, order=1))


def _pitches(grid: Array) -> list[Array]:
    """The steps from one range to the next and from one row to the next, where there are several."""
    centres = grid.mean(axis=2)
    return [
        np.diff(centres, axis=axis).mean(axis=(0, 1)) if grid.shape[axis] > 1 else np.zeros(2)
        for axis in (0, 1)
    ]


def _probes(grid: Array) -> Array:
    """(ranges, rows, n, 2): places scattered within each plot."""
    count = 60_000 // (grid.shape[0] * grid.shape[1]) + 1
    across, along = np.random.default_rng(0).random((2, *grid.shape[:2], count, 1))
    first, second, _, fourth = np.moveaxis(grid[:, :, None], 3, 0)
    return np.asarray(first + across * (second - first) + along * (fourth - first))


def _best_move(cover: _Cover, probes: Array, centre: Array, radius: float) -> Array:
    from scipy.optimize import minimize

    def bareness(move: Array, every: int = 1) -> float:
        return -float(cover.at(moved(probes[::every], centre, move / [1, 1, radius])).mean())

    shifts = np.linspace(-MOST_SHIFT, MOST_SHIFT, 9)
    turns = np.linspace(-1, 1, 2 * int(MOST_TURN * radius / 0.25) + 3) * MOST_TURN * radius
    tries = np.stack(np.meshgrid(shifts, shifts, turns), axis=-1).reshape(-1, 3)
    # Rows repeat, so of two equal fits the nearer is the one meant.
    costs = np.array([bareness(move, 13) for move in tries])
    if np.ptp(costs) < 0.03:
        raise PhytomassError(
            "The scan shows no alleys where the grid has them, so there is nothing to snap to. "
            "Check that RANGES and ROWS are not swapped."
        )
    start = tries[np.argmin(costs + 0.03 * np.ptp(costs) * np.linalg.norm(tries, axis=1))]
    options = {
        "initial_simplex": start + 0.08 * np.r_[np.zeros((1, 3)), np.eye(3)],
        "xatol": 1e-3,
        "fatol": 1e-7,
    }
    best = minimize(bareness, start, method="Nelder-Mead", options=options).x
    return np.asarray(best / [1, 1, radius])


def _repeats(cover: _Cover, grid: Array) -> Array:
    """For ranges and for rows, the variance of the cover that repeats in each, and all its variance."""
    variances, centres = np.zeros((2, 2)), grid.mean(axis=2)[:, :, None, None]
    steps, within = np.linspace(-0.5, 0.5, 24, endpoint=False), np.linspace(-0.3, 0.3, 7)
    for axis, pitch in enumerate(_pitches(grid)):
        side = (grid[:, :, 3 if axis else 1] - grid[:, :, 0])[:, :, None, None]
        places = centres + steps[:, None, None] * pitch + within[:, None] * side
        profiles = cover.at(places).mean(axis=(1 - axis, 3))  # (ranges or rows, steps)
        profiles -= profiles.mean(axis=1, keepdims=True)  # a poor plot is still a plot
        if (count := len(profiles)) > 1:
            pattern, total = np.mean(profiles.mean(axis=0) ** 2), np.mean(profiles**2)
            variances[axis] = (
                (count * pattern - total) / (count - 1),
                total,
            )  # less what chance gives
    return variances


def _fit(repeating: float, total: float) -> float:
    """From 0 for chance to 1. Where the canopy shows no pattern, nothing speaks against the grid."""
    return float(max(repeating / total, 0) if total > 1e-6 else 1)


def _refuse_if_miscounted(cover: _Cover, grid: Array) -> None:
    """Another count of ranges or rows between the same corners must not fit much better."""
    ring, (ranges, rows) = grid[[0, 0, -1, -1], [0, -1, -1, 0], [0, 1, 2, 3]], grid.shape[:2]
    sides = np.linalg.norm(grid[0, 0, [3, 1]] - grid[0, 0, 0], axis=1)
    along, across = (np.linalg.norm(_pitches(grid), axis=1) - sides).clip(0)
    own = _repeats(cover, grid)
    others = [((rows, ranges), slice(None))]
    others += [((ranges + more, rows), slice(0, 1)) for more in (-1, 1)]
    others += [((ranges, rows + more), slice(1, 2)) for more in (-1, 1)]
    better = {}
    for shape, axes in others:
        if min(shape[axes]) < 2 or own[axes, 1].sum() < 1e-3:
            continue
        with suppress(PhytomassError):  # so many may not fit between the corners
            other = _repeats(cover, grid_corners(ring, shape, (along, across), (None, None)))
            if _fit(*other[axes].sum(axis=0)) > max(_fit(*own[axes].sum(axis=0)) + 0.25, 0.5):
                better[shape] = _fit(*other.sum(axis=0))
    if not better:
        return
    shape = max(better, key=lambda shape: better[shape])
    raise PhytomassError(
        f"The scan fits {shape[0]} ranges of {shape[1]} rows much better than {ranges} of {rows}. "
        f"Check RANGES, ROWS and the order of the corners. {_OR_UNSNAPPED}"
    )


def _refuse_if_a_plot_over(cover: _Cover, grid: Array, shift: Array) -> None:
    """Plots repeat, so a grid that is a whole plot out fits too."""
    probes = _probes(grid)
    for axis, pitch in enumerate(_pitches(grid)):
        lines = np.moveaxis(probes, axis, 0)
        usual = np.median([cover.at(line).mean() for line in lines])
        for edge, far_edge, way in ((0, -1, 1), (-1, 0, -1)):
            if cover.at(lines[far_edge] + way * pitch).mean() < 0.6 * usual:
                continue  # there are no more plots that way
            if cover.at(lines[edge]).mean() < 0.25 * usual:
                raise PhytomassError(
                    f"The grid is a whole plot out: one outer {_LINES[axis]} is on bare ground, and "
                    f"there are plots beyond the other. Check the corners. {_OR_UNSNAPPED}"
                )
            if -way * shift @ pitch > 0.42 * pitch @ pitch:
                raise PhytomassError(
                    f"The grid is about half a {_LINES[axis]} out, so it could snap either way. "
                    f"Place the corners more exactly. {_OR_UNSNAPPED}"
                )
