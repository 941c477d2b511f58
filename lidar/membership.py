"""Which plots each point is in. A point on a boundary is in, and may be in several."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array, Integers
from ..compute.kernels import kernel

_ON_EDGE = 1e-7  # metres
_MOST_CELLS = 4_000_000
# The cells' entries, each cell's first entry, and the grid's corner, cell size and shape.
Grid = tuple[Integers, Integers, Array, float, Integers]
# Each plot's edges, sorted into bands from south to north: the edges (n, 4), each band's first edge,
# each plot's first band, and each plot's southern end and bands in a metre.
Bands = tuple[Array, Integers, Integers, Array]


class PlotIndex:
    """A grid over polygons. Only the cells that an edge crosses need a point-in-polygon test."""

    def __init__(self, polygons: NDArray[Any]) -> None:
        present = ~shapely.is_empty(polygons)
        parts, plot_of_part = shapely.get_parts(polygons, return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        xy, ring = shapely.get_coordinates(rings, return_index=True)
        joined = ring[1:] == ring[:-1]
        edges = np.c_[xy[:-1], xy[1:]][joined]
        owners = plot_of_part[part_of_ring[ring[1:][joined]]]
        bounds = shapely.bounds(polygons)
        self._bands = _banded(edges, owners, np.nan_to_num(bounds[:, 1::2]))
        low = xy.min(axis=0) - 1e-3
        extent = xy.max(axis=0) + 1e-3 - low
        typical = np.sqrt(np.median(shapely.area(polygons[present])))
        # Finer cells leave fewer points near an edge, which pays where there are many edges.
        across = 16 * np.clip(np.sqrt(len(edges) / present.sum() / 50), 1, 16)
        cell = max(
            typical / across, np.sqrt(extent.prod() / _MOST_CELLS), extent.max() / _MOST_CELLS
        )
        shape = (extent / cell).astype(np.int64) + 1
        boxes = np.nan_to_num(bounds.reshape(-1, 2, 2) - low)
        spans = ((boxes + [[-_ON_EDGE], [_ON_EDGE]]) / cell).astype(np.int64)
        cells, entries = _cover(self._bands, spans, low, cell, shape)

        starts = np.r_[0, np.bincount(cells, minlength=shape.prod()).cumsum()].astype(np.int32)
        self._grid = entries[np.argsort(cells, kind="stable")], starts, low, cell, shape

    def pairs(self, xy: Array) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Each point in a plot, rising, and that plot."""
        capacity = len(xy)
        while True:
            points, plots = np.empty((2, capacity), np.int32)
            count = _assign(xy, self._bands, self._grid, points, plots)
            if count <= capacity:
                return points[:count], plots[:count]
            capacity = count


def _banded(edges: Array, owners: Integers, ends: Array) -> Bands:
    """A point then meets only the edges at its own latitude. `ends` are each plot's south and north."""
    south, north = np.sort(edges[:, 1::2], axis=1).T
    counts, rises = (np.bincount(owners, each, len(ends)) for each in (None, north - south))
    heights = np.maximum(ends[:, 1] - ends[:, 0], 1e-9)
    # A long edge is in many bands, so a plot with such edges gets few.
    bands = np.clip(counts * np.minimum(0.25, 3 * heights / (rises + 1e-9)), 1, None).astype(int)
    scales, first_band = np.c_[ends[:, 0], bands / heights], np.r_[0, bands.cumsum()]
    first, last = (
        ((y - scales[owners, 0]) * scales[owners, 1]).astype(int).clip(0, bands[owners] - 1)
        for y in (south, north)
    )
    copies = np.repeat(np.arange(len(edges)), last - first + 1)
    places = (first_band[owners] + first)[copies] + np.arange(len(copies))
    places -= np.searchsorted(copies, copies)
    first_edge = np.r_[0, np.bincount(places, minlength=first_band[-1]).cumsum()]
    return edges[copies[np.argsort(places, kind="stable")]], first_edge, first_band, scales


@kernel
def _locate(bands: Bands, plot: int, x: float, y: float, margin: float) -> int:
    """0 outside, 1 inside, 2 within `margin` of an edge."""
    edges, first_edge, first_band, scales = bands
    first, last, south, scale = (
        first_band[plot],
        first_band[plot + 1] - 1,
        scales[plot, 0],
        scales[plot, 1],
    )
    own = min(first + max(int((y - south) * scale), 0), last)
    lowest = min(first + max(int((y - margin - south) * scale), 0), last)
    highest = min(first + max(int((y + margin - south) * scale), 0), last)
    inside = 0
    for edge in range(first_edge[lowest], first_edge[highest + 1]):
        ax, ay = edges[edge, 0] - x, edges[edge, 1] - y
        bx, by = edges[edge, 2] - x, edges[edge, 3] - y
        cross, dx, dy = ax * by - ay * bx, bx - ax, by - ay
        length = dx * dx + dy * dy
        if cross * cross <= margin * margin * length:
            along = min(max(-(ax * dx + ay * dy) / max(length, 1e-30), 0.0), 1.0)
            if (ax + along * dx) ** 2 + (ay + along * dy) ** 2 <= margin * margin:
                return 2
        is_own = (first_edge[own] <= edge) & (edge < first_edge[own + 1])
        inside ^= is_own & ((ay > 0) != (by > 0)) & ((cross > 0) == (dy > 0))
    return inside


@kernel
def _cover(
    bands: Bands, spans: Integers, low: Array, cell: float, shape: Integers
) -> tuple[Integers, Integers]:
    """Each cell that a plot touches, with 2·plot + 1 if an edge is near it, else 2·plot."""
    cells, entries = [], []
    for plot in range(len(spans)):
        for column in range(spans[plot, 0, 0], spans[plot, 1, 0] + 1):
            for row in range(spans[plot, 0, 1], spans[plot, 1, 1] + 1):
                x, y = low[0] + (column + 0.5) * cell, low[1] + (row + 0.5) * cell
                where = _locate(bands, plot, x, y, 0.71 * cell)
                if where:
                    cells.append(column * shape[1] + row)
                    entries.append(np.int32(2 * plot + where - 1))
    return np.array(cells), np.array(entries)


@kernel
def _assign(xy: Array, bands: Bands, grid: Grid, points: Integers, plots: Integers) -> int:
    """Fill `points` and `plots` with as many pairs as fit, and count them all."""
    entries, first_entry, low, cell, shape = grid
    count, per_metre = 0, 1 / cell
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        column, row = (x - low[0]) * per_metre, (y - low[1]) * per_metre
        if not (0 <= column < shape[0] and 0 <= row < shape[1]):
            continue
        at = int(column) * shape[1] + int(row)
        for entry in range(first_entry[at], first_entry[at + 1]):
            plot, on_edge = np.int64(entries[entry] >> 1), entries[entry] & 1
            if not on_edge or _locate(bands, plot, x, y, _ON_EDGE):
                if count < len(points):
                    points[count], plots[count] = point, plot
                count += 1
    return count
