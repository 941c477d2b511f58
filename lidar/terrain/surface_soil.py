"""In a surface model, soil is the floor that is flat for metres on end, and the ridges on it."""

from dataclasses import replace

import numpy as np

from ...compute.array_types import Array, Mask
from .evidence import beyond_chance, crowding, may_be_weeds, runs_on
from .fitting import Soil, fit_soil
from .flatness import line_misfits
from .floor import MARGIN
from .pyramid import Indices
from .ridges import ridge_heights
from .scan import Scan
from .surface import Surface

_STEP = 0.08  # metres: plants this far over the floor show that it is not itself their top
# Metres of misfit along a line. Real alleys have 2 to 7 mm, and real canopies over 15.
_BESIDE_CANOPY, _ALONE = 0.008, 0.004
_NOISIEST_ALONE = 0.015  # metres: a noisier floor with nothing on it may be a closed canopy
_PROBES = 20_000


def soil_in_surface(scan: Scan, floor: Mask, heights: Array) -> Soil:
    """`heights` are those of the cells' lowest points above a stiff surface through the floor."""
    ridges = None if scan.is_levelled else ridge_heights(scan, heights)
    # Without something to show that the floor is low ground, it could be the top of a closed canopy.
    is_low = scan.share_around(heights > _STEP, 8) > 0.1
    is_low |= scan.is_levelled & (scan.lowest[:, 2] < 0.03)
    if ridges is not None:
        heights = heights - np.nan_to_num(ridges)
        is_low |= scan.count_around(ridges > 0, 4) > 0
        floor = floor | (ridges > 0) & (heights < MARGIN)
    seen = _flat(scan, floor, heights, is_low)
    if ridges is not None and seen.any():
        return _with_ridges(scan, seen, ridges, heights)
    soil = fit_soil(scan, seen, floor, detail=0.5)
    if soil.noise < _NOISIEST_ALONE:
        return soil
    return replace(soil, seen=seen & is_low & ~may_be_weeds(scan))


def _flat(scan: Scan, floor: Mask, heights: Array, is_low: Mask) -> Mask:
    band = MARGIN + 0.04 * scan.size
    on = floor & (np.abs(heights) < band)
    probes = np.flatnonzero(on).astype(np.int32)
    probes = probes[:: len(probes) // max(_PROBES, len(probes) // 20) + 1]
    misfits = line_misfits(scan, heights, probes) / max(2 * scan.size, 1)
    probes, misfits = probes[np.isfinite(misfits)], misfits[np.isfinite(misfits)]
    straight = probes[misfits < np.where(is_low[probes], _BESIDE_CANOPY, _ALONE)]
    share = np.where(may_be_weeds(scan) & is_low, 0.55, 0.25)
    passed = scan.count_around(straight, 4) > share * scan.count_around(probes, 4)
    # An alley or a headland is longer than the level top of any one plot.
    passed &= scan.count_around(runs_on(scan, on, 8), 8) > 0.2 * scan.count_around(on, 8)
    if not is_low.all():  # then the floor must hold nearly all, or have wheel tracks or furrows
        grooves = scan.share_around(runs_on(scan, floor & (heights < -0.002), 6), 8)
        passed &= is_low | (crowding(scan, heights, band / 2, 8) > 3) | (grooves > 0.03)
    seen = beyond_chance(scan, passed & runs_on(scan, on, 1.5), on, 8)
    return _without_islands(scan, seen, probes, straight)


def _without_islands(scan: Scan, seen: Mask, probes: Indices, straight: Indices) -> Mask:
    """On uneven land the floor may reach a low patch of canopy, which few straight lines cross."""
    labels = scan.pyramid.levels[0].patches(seen)
    tried, passed = (
        np.bincount(labels[cells], minlength=len(seen)) for cells in (probes, straight)
    )
    is_sure = seen & (passed > 0.25 * tried + 2)[labels]
    if not is_sure.any() or is_sure.sum() == seen.sum():
        return seen
    return seen & (is_sure | (scan.surface(is_sure, 1).rough_heights(scan.lowest) < _STEP))


def _with_ridges(scan: Scan, seen: Mask, ridges: Array, heights: Array) -> Soil:
    """`heights` are above the ridges."""
    cells, up = np.flatnonzero(seen | np.isfinite(ridges)), [0, 0, 1]
    points = scan.lowest[cells] - np.outer(np.where(seen, 0, heights)[cells], up)
    furrows = Surface(scan.pyramid, points - np.outer(np.nan_to_num(ridges[cells]), up), cells, 1)
    # The lowest points of the cells all miss the crests, so the other points near them count too.
    rises = Surface(scan.pyramid, points, cells, focus=12).heights(scan.sample, scan.sample_cells)
    bare = seen[scan.sample_cells] & (np.abs(rises) < 0.3 * scan.size)
    points, cells = np.r_[points, scan.sample[bare]], np.r_[cells, scan.sample_cells[bare]]
    return Soil(seen, Surface(scan.pyramid, points, cells, focus=30), furrows=furrows)
