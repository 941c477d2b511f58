"""What is wrong with a crop's stand: lodged patches, gaps in its rows, or no plants at all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..compute.array_types import Array32
from ..compute.kernels import kernel
from ..lidar.plot_clouds import PlotCloud
from ..messages import log
from .traits import STAND, column_tops

_PATCH, _COARSEST_PATCH, _PATCH_POINTS = 0.15, 0.5, 1.8  # metres, and the points in an average one
_LODGED, _SHORTEST_LODGING = 0.6, 0.3  # a share of the standing height, and metres
_LEAST_COVER = 0.05
_OFF_CENTRE = 5  # patches


@dataclass(frozen=True)
class Stand:
    tops: Array32  # each patch's highest return, or -inf; the plot's length is along axis 1
    height: float  # of the crop where it stands best
    cutoff: float
    around: float  # the usual height of the canopy near the plot

    @classmethod
    def of(cls, plot: PlotCloud, cutoff: float) -> "Stand | None":
        """None if the scan is too sparse, or the plot too vast."""
        extent, per_patch = plot.extent, _PATCH_POINTS if plot.is_surface else 6
        side = max(_PATCH, math.sqrt(per_patch * extent.area / len(plot.points)))
        columns, rows = (
            int(extent.width / side + 0.013) or 1,
            int(extent.length / side + 0.013) or 1,
        )
        if side > _COARSEST_PATCH or columns * rows > 4e6:
            return None
        tops = column_tops(plot.points, *extent.grid(columns, rows))
        if not plot.fills_its_box:
            tops[~plot.holds_centres(extent.grid(columns, rows))] = -np.inf
        plants = tops[tops > cutoff]
        plants.sort()
        height = plants.item(int(0.9 * len(plants))) if len(plants) else 0.0
        along = np.ascontiguousarray(tops.T) if columns > rows else tops
        return cls(along, height, cutoff, plot.canopy_around)

    def traits(self, earlier: float | None = None) -> dict[str, float]:
        """`earlier` is the plot's greatest height on earlier flights."""
        standing = max(self.height, earlier or 0)
        scanned, crop, sown, bare, lodged = _count(self.tops, self.cutoff, _LODGED * standing)
        if not scanned:
            return {}
        if crop < _LEAST_COVER * scanned:
            if (earlier or 0) > _SHORTEST_LODGING:  # it was there, so it is flat or harvested
                return {"missing": 0}
            return {"missing": 1, "bare": 1} if self.around > 2 * self.cutoff else {}
        traits = {"missing": 0.0} | ({"bare": bare / sown} if standing > 2 * self.cutoff else {})
        may_be_flat = earlier is None and self.height < _LODGED * self.around
        if standing > _SHORTEST_LODGING and not may_be_flat:
            traits["lodged"] = lodged / crop
        return traits


def follow_lodging(
    plots: Sequence[tuple[Stand | None, dict[str, float]]], tallest: dict[int, float]
) -> None:
    """Judge each plot's stand again by its height on earlier flights, and note this flight's."""
    unsure = 0
    for row, (stand, values) in enumerate(plots):
        if not stand:
            continue
        if row in tallest:
            for name in STAND:
                values.pop(name, None)
            values |= stand.traits(tallest[row])
        unsure += (
            stand.height > _SHORTEST_LODGING
            and values.get("missing") == 0
            and "lodged" not in values
        )
        if stand.height > _SHORTEST_LODGING and "bare" in values and not values["missing"]:
            tallest[row] = max(tallest.get(row, 0), stand.height)
    if unsure:
        log.info(
            "%d plots are far lower than the crop around them, so they are short or all flat, and "
            "`lodged` is NULL. A folder with an earlier flight would settle it.",
            unsure,
        )


@kernel
def _count(tops: Array32, cutoff: float, low: float) -> tuple[int, int, int, int, int]:
    """Patches: scanned, with crop, in sown rows, in those rows' gaps, and lodged."""
    (rows, length), scanned, crop = tops.shape, 0, 0
    filled, fullest, first, last = np.empty(rows), 0.0, length, 0
    for row in range(rows):
        seen = planted = 0
        for along in range(length):
            seen += tops[row, along] > -np.inf
            if tops[row, along] > cutoff:
                planted, first, last = planted + 1, min(first, along), max(last, along)
        scanned, crop, filled[row] = scanned + seen, crop + planted, planted / max(seen, 1)
        fullest = max(fullest, filled[row])
    # What is bare at both ends is an alley. So is a little more at one: the polygon may be off centre.
    before, after = first, length - 1 - last
    if abs(before - after) > min(_OFF_CENTRE, length // 5):
        before = after = min(before, after)
    sown = gaps = 0
    for row in range(rows):
        if filled[row] < 0.5 * fullest:  # an alley, or the soil between wide rows
            continue
        run = 0
        for along in range(before, length - after):
            sown += tops[row, along] > -np.inf
            run = run + 1 if -np.inf < tops[row, along] <= cutoff else 0
            gaps += 2 if run == 2 else run > 2
    return scanned, crop, sown, gaps, _lodged(tops, cutoff, low)


@kernel
def _lodged(tops: Array32, cutoff: float, low: float) -> int:
    """The patches in blocks of three by three that are all low, which a canopy's fringe is not."""
    rows, length = tops.shape
    width, count, is_counted = min(3, rows), 0, np.full((rows, length), 0, np.float32)
    for row in range(rows - width + 1):
        for along in range(length - 2):
            cell = 0
            while cell < 3 * width and cutoff < tops[row + cell // 3, along + cell % 3] < low:
                cell += 1
            for each in range(cell if cell == 3 * width else 0):
                count += not is_counted[row + each // 3, along + each % 3]
                is_counted[row + each // 3, along + each % 3] = 1
    return count
