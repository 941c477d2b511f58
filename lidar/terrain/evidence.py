"""Is a floor really soil? The tests for a surface model, and those for LiDAR."""

import numpy as np

from ..common import Array
from .flatness import line_misfits
from .floor import MARGIN
from .pyramid import Mask
from .scan import Scan

_STEP = 0.08  # metres: a canopy this far over the floor shows the floor to be the lower ground
_TALLEST_WEEDS = 0.3
# Metres of misfit along a line. Real alleys have 2 to 7 mm, and real canopies over 15.
_BESIDE_CANOPY, _ALONE = 0.008, 0.004
_PROBES = 20_000


def beside_canopy(scan: Scan, heights: Array) -> Mask:
    """Where plants stand over the floor, which shows that the floor is not itself their top."""
    return scan.mean_around(1.0 * (heights > _STEP), 8) > 0.1


def may_be_weeds(offsets: Array) -> Mask:
    """Of heights above a given terrain. A floor there must be the more surely soil."""
    return (offsets > 0.03) & (offsets < _TALLEST_WEEDS)


def bare_in_surface(
    scan: Scan, floor: Mask, heights: Array, has_step: Mask, levelled: bool
) -> Mask:
    """The floor that is flat for metres on end.

    `heights` are those of the cells' lowest points above a stiff surface through the floor.
    """
    band = MARGIN + 0.04 * scan.size
    on = floor & (np.abs(heights) < band)
    probes = np.flatnonzero(on).astype(np.int32)
    probes = probes[:: len(probes) // max(_PROBES, len(probes) // 20) + 1]
    misfits = line_misfits(scan, heights, probes) / max(2 * scan.size, 1)
    probes, misfits = probes[np.isfinite(misfits)], misfits[np.isfinite(misfits)]
    straight = probes[misfits < np.where(has_step[probes], _BESIDE_CANOPY, _ALONE)]
    share = np.where(may_be_weeds(scan.lowest[:, 2]) & has_step & levelled, 0.55, 0.25)
    is_straight = scan.count_around(straight, 4) > share * scan.count_around(probes, 4)
    # An alley or a headland is longer than the level top of any one plot.
    is_long = scan.count_around(_runs_on(scan, on, 8), 8) > 0.2 * scan.count_around(on, 8)
    if not has_step.all():
        # With no canopy to compare, the floor must hold nearly all, or have tracks or furrows.
        grooves = _runs_on(scan, floor & (heights < -0.002), 6)
        is_long &= (
            has_step
            | (_crowding(scan, heights, band / 2, 8) > 3)
            | (scan.mean_around(1.0 * grooves, 8) > 0.03)
        )
    return _beyond_chance(scan, _runs_on(scan, on, 1.5) & is_straight & is_long, on)


def _beyond_chance(scan: Scan, seen: Mask, tested: Mask) -> Mask:
    """Here and there a canopy or a bed of weeds passes any test."""
    return seen & (scan.count_around(seen, 8) > 0.25 * scan.count_around(tested, 8))


def _runs_on(scan: Scan, chosen: Mask, length: float) -> Mask:
    """The chosen cells that join others to reach over `length` metres, or half of a small scan."""
    cells = scan.pyramid.levels[0]
    stretch = cells.extents(cells.regions(cells.within(np.where(chosen, 0, np.nan), 1)))
    return chosen & (stretch >= min(max(length, 4 * scan.size), 0.5 * scan.pyramid.span))


def _crowding(scan: Scan, heights: Array, band: float | Array, size: float) -> Array:
    """Around each cell, the lowest points on the floor for each one just above it."""
    on, above = np.abs(heights) < band, (heights >= band) & (heights < 3 * band)
    return scan.count_around(on, size) / (scan.count_around(above, size) + 1)


class Sheet:
    """Pulses stop at the soil, so returns crowd just over the lowest. In foliage they thin out."""

    def __init__(
        self, scan: Scan, floor: Mask, sample_heights: Array, known: Mask | None = None
    ) -> None:
        """Returns in cells that are `known` to be soil are no witnesses for their neighbours."""
        self._scan, cells = scan, scan.sample_cells
        # Seven centimetres hold the scatter of any survey scanner. A forest floor is rougher.
        depth = (0.07 + 0.01 * (scan.canopy_depth - 1).clip(0) + 0.04 * scan.size)[cells]
        # The floor was drawn through its cells' lowest points, so a part of those is no witness.
        is_lowest = floor[cells] & (scan.sample[:, 2] <= scan.lowest[cells, 2])
        layers = np.floor((sample_heights + 0.02) / (depth + 0.02))
        if known is not None:
            layers[known[cells]] = -1
        self._on, self._own = cells[(layers == 0) & ~is_lowest], cells[(layers == 0) & is_lowest]
        self._above = cells[layers == 1]

    def score(self, size: float) -> Array:
        """For each cell, by how many standard deviations the returns around it show a sheet."""
        on, own, above = (
            self._scan.count_around(cells, size) for cells in (self._on, self._own, self._above)
        )
        on = on + 0.5 * own
        return (on - 1.5 * above) / np.sqrt(on + 2.25 * above + 1)


def soil_in_lidar(
    scan: Scan, floor: Mask, heights: Array, sheet: Sheet, levelled: bool
) -> tuple[Mask, Mask]:
    """The floor that is soil, and the floor that is surely foliage or noise."""
    # Under dense low growth there is no gap above the soil, but the lowest points are dead level.
    is_level = _crowding(scan, heights, MARGIN + 0.02 * scan.size, 2) > 4
    if levelled:
        is_level &= ~may_be_weeds(scan.lowest[:, 2])
    refuted = floor & (sheet.score(0.5) < -2) & ~is_level
    seen = floor & ~refuted & (is_level | (sheet.score(2) > 3))
    return _beyond_chance(scan, seen, floor), refuted
