"""Decide where a scan saw bare soil, and fit the terrain to that alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..common import Array
from .decoys import green, smooth_sheets, sunken, under_sheets
from .evidence import Sheet, bare_in_surface, beside_canopy, may_be_weeds, soil_in_lidar
from .floor import MARGIN, ROUGHEST, SMOOTHEST, WIDEST_GAP, drop_spikes, find_floor
from .pyramid import Mask
from .regions import plateaus, upper_soil
from .returns import is_surface, soil_peak
from .ridges import ridge_heights
from .scan import Scan
from .surface import Surface

_STEEP = 0.3
_NOISIEST_ALONE = 0.015  # metres: a rougher floor with nothing on it may be a closed canopy


@dataclass(frozen=True)
class Soil:
    """`surface` passes through the soil that was `seen`, or through the floor if none was."""

    seen: Mask  # for each cell
    surface: Surface
    noise: float = 0.0  # metres: the scatter of the soil's returns

    def points_at(self, scan: Scan, cells: NDArray[np.integer]) -> Array:
        """(n, 3): the soil under the lowest point of each of `cells`."""
        xy = scan.lowest[cells, :2]
        return np.c_[xy, self.surface.planes(xy, cells)[:, 0]]


def open_floor(scan: Scan) -> Soil:
    """Whatever is lowest and no spike, for a scan that is known to show the ground."""
    _, usable, _ = _usable(scan)
    return _fitted(scan, _loose_floor(scan, usable))


def find_soil(scan: Scan, *, levelled: bool = False) -> Soil:
    """A `levelled` scan is measured from a terrain, so its soil has no hills, beds or ridges."""
    trend, usable, is_sheet = _usable(scan)
    low = usable & ~plateaus(scan, trend, usable) if scan.size <= 1 else usable
    floor, base = _strict_floor(scan, low if low.any() else usable)
    sample_heights = base.heights(scan.sample, scan.sample_cells)
    if is_surface(scan, sample_heights) is False:
        seen = _in_lidar(scan, usable, floor, base, Sheet(scan, floor, sample_heights), levelled)
        return _fitted(scan, seen & ~under_sheets(scan, seen, is_sheet), floor)
    if (leaves := green(scan) & usable).any():
        usable, low = usable & ~leaves, low & ~leaves
        if not low.any():
            return _fitted(scan, low, floor)
        floor, base = _strict_floor(scan, low)
    heights = np.where(usable, base.heights(scan.lowest), np.nan)
    for upper in (
        upper_soil(scan, trend, usable, heights) if scan.size < 0.7 and not levelled else ()
    ):
        own, base = _strict_floor(scan, upper)
        floor, heights = (
            np.where(upper, own, floor),
            np.where(upper, base.heights(scan.lowest), heights),
        )
    return _in_surface(scan, floor, heights, levelled)


def _in_lidar(
    scan: Scan, usable: Mask, floor: Mask, base: Surface, sheet: Sheet, levelled: bool
) -> Mask:
    seen, refuted = soil_in_lidar(scan, floor, base.heights(scan.lowest), sheet, levelled)
    if levelled:
        return seen
    # Under trees, and in a sparse scan, the floor is too rough to judge so. Its error decides.
    is_rough = scan.has_trees | (scan.size >= 1)
    seen |= floor & is_rough
    if seen.mean() < 0.9 and not is_rough.all():
        # Beds, ridges and terraces are too high for the floor, but the pulses show them to be soil.
        loose = _loose_floor(scan, usable & ~refuted)
        cells = scan.pyramid.levels[0]
        coplanar = cells.within(base.heights(scan.lowest), 0.025) & (cells.neighbours >= 0)
        loose |= usable & (coplanar.sum(axis=1) > 4)
        drop_spikes(scan.pyramid, cells, scan.lowest, loose, 0.04)
        heights = scan.surface(loose).heights(scan.sample, scan.sample_cells)
        seen |= loose & ~is_rough & (Sheet(scan, loose, heights, seen).score(0.5) > 2)
    return seen


def _in_surface(scan: Scan, floor: Mask, heights: Array, levelled: bool) -> Soil:
    ridges = None if levelled else ridge_heights(scan, heights)
    if ridges is not None:
        heights = heights - ridges
        floor = floor | (ridges > 0) & (heights < MARGIN)
    has_step = beside_canopy(scan, heights)
    if levelled:
        has_step |= scan.lowest[:, 2] < 0.03  # no canopy grows on or under the terrain
    if ridges is not None:
        has_step |= scan.count_around(ridges > 0, 4) > 0
    seen = bare_in_surface(scan, floor, heights, has_step, levelled)
    if ridges is None or not seen.any():
        soil = _fitted(scan, seen, floor, detail=0.5)
        if soil.noise < _NOISIEST_ALONE:
            return soil
        return replace(soil, seen=seen & has_step & ~(may_be_weeds(scan.lowest[:, 2]) & levelled))
    cells = np.flatnonzero(seen | (ridges > 0))
    points = scan.lowest[cells] - np.outer(np.where(seen, 0, heights)[cells], [0, 0, 1])
    # The lowest points of the cells all miss the crests, so the other points near them count too.
    rises = Surface(scan.pyramid, points, cells, focus=12).heights(scan.sample, scan.sample_cells)
    bare = seen[scan.sample_cells] & (np.abs(rises) < 0.3 * scan.size)
    points, cells = np.r_[points, scan.sample[bare]], np.r_[cells, scan.sample_cells[bare]]
    return Soil(seen, Surface(scan.pyramid, points, cells, focus=30))


def _usable(scan: Scan) -> tuple[Array, Mask, Mask]:
    """The lowest points' heights above the land's trend, which could be ground, and which are firm."""
    known = np.isfinite(scan.lowest[:, 2])
    cells = scan.pyramid.level(1).lowest(scan.lowest[:, 2], known)
    trend = Surface(scan.pyramid, scan.lowest[cells], cells, 16).heights(scan.lowest)
    is_long, is_sheet = smooth_sheets(scan, trend)
    usable = (
        known
        & ~sunken(scan, trend, is_long, is_sheet)
        & (scan.cells.roof < scan.cells.lowest[:, 2])
    )
    return trend, usable if usable.any() else known, is_sheet


def _loose_floor(scan: Scan, usable: Mask) -> Mask:
    rate = np.full(len(usable), ROUGHEST if scan.size >= 0.5 else 2 * ROUGHEST)
    return find_floor(scan.pyramid, scan.lowest, usable, rate)[0]


def _strict_floor(scan: Scan, usable: Mask) -> tuple[Mask, Surface]:
    """The floor less the feet of the plants, and a stiff surface through it."""
    # Nobody levels the ground under trees, and a sparse scan cannot tell a mound from a crop.
    least = np.maximum(0.03 * (scan.canopy_depth - 1), 0.1 * (scan.size - 0.5))
    floor, rate = find_floor(scan.pyramid, scan.lowest, usable, least.clip(SMOOTHEST, ROUGHEST))
    detail = max(2, 2 * scan.size)
    allowed = MARGIN / 2 + rate * detail / 2
    for _ in range(4):
        base = scan.surface(floor, detail)
        raised = floor & (base.heights(scan.lowest) > allowed) & (rate < 0.1)
        floor &= ~raised
        if raised.sum() < 0.02 * floor.sum():
            break
    return floor, base


def _fitted(scan: Scan, seen: Mask, floor: Mask | None = None, detail: float = 0.0) -> Soil:
    """The lowest of many noisy returns lies under the soil, so the fit is to the middle of them."""
    chosen = seen.copy()
    if floor is not None and (doubted := np.flatnonzero(floor & ~seen)).size:
        # Far from all seen soil the floor is the best guess, and is flagged as one by its distance.
        chosen[doubted] = (scan.count_around(seen, 2 * WIDEST_GAP) == 0)[doubted]
    lowest = scan.surface(chosen, detail)
    own = np.flatnonzero(chosen[scan.sample_cells])
    points, cells = scan.sample[own], scan.sample_cells[own]
    heights = lowest.heights(points, cells)
    peak = soil_peak(heights)
    if peak is None or peak.middle < 0.001:
        return Soil(seen, lowest)
    # Cells that the sample missed count a little, at their lowest point raised to the peak.
    rest = np.flatnonzero(chosen)
    spare = scan.lowest[rest] + [0, 0, peak.middle]
    noise, surface = float(heights[np.abs(heights - peak.middle) < peak.reach].std()), lowest
    # Where the soil bends sharply, as at the shoulder of a bed, the lowest points pass under it.
    slopes = np.hypot(*lowest.planes(scan.cells.centres)[:, 1:].T) * chosen
    steep = (slopes > _STEEP) & (scan.size < 0.5)
    slack = (scan.pyramid.levels[0].count_neighbours(steep) > 0)[cells] * 0.4 * scan.size
    heights -= peak.middle
    for share in (1.0, 0.5, 0.0) if steep.mean() > 0.01 else (0.0,):
        heights = heights if surface is lowest else surface.heights(points, cells)
        on = (heights > -peak.reach - share * slack) & (heights < peak.reach + share * slack)
        surface = Surface(
            scan.pyramid,
            np.r_[points[on], spare],
            np.r_[cells[on], rest],
            detail,
            weights=np.r_[np.ones(on.sum()), np.full(len(rest), 0.02)],
            stiffness=(noise / 0.01) ** 2,
            focus=12,
        )
    return Soil(seen, surface, noise)
