"""What the spread of returns shows: whether they pass through the canopy, and where the soil's lie."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from ..common import Array
from .scan import Scan

_STEP = 0.002  # metres
_PAIRED = 40_000  # points


def is_surface(scan: Scan, heights: Array) -> bool | None:
    """Whether the scan shows only the top of the canopy. None if there is no canopy to tell by.

    In LiDAR, two points in nearly the same place are often at very different heights. In
    photogrammetry they never are. `heights` are those of the sample above the terrain.
    """
    if scan.cells.is_raster or scan.has_pulses:
        return scan.cells.is_raster
    # Whole blocks are taken, so that close pairs stay together.
    every = len(heights) // _PAIRED + 1
    blocks = scan.pyramid.level(4 * scan.size).of_cell[scan.sample_cells]
    chosen = np.flatnonzero((blocks % every == 0) & np.isfinite(heights))
    if len(chosen) < 50:
        return None
    xy, heights = np.ascontiguousarray(scan.sample[chosen, :2]), heights[chosen]
    apart, others = (column[:, 1] for column in KDTree(xy).query(xy, 2))
    upper, steps = np.maximum(heights, heights[others]), np.abs(heights - heights[others])
    in_canopy = (upper > 0.12) & (others != np.arange(len(xy))) & (steps + apart > 0)
    if in_canopy.sum() < max(0.02 * len(xy), 20):
        return None
    close = in_canopy & (apart <= np.percentile(apart[in_canopy], 30))
    layered = steps > np.maximum(0.15 * upper, 0.07 + 0.5 * apart)
    import os

    if os.environ.get("DBG"):
        print("layered", layered[close].mean())
    return bool(layered[close].mean() < 0.1)


@dataclass(frozen=True)
class Peak:
    """The soil's returns, as heights above the lowest of them."""

    middle: float
    reach: float  # nearly all lie within this of the middle


def soil_peak(heights: Array) -> Peak | None:
    """The first peak that stands clear of what is above it. Later ones are leaves."""
    edges = np.arange(-0.1, 0.4, _STEP) - _STEP / 2
    counts = np.histogram(heights, len(edges) - 1, (edges[0], edges[-1]))[0]
    profile = np.convolve(counts, [1, 2, 3, 2, 1], "same")
    for peak in np.flatnonzero((edges > -0.01) & (edges < 0.15)).tolist():
        width = max(peak - int(np.argmax(profile > profile[peak] / 2)), 1)
        clear = (profile[peak + width : peak + 3 * width + 1] < 0.6 * profile[peak]).any()
        if clear and profile[peak] >= max(profile[: peak + 2 * width].max(), 200):
            return Peak(float(edges[peak] + _STEP / 2), 2.2 * (width + 0.5) * _STEP)
    return None
