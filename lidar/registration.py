"""Line up several flights over one field across the ground, by the relief that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import fft, ndimage
from scipy.sparse.csgraph import connected_components

from ..compute.array_types import Array, Array32
from ..compute.progress import Progress, part
from .cloud import NOISE, Cloud
from .frame import Frame
from .io.vectors import Layer
from .plots import Polygons, local_polygons, nodes_near

MOST_SHIFT, LEAST_SHIFT = 3.0, 0.05  # metres
_MOST_PIXELS, _FINEST = 1e6, 0.1
_LEAST_LIKENESS, _CLEAR_LEAD = 0.3, 0.05  # correlations
_NEAR_DATES = 3


@dataclass(frozen=True)
class _Grid:
    frame: Frame
    corner: Array
    pixel: float
    shape: tuple[int, int]


def flight_shifts(
    flights: Sequence[Cloud], plots: Layer, radius: float | None, progress: Progress
) -> Array:
    """(flights, 2): the metres by which each shows the field displaced from the `plots`.

    The flights are in order of date. It is NaN for one that is like none of the others.
    """
    last = flights[-1]
    polygons = local_polygons(plots, last, radius=radius)
    low, high = shapely.total_bounds(polygons).reshape(2, 2) + [[-2 * MOST_SHIFT], [2 * MOST_SHIFT]]
    pixel = max(_FINEST, np.sqrt((high - low).prod() / _MOST_PIXELS))
    if pixel > MOST_SHIFT / 6:  # the plots are too far apart for one grid
        return np.full((len(flights), 2), np.nan)
    grid = _Grid(last.frame, low, pixel, tuple(((high - low) / pixel).astype(int) + 1))
    reliefs = []
    for done, cloud in enumerate(flights):
        corners = _moved(
            np.array([low, high, [low[0], high[1]], [high[0], low[1]]]), grid.frame, cloud.frame
        )
        cloud = nodes_near(cloud, shapely.multipoints([corners]))
        reliefs.append(_relief(cloud, grid, part(progress, *np.r_[done, done + 1] / len(flights))))
    shifts, groups = _relative_shifts(reliefs, int(MOST_SHIFT / pixel))
    for group in set(groups):
        own = np.flatnonzero(groups == group)
        anchor = _best_fitting([reliefs[n] for n in own], shifts[own], polygons, grid)
        shifts[own] = shifts[own] - shifts[own[anchor]] if len(own) > 1 else np.nan
    shifts *= pixel
    return np.where(np.hypot(*shifts.T)[:, None] < LEAST_SHIFT, 0, shifts)


def _moved(xy: Array, source: Frame, target: Frame) -> Array:
    crs = target.crs if source.crs else None
    return target.from_map(source.to_map(xy, crs), crs)


def _relief(cloud: Cloud, grid: _Grid, progress: Progress) -> Array32:
    """The mean elevation in each pixel, less the lie of the land, from -1 to 1."""
    sums, counts = np.zeros((2, np.prod(grid.shape)))
    for chunk in cloud.chunks(progress):
        step = min(cloud.count // (8 * len(sums)) + 1, 4)
        xyz = chunk.xyz[::step][chunk.kinds[::step] != NOISE]
        places = (_moved(xyz[:, :2], cloud.frame, grid.frame) - grid.corner) / grid.pixel
        inside = ((places >= 0) & (places < grid.shape)).all(axis=1)
        cells = np.ravel_multi_index(tuple(places[inside].astype(int).T), grid.shape)
        sums += np.bincount(cells, xyz[inside, 2], len(sums))
        counts += np.bincount(cells, minlength=len(sums))
    is_seen = (counts > 0).reshape(grid.shape)
    heights = (sums / np.maximum(counts, 1)).reshape(grid.shape)

    def smoothed(values: Array, pixels: float) -> tuple[Array, Array]:
        weights = ndimage.gaussian_filter(1.0 * is_seen, pixels, mode="constant", truncate=3)
        totals = ndimage.gaussian_filter(values * is_seen, pixels, mode="constant", truncate=3)
        return totals / np.maximum(weights, 1e-9), weights

    if not is_seen.any():
        return np.zeros(grid.shape, np.float32)
    land, weights = smoothed(heights, max(1 / grid.pixel, 4))
    relief = smoothed(heights - land, 1)[0]
    # At a scan's edge a slope looks like a step, and every flight ends in another place.
    is_inner = weights > 0.85 * np.median(weights[is_seen])
    scale = 2 * np.median(np.abs(relief[is_inner & is_seen])) + 1e-3
    return np.asarray(np.tanh(relief / scale) * is_inner, np.float32)


def _relative_shifts(reliefs: list[Array32], reach: int) -> tuple[Array, np.ndarray]:
    """In pixels, from all pairs of near dates that are alike. Only those of one group compare."""
    count, rows, offsets = len(reliefs), [], []
    links = np.eye(count, dtype=bool)
    for later in range(count):
        for earlier in range(max(later - _NEAR_DATES, 0), later):
            offset, likeness = _offset(reliefs[earlier], reliefs[later], reach)
            if likeness > _LEAST_LIKENESS:
                links[earlier, later] = True
                rows.append(likeness**2 * (np.eye(count)[later] - np.eye(count)[earlier]))
                offsets.append(likeness**2 * offset)
    if not rows:
        return np.zeros((count, 2)), np.arange(count)
    return np.linalg.lstsq(rows, offsets)[0], connected_components(links, directed=False)[1]


def _offset(earlier: Array32, later: Array32, reach: int) -> tuple[Array, float]:
    """Where `later` shows what `earlier` does, and how alike they then are."""
    shape = [fft.next_fast_len(size + reach, True) for size in earlier.shape]
    products = fft.irfft2(fft.rfft2(later, shape) * fft.rfft2(earlier, shape).conj(), shape)
    lags = np.arange(-reach, reach + 1)
    likeness = products[np.ix_(lags, lags)] / (
        np.linalg.norm(earlier) * np.linalg.norm(later) + 1e-9
    )
    is_peak = (likeness == ndimage.maximum_filter(likeness, 3))[1:-1, 1:-1]
    peaks = np.argwhere(is_peak) + 1
    if not len(peaks):
        return np.zeros(2), 0.0
    # Plots repeat, so a match that is a plot or a row away must be clearly better.
    handicaps = _CLEAR_LEAD * np.hypot(*(peaks - reach).T) / (reach / 2)
    x, y = peaks[np.argmax(likeness[*peaks.T] - handicaps)]
    lines = np.array([likeness[x - 1 : x + 2, y], likeness[x, y - 1 : y + 2]])
    between = lines @ [-0.5, 0, 0.5] / np.maximum(lines @ [-1, 2, -1], 1e-9)
    return np.array([x, y]) - reach + between, float(likeness[x, y])


def _best_fitting(reliefs: list[Array32], shifts: Array, polygons: Polygons, grid: _Grid) -> int:
    """The flight that the plots were drawn on: where they are highest inside, and lowest at their edges."""
    polygons = polygons[shapely.area(polygons) > 0]
    rings = shapely.boundary(polygons[:: len(polygons) // 500 + 1])
    steps = np.linspace(0, 1, 40, endpoint=False)
    edges = shapely.get_coordinates(
        shapely.line_interpolate_point(rings[:, None], steps, normalized=True)
    ).reshape(len(rings), -1, 2)
    middles = edges.mean(axis=1, keepdims=True)
    sides = [middles + share * (edges - middles) for share in (0.7, 1.1)]
    places = np.moveaxis((np.array(sides) - grid.corner) / grid.pixel - 0.5, -1, 0)
    season = sum(
        ndimage.shift(r, -shift, order=1) for r, shift in zip(reliefs, shifts, strict=True)
    )
    inner, outer = np.array(
        [
            ndimage.map_coordinates(season, places + shift[:, None, None, None], order=1).mean(
                (1, 2)
            )
            for shift in shifts
        ]
    ).T / len(reliefs)
    # Where the plots show no preference, the flight in the middle is the best guess.
    apart = np.linalg.norm(shifts[:, None] - shifts, axis=2).mean(axis=1) * grid.pixel
    return int(np.argmax(inner - outer - 0.1 * apart))
