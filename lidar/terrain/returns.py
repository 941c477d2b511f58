"""What the spread of returns shows: whether they pass through the canopy, and where the soil's lie."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array
from .scan import Scan

_STEP = 0.002  # metres


def is_surface(scan: Scan, heights: NDArray[np.floating]) -> bool | None:
    """Whether the scan shows only the top of the canopy. None if there is no canopy to tell by.

    In LiDAR, two points in nearly the same place are often at very different heights. In
    photogrammetry they never are. `heights` are those of the sample above the terrain.
    """
    if scan.cells.is_raster or scan.has_pulses:
        return scan.cells.is_raster
    close = scan.cells.close_points
    points = np.dstack([scan.sample[close, :2], heights[close]])
    upper, offsets = points[:, :2, 2].max(axis=1), points[:, 1:] - points[:, :1]
    apart, steps = np.hypot(*offsets[:, 0, :2].T), np.abs(offsets[:, 0, 2])
    in_canopy = (upper > 0.12) & (steps + apart > 0)  # a duplicate says nothing
    if in_canopy.sum() < max(0.02 * len(close), 20):
        return None
    nearest = in_canopy & (apart <= np.percentile(apart[in_canopy], 30))
    layered = nearest & (steps > np.maximum(0.15 * upper, 0.07 + 0.5 * apart))
    # The side of a tall plot is a steep slope, but its points still lie near one plane.
    layered[layered] = _planarity(points[layered]) < 0.5
    # Roofs and low weeds show no layers to a laser either, so each range of heights may decide.
    ranges = np.digitize(upper[nearest], [0.3, 1, 3, 10])
    counts = np.bincount(ranges, layered[nearest])
    return not (counts >= np.maximum(0.1 * np.bincount(ranges), min(0.1 * len(ranges), 6))).any()


def _planarity(points: Array) -> Array:
    """For each (k, 3) set of points, the share of the variance of height that a plane explains."""
    centred = np.nan_to_num(points - points.mean(axis=1, keepdims=True))
    xy, z = centred[..., :2], centred[..., 2:]
    across = xy.transpose(0, 2, 1)
    fitted = xy @ np.linalg.solve(across @ xy + 1e-9 * np.eye(2), across @ z)
    return np.asarray((fitted**2).sum(axis=(1, 2)) / ((z**2).sum(axis=(1, 2)) + 1e-12))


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
