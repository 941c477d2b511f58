"""How wrong a terrain is likely to be, from how well seen soil predicts other seen soil."""

import numpy as np

from ...compute.array_types import Array
from .fitting import Soil
from .floor import distances
from .model import Support
from .scan import Scan
from .surface import Surface

UNSEEN_RELIEF = 0.0015  # for each metre from seen soil: however level that is, the rest may not be
_PROBES = 2000
_FEWEST = 12


def support_of(scan: Scan, soil: Soil, unseen_relief: float = UNSEEN_RELIEF) -> Support:
    """For each cell."""
    if not soil.seen.any():
        return Support(np.inf, np.inf)
    distance, centres = np.zeros(scan.cells.count), scan.cells.centres
    if not soil.seen.all():
        # The nearest seen cell is always one with an unseen or missing neighbour.
        is_inner = scan.pyramid.levels[0].count_neighbours(soil.seen) == 9
        distance[~soil.seen] = distances(centres[soil.seen & ~is_inner], centres[~soil.seen])
    error = _error_at(scan, Soil(soil.seen, soil.furrows or soil.surface), distance)
    error = np.hypot(error, _unknown_tilt(scan, soil))
    return Support(distance, np.hypot(error, unseen_relief * distance).clip(soil.noise / 4))


def _error_at(scan: Scan, soil: Soil, distance: Array) -> Array:
    """Thin the seen soil to one point in ever larger blocks, and predict the rest from those."""
    seen = np.flatnonzero(soil.seen)
    probes = seen[:: len(seen) // _PROBES + 1]
    shuffled = np.arange(scan.cells.count, dtype=float) * 0.7548776662 % 1
    gaps, misses = [np.empty(0)], [np.empty(0)]
    for level in scan.pyramid.levels[scan.pyramid.depth(max(1, 2 * scan.size)) :]:
        kept = level.lowest(shuffled, soil.seen)
        if len(kept) < 4 or level.size > 8 * max(distance.max(), 2 * scan.size, 1):
            break
        known, hidden = soil.points_at(scan, kept), soil.points_at(scan, probes)
        gaps.append(distances(known, hidden))
        misses.append(Surface(scan.pyramid, known, kept, level.size).heights(hidden, probes))
    gap, miss = np.concatenate(gaps), np.abs(np.concatenate(misses))
    gap, miss = gap[gap > 0], miss[gap > 0]
    octaves = np.round(np.log2(gap))
    curve = [(0.0, 0.0)]
    for octave in np.unique(octaves):
        if (own := octaves == octave).sum() >= _FEWEST:
            # The 68th percentile is the standard error of a normal spread, and ignores ditches.
            curve.append((gap[own].mean(), max(np.percentile(miss[own], 68), curve[-1][1])))
    if len(curve) == 1:  # too little soil to tell how uneven it is
        return 0.02 * distance
    reach, errors = np.array(curve).T
    return np.asarray(np.interp(distance, reach, errors) * np.maximum(distance / reach[-1], 1))


def _unknown_tilt(scan: Scan, soil: Soil) -> Array | float:
    """One strip of soil hardly shows the slope across it, so any tilt of the canopy may be the land's."""
    centres = scan.cells.centres
    seen = centres[soil.seen][:: soil.seen.sum() // _PROBES + 1]
    spreads, axes = np.linalg.eigh(np.cov(seen.T, bias=True))
    across = (centres - seen.mean(axis=0)) @ axes[:, 0]
    beyond = np.abs(across) - 2 * np.sqrt(12 * abs(spreads[0]) + scan.size**2)
    far = np.flatnonzero((beyond > 0) & np.isfinite(scan.lowest[:, 2]))
    if scan.is_levelled or len(far) < _FEWEST or np.ptp(across[far]) < 1:
        return 0.0
    tilt = np.polyfit(across[far], soil.surface.rough_heights(scan.lowest[far], far), 1)[0]
    return np.asarray(np.where(beyond > 0, np.abs(tilt * across), 0))
