"""Ridges and long beds in a surface model: low relief that runs straight and level for many metres.

A plot of young crop is as low, but it is uneven along its rows and stops at each alley.
"""

import numpy as np
from numpy.typing import NDArray

from ..common import Array
from .scan import Scan
from .surface import Surface

HIGHEST = 0.3  # metres from furrow to crest
_LEAST = 0.02
_RUN = np.arange(0, 8.1, 0.25)  # metres along a ridge: more than a plot, so that it meets an alley


def ridge_heights(scan: Scan, heights: Array) -> Array | None:
    """The soil's height above the furrows in each cell, or None where no bare ridges are seen.

    `heights` are those of the cells' lowest points above a surface through the furrows.
    """
    raised = np.flatnonzero((heights > _LEAST) & (heights < HIGHEST))
    if scan.size > 0.25 or len(raised) < 0.05 * len(heights):
        return None
    known = np.flatnonzero(np.isfinite(heights))
    relief = Surface(scan.pyramid, np.c_[scan.lowest[known, :2], heights[known]], known, focus=12)
    centres = scan.cells.centres
    planes = relief.planes(centres)

    def along(cells: NDArray[np.integer], bearing: float, run: Array) -> NDArray[np.float32]:
        """(cells, run): the relief at each distance along the bearing. NaN beyond the scan."""
        found = np.empty((len(run), len(cells)), np.float32)
        for row, shift in zip(
            found, np.outer(run, [np.cos(bearing), np.sin(bearing)]), strict=True
        ):
            places = scan.lowest[cells, :2] + shift
            under = scan.cells.rows_at(places, np.zeros(2))
            row[:] = planes[under, 0] + ((places - centres[under]) * planes[under, 1:]).sum(axis=1)
            row[under < 0] = np.nan
        return found.T

    def is_bare(cells: NDArray[np.integer], bearing: float) -> Array:
        misfit = np.abs(along(cells, bearing, _RUN[::2] - _RUN[-1] / 2) - heights[cells, None])
        return (misfit < 0.01 + 0.2 * heights[cells, None].clip(0, 0.1)).mean(axis=1) > 0.85

    probes = raised[:: len(raised) // 4000 + 1]
    # The slopes run across the ridges. Their mean axis is near, and a search makes it exact.
    across = np.angle(np.sum((planes[raised, 1:] @ [1, 1j]) ** 2)) / 2
    bearings = across + np.radians(np.arange(86, 94.1, 0.25))
    bearing = max(bearings, key=lambda bearing: is_bare(probes[::4], bearing).sum())
    bare = probes[is_bare(probes, bearing)]
    for side in (1, -1):  # a furrow on each hand tells a ridge from the bank of a ditch
        beside = along(bare, bearing + side * np.pi / 2, _RUN[1:7])
        bare = bare[(beside < 0.3 * heights[bare, None] + 0.01).any(axis=1)]
    ridged = scan.count_around(bare, 16) > 0.25 * scan.count_around(probes, 16) + 2
    if not ridged.any():
        return None
    cells, ridges = np.flatnonzero(ridged), np.zeros(len(heights))
    # Under plants a ridge is as high as in the nearest alley, ahead or behind.
    crest, levels = 1.2 * np.percentile(heights[bare], 98), []
    for side in (1, -1):
        rising = np.sort(along(cells, bearing, side * _RUN), axis=1)
        is_known = np.isfinite(rising[:, -8]) & (rising[:, 2] < crest)
        levels.append(np.where(is_known, rising[:, 2], np.nan))
    ridges[cells] = np.nan_to_num(np.minimum(np.fmax(*levels), heights[cells])).clip(0)
    return ridges
