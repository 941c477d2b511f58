"""Lowest points that look like soil and are not: noise, blunders and green leaves."""

import numpy as np

from ...compute.array_types import Mask
from .evidence import runs_on
from .scan import Scan
from .surface import Surface

_LEAST_DEPTH = 0.1  # metres under the floor
_LEAST_STRETCH = 3.0  # metres: soil runs on for longer than this, and a pit does not
_GREEN = 0.1  # excess green: soil is about 0, and leaves 0.2 or more


class Decoys:
    def __init__(self, scan: Scan) -> None:
        self._scan, cells = scan, scan.pyramid.levels[0]
        known = np.isfinite(scan.lowest[:, 2])
        some = scan.pyramid.level(1).lowest(scan.lowest[:, 2], known)
        # The heights of the cells' lowest points above the general lie of the land.
        self.trend = Surface(scan.pyramid, scan.lowest[some], some, 16).heights(scan.lowest)
        stretch = cells.extents(cells.regions(cells.within(self.trend, 0.01 + 0.1 * scan.size)))
        self._is_long = stretch >= min(max(_LEAST_STRETCH, 6 * scan.size), 0.5 * scan.pyramid.span)
        is_thin = (scan.cells.depth_of_four < 0.05) | (scan.thickness < 0.05)
        self._is_sheet = self._is_long & is_thin
        usable = known & ~self._sunken(known) & (scan.cells.roof < scan.cells.lowest[:, 2])
        self.usable: Mask = usable if usable.any() else known  # the cells that could show ground

    def _sunken(self, known: Mask) -> Mask:
        """False echoes and blunders: small patches well under a smooth floor that runs on all round.

        A true soil hit amid canopy is under its neighbours too, but theirs is no smooth floor.
        """
        blocks, found = self._scan.pyramid.level(max(1, 2 * self._scan.size)), np.zeros_like(known)
        enough = 0.2 * blocks.total_around(known)
        # In a sparse scan the floor is no sheet, so only a deep pit can be told there.
        for cover, depth in ((self._is_sheet, _LEAST_DEPTH), (self._is_long, 1.0)):
            floor = np.fmin.reduce(blocks.around(blocks.least(self.trend, cover), np.nan), axis=1)
            floor[blocks.total_around(cover) < enough] = -np.inf
            found |= ~self._is_long & (self.trend < floor[blocks.of_cell] - depth)
        # An alley across ridges is all short pieces, but together they run on.
        return found & ~runs_on(self._scan, found, 2 * _LEAST_STRETCH) if found.any() else found

    def under_sheets(self, floor: Mask) -> Mask:
        """A wider cloud of false echoes: ragged floor that lies under the firm floor around it."""
        scan, firm = self._scan, floor & self._is_sheet
        firm &= scan.pyramid.levels[0].count_neighbours(firm) >= 6
        ragged = floor & ~firm & (scan.share_around(firm, 4) > 0.25)
        if not ragged.any():
            return ragged
        return ragged & (scan.surface(firm, 0.5).rough_heights(scan.lowest) < -_LEAST_DEPTH)


def green(scan: Scan) -> Mask:
    """Cells whose lowest points are mostly green, in a surface with colours."""
    greenness, cells = scan.cells.greenness, scan.sample_cells
    if not np.isfinite(greenness).any():
        return np.zeros(scan.cells.count, bool)
    low = np.isfinite(greenness) & (scan.sample[:, 2] - scan.lowest[cells, 2] < 0.05)
    votes = np.where(greenness[low] > _GREEN, 1.0, -1.0)
    own = np.bincount(cells[low], votes, scan.cells.count)
    # A cell with no sampled point goes with its neighbours.
    return np.asarray(np.where(own, own, scan.pyramid.levels[0].around(own, 0).sum(axis=1)) > 0)
