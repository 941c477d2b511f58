"""What the spread of returns shows: whether they pass through the canopy, and where the soil's lie."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..common import Array
from .scan import Scan

_STEP = 0.002  # metres


def is_surface(scan: Scan, heights: NDArray[np.floating]) -> bool | None:
    """Whether the scan shows only the top of the canopy. None if there is no canopy to tell by.

    In LiDAR, two points in nearly the same place are often at very different heights. In
    photogrammetry they never are. `heights` are those of the sample above the terrain.
    """
    if scan.cells.is_raster or scan.has_pulses:
        return scan.cells.is_raster
    ones, others, apart = scan.cells.close_pairs
    upper = np.maximum(heights[ones], heights[others])
    steps = np.abs(heights[ones] - heights[others])
    in_canopy = (upper > 0.12) & (steps + apart > 0)  # a duplicate says nothing
    if in_canopy.sum() < max(0.02 * len(ones), 20):
        return None
    close = in_canopy & (apart <= np.percentile(apart[in_canopy], 30))
    layered = steps > np.maximum(0.15 * upper, 0.07 + 0.5 * apart)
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
