"""In a surface model, soil is the floor that is flat for metres on end, and the ridges on it."""

from dataclasses import replace

import numpy as np

from ..common import Array
from .evidence import beyond_chance, crowding, may_be_weeds
from .fitting import Soil, fit_soil
from .flatness import line_misfits
from .floor import MARGIN
from .pyramid import Mask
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
        heights, is_low = heights - ridges, is_low | (scan.count_around(ridges > 0, 4) > 0)
        floor = floor | (ridges > 0) & (heights < MARGIN)
    seen = _flat(scan, floor, heights, is_low)
    if ridges is not None and seen.any():
        return _with_ridges(scan, seen, seen | (ridges > 0), heights)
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
    passed &= scan.count_around(_runs_on(scan, on, 8), 8) > 0.2 * scan.count_around(on, 8)
    if not is_low.all():  # then the floor must hold nearly all, or have wheel tracks or furrows
        grooves = scan.share_around(_runs_on(scan, floor & (heights < -0.002), 6), 8)
        passed &= is_low | (crowding(scan, heights, band / 2, 8) > 3) | (grooves > 0.03)
    return beyond_chance(scan, passed & _runs_on(scan, on, 1.5), on, 8)


def _runs_on(scan: Scan, chosen: Mask, length: float) -> Mask:
    """The chosen cells that join others to reach over `length` metres, or half of a small scan."""
    cells = scan.pyramid.levels[0]
    stretch = cells.extents(cells.patches(chosen))
    return chosen & (stretch >= min(max(length, 4 * scan.size), 0.5 * scan.pyramid.span))


def _with_ridges(scan: Scan, seen: Mask, known: Mask, heights: Array) -> Soil:
    cells = np.flatnonzero(known)
    points = scan.lowest[cells] - np.outer(np.where(seen, 0, heights)[cells], [0, 0, 1])
    # The lowest points of the cells all miss the crests, so the other points near them count too.
    rises = Surface(scan.pyramid, points, cells, focus=12).heights(scan.sample, scan.sample_cells)
    bare = seen[scan.sample_cells] & (np.abs(rises) < 0.3 * scan.size)
    points, cells = np.r_[points, scan.sample[bare]], np.r_[cells, scan.sample_cells[bare]]
    return Soil(seen, Surface(scan.pyramid, points, cells, focus=30))
