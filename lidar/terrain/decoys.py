"""Lowest points that look like soil and are not: noise, blunders and green leaves."""

import numpy as np

from ..common import Array
from .pyramid import Mask
from .scan import Scan

_LEAST_DEPTH = 0.1  # metres under the floor
_LEAST_STRETCH = 3.0  # metres: soil runs on for longer than this, and a pit does not
_GREEN = 0.1  # excess green: soil is about 0, and leaves 0.2 or more


def smooth_sheets(scan: Scan, heights: Array) -> tuple[Mask, Mask]:
    """The cells whose lowest points run on smoothly for metres, and those of them that are sheets.

    `heights` are those of the lowest points above the land's general trend.
    """
    cells = scan.pyramid.levels[0]
    stretch = cells.extents(cells.regions(cells.within(heights, 0.01 + 0.1 * scan.size)))
    is_long = stretch >= min(max(_LEAST_STRETCH, 6 * scan.size), 0.5 * scan.pyramid.span)
    return is_long, is_long & ((scan.cells.depth_of_four < 0.05) | (scan.thickness < 0.05))


def sunken(scan: Scan, heights: Array, is_long: Mask, is_sheet: Mask) -> Mask:
    """False echoes and blunders: small patches well under a smooth floor that runs on all round.

    A true soil hit amid canopy is under its neighbours too, but theirs is no smooth floor.
    """
    blocks, found = scan.pyramid.level(max(1, 2 * scan.size)), np.zeros(len(heights), bool)
    share = blocks.total_around(np.isfinite(heights))
    # Under a sparse scan the floor is no sheet, so only a deep pit can be told there.
    for cover, depth in ((is_sheet, _LEAST_DEPTH), (is_long, 1.0)):
        least, bottoms = np.full(len(blocks), np.inf), blocks.lowest(heights, cover)
        least[blocks.of_cell[bottoms]] = heights[bottoms]
        floor = blocks.around(least, np.inf).min(axis=1)
        floor[blocks.total_around(cover) < 0.2 * share] = -np.inf
        found |= ~is_long & (heights < floor[blocks.of_cell] - depth)
    return found


def under_sheets(scan: Scan, floor: Mask, is_sheet: Mask) -> Mask:
    """A wider cloud of false echoes: ragged floor that lies under the firm floor around it."""
    firm = floor & is_sheet
    firm &= scan.pyramid.levels[0].count_neighbours(firm) >= 6
    ragged = np.flatnonzero(floor & ~firm)
    found = np.zeros_like(floor)
    if firm.any() and len(ragged):
        depths = -scan.surface(firm, 0.5).rough_heights(scan.lowest[ragged], ragged)
        is_ringed = scan.mean_around(1.0 * firm, 4)[ragged] > 0.25
        found[ragged] = is_ringed & (depths > _LEAST_DEPTH)
    return found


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
