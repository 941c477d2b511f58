"""Birds, dust and false echoes: points that stand alone, far from the canopy."""

import numpy as np
from numpy.typing import NDArray

from ..compute.kernels import kernel
from ..compute.neighbours import Neighbours
from .terrain.pyramid import connected

_SPARSE = 3e-4  # of the points: a layer with fewer is nearly empty
_LINKS = 8  # neighbours through which a point joins its group
_TILE = 64  # pixels


@kernel
def usual_range(rising: NDArray[np.float32]) -> tuple[np.float32, np.float32]:
    """The heights that need no check: from a little under the soil, up to the first nearly empty
    layer over the canopy.
    """
    passed = int(0.98 * (len(rising) - 1))
    top = np.float64(rising[passed])
    thickness = max(0.1 * top, 0.05)
    for layer in range(40):
        ceiling, before = np.float32(top + thickness * layer), passed
        while passed < len(rising) and rising[passed] <= ceiling:
            passed += 1
        if layer and passed - before <= _SPARSE * len(rising):
            break
    return np.float32(min(rising[len(rising) // 50], 0) - max(thickness, 0.25)), ceiling


def isolated(
    points: NDArray[np.floating], high: NDArray[np.bool_], density: float, least_gap: float = 0.0
) -> NDArray[np.bool_]:
    """Which of the `high` points are strays. `points` are (n, 3), with heights for Z.

    High points that lie close together are a group. A group is a plant if it joins the canopy
    below, or if it is as wide as a crown at its height. `density` is points on a square metre.
    """
    strays, own = np.zeros(len(points), bool), np.flatnonzero(high)
    if not len(own):
        return strays
    tops = np.ascontiguousarray(points[own], float)
    reach = np.maximum(0.04 * tops[:, 2], 3 / np.sqrt(density))
    count = min(_LINKS, len(own))
    apart, others = Neighbours(tops).nearest(tops, count)
    groups = connected(others.astype(np.int32), apart < reach[:, None])
    reach = np.maximum(reach, least_gap)
    below, touches = (
        points[~high & (points[:, 2] > (tops[:, 2] - reach).min())],
        np.zeros(len(own), bool),
    )
    if len(below):
        touches = Neighbours(below).nearest(tops)[0][:, 0] < reach
    sizes, heights = np.bincount(groups)[groups], np.bincount(groups, tops[:, 2])[groups]
    is_crown = (sizes >= 3) & (sizes / density >= np.maximum(0.1 * heights / sizes, 0.5) ** 2)
    strays[own] = ~is_crown & (np.bincount(groups, touches)[groups] == 0)
    return strays


def stray_pixels(heights: NDArray[np.floating], pixel: float) -> NDArray[np.bool_]:
    """The same for a raster of heights, with NaN where it is empty."""
    high = np.zeros(heights.shape, bool)
    for row, column in np.ndindex(*(-(-size // _TILE) for size in heights.shape)):
        tile = np.s_[row * _TILE : (row + 1) * _TILE, column * _TILE : (column + 1) * _TILE]
        rising = np.sort(heights[tile][np.isfinite(heights[tile])])
        if len(rising) >= 10:
            high[tile] = heights[tile] > usual_range(rising)[1]
    # From above no stem is seen, so a stray must stand well clear of everything.
    gap = max(1.0, 3 * pixel)
    high &= heights > gap
    if high.any():
        rows, columns = np.nonzero(heights > heights[high].min() - gap)
        points = np.c_[rows * pixel, columns * pixel, heights[rows, columns]]
        high[rows, columns] = isolated(points, high[rows, columns], pixel**-2, gap)
    return high
