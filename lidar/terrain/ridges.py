"""Ridges and long beds in a surface model: low relief that runs straight and level for many metres.

A plot of young crop is as low, but it is uneven along its rows and stops at each alley.
"""

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array, Mask
from .scan import Scan
from .surface import Surface

Rows = NDArray[np.integer]  # of cells

_LEAST, _HIGHEST = 0.02, 0.3  # metres from furrow to crest
_RUN = np.arange(0, 8.1, 0.25)  # metres along a ridge: more than a plot, so that it meets an alley


def ridge_heights(scan: Scan, heights: Array) -> Array | None:
    """The soil's height above the furrows in each cell, or NaN. None if no bare ridges are seen.

    `heights` are those of the cells' lowest points above a surface through the furrows.
    """
    raised = np.flatnonzero((heights > _LEAST) & (heights < _HIGHEST))
    if scan.size > 0.25 or len(raised) < 0.05 * len(heights):
        return None
    probes = raised[:: len(raised) // 4000 + 1]
    relief = _Relief(scan, heights)
    bearing = relief.bearing(raised, probes[::4])
    # A mown alley across strips of crop looks like a planted bed, so such a ridge must be narrow.
    bare = np.union1d(
        relief.with_furrows(probes[relief.is_bare(probes, bearing)], bearing, 1.5),
        relief.with_furrows(probes[relief.is_planted(probes, bearing)], bearing, 0.6),
    )
    ridged = scan.count_around(bare, 16) > 0.25 * scan.count_around(probes, 16) + 2
    if not ridged.any():
        return None
    cells, ridges = np.flatnonzero(ridged), np.full(len(heights), np.nan)
    # Under plants a ridge is as high as in the nearest alley, ahead or behind.
    crest, levels = 1.2 * np.percentile(heights[bare], 98), []
    for side in (1, -1):
        rising = np.sort(relief.along(cells, bearing, side * _RUN), axis=1)
        is_known = np.isfinite(rising[:, -8]) & (rising[:, 2] < crest)
        levels.append(np.where(is_known, rising[:, 2], np.nan))
    ridges[cells] = np.minimum(np.fmax(*levels), heights[cells]).clip(0)
    return ridges


class _Relief:
    """The heights above the furrows, read along straight lines. Bearings are radians from east."""

    def __init__(self, scan: Scan, heights: Array) -> None:
        self._scan, self._heights = scan, heights
        known = np.flatnonzero(np.isfinite(heights))
        points = np.c_[scan.lowest[known, :2], heights[known]]
        self._planes = Surface(scan.pyramid, points, known, focus=12).planes(scan.cells.centres)
        self._slack = 0.01 + 0.2 * heights[:, None].clip(0, 0.1)  # a ridge varies so much along it

    def along(self, cells: Rows, bearing: float, run: Array) -> NDArray[np.float32]:
        """(cells, run): the relief at each distance along the bearing. NaN beyond the scan."""
        scan, found = self._scan, np.empty((len(run), len(cells)), np.float32)
        starts, shifts = scan.lowest[cells, :2], np.outer(run, [np.cos(bearing), np.sin(bearing)])
        for row, shift in zip(found, shifts, strict=True):
            under = scan.cells.rows_at(starts, shift)
            planes, offsets = self._planes[under], starts + shift - scan.cells.centres[under]
            row[:] = planes[:, 0] + (offsets * planes[:, 1:]).sum(axis=1)
            row[under < 0] = np.nan
        return found.T

    def bearing(self, raised: Rows, probes: Rows) -> float:
        """The slopes run across the ridges. Their mean axis is near, and a search makes it exact."""
        # The ends of plots slope the other way.
        plants = self._scan.pyramid.levels[0].count_neighbours(self._heights > _HIGHEST)
        slopes = self._planes[raised[plants[raised] == 0], 1:] @ [1, 1j]
        bearing = np.angle(np.sum(slopes**2)) / 2 + np.pi / 2
        for step in np.radians([0.5, 0.05]):
            near = bearing + step * np.arange(-10, 11)
            bearing = min(near, key=lambda each: self._unevenness(probes, each))
        return float(bearing)

    def _unevenness(self, cells: Rows, bearing: float) -> float:
        relief = self.along(cells, bearing, _RUN[::4])
        misfits = np.abs(relief[:, 1:] - relief[:, :1])
        return float(np.nansum(misfits.clip(0, 0.04)) / (np.isfinite(misfits).sum() + 1))

    def is_bare(self, cells: Rows, bearing: float) -> Mask:
        rises = self.along(cells, bearing, _RUN[::2] - _RUN[-1] / 2) - self._heights[cells, None]
        return np.asarray((np.abs(rises) < self._slack[cells]).mean(axis=1) > 0.85)

    def is_planted(self, cells: Rows, bearing: float) -> Mask:
        """Plants stand on the ridge, and in the alley beyond them it is as high again."""
        rises = np.array([self.along(cells, bearing, side * _RUN) for side in (1, -1)])
        rises, slack = rises - self._heights[cells, None], self._slack[cells]
        again = np.logical_or.accumulate(rises > 0.1, axis=2) & (np.abs(rises) < slack)
        return np.asarray((again.sum(axis=(0, 2)) > 2) & ~(rises < -2 * slack).any(axis=(0, 2)))

    def with_furrows(self, cells: Rows, bearing: float, reach: float) -> Rows:
        """A furrow on each hand tells a ridge from the bank of a ditch."""
        for side in (1, -1):
            beside = self.along(cells, bearing + side * np.pi / 2, np.linspace(0, reach, 7)[1:])
            cells = cells[(beside < 0.3 * self._heights[cells, None] + 0.01).any(axis=1)]
        return cells
