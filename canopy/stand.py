"""What is wrong with a crop's stand: lodged patches, gaps in its rows, or no plants at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from ..compute.array_types import Array32, Mask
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
    tops: Array32  # the highest return in each patch, with the plot's length along axis 1; else NaN
    height: float  # of the crop where it stands best
    cutoff: float
    around: float  # the usual height of the canopy near the plot

    @classmethod
    def of(cls, plot: PlotCloud, cutoff: float) -> "Stand | None":
        """None if the scan is too sparse, or the plot too vast."""
        spacing = np.sqrt(plot.outline.area / len(plot.points))
        side = max(_PATCH, spacing * np.sqrt(_PATCH_POINTS if plot.is_surface else 6))
        shape = np.maximum(plot.size / side + 0.013, 1).astype(np.int64)
        if side > _COARSEST_PATCH or shape.prod() > 4e6:
            return None
        tops = column_tops(plot.points, plot.size / shape, shape)
        tops[np.isinf(tops)] = np.nan
        if not plot.fills_its_box:
            centres = (np.indices(shape) + 0.5) * (plot.size / shape)[:, None, None]
            tops[~shapely.contains_xy(plot.outline, *centres)] = np.nan
        plants = np.sort(tops[tops > cutoff])
        height = float(plants[int(0.9 * len(plants))]) if len(plants) else 0.0
        along = np.ascontiguousarray(tops.T) if shape[0] > shape[1] else tops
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
    is_scanned, is_crop = tops == tops, tops > cutoff
    # Alleys, and the soil between wide rows, are bare from end to end and are no gaps.
    filled = is_crop.sum(axis=1) / np.maximum(is_scanned.sum(axis=1), 1)
    is_sown = is_scanned & (filled >= 0.5 * filled.max())[:, None]
    # So is as much as is bare at both ends, and a little more at one: the polygon may be off centre.
    planted = np.flatnonzero(is_crop.sum(axis=0))
    first, last = (planted[0], tops.shape[1] - 1 - planted[-1]) if len(planted) else (0, 0)
    if abs(first - last) > min(_OFF_CENTRE, tops.shape[1] // 5):
        first = last = min(first, last)
    is_sown[:, :first] = is_sown[:, tops.shape[1] - last :] = False
    gaps = _in_blocks(is_sown & ~is_crop, 1, 2)
    # A low fringe at the canopy's edge is too narrow to count.
    lodged = _in_blocks(is_crop & (tops < low), min(3, len(tops)), 3)
    return is_scanned.sum(), is_crop.sum(), is_sown.sum(), gaps, lodged


@kernel
def _in_blocks(chosen: Mask, width: int, length: int) -> int:
    """How many of the chosen patches lie in a whole block of them."""
    covered = np.zeros_like(chosen)
    for across in range(chosen.shape[0] - width + 1):
        for along in range(chosen.shape[1] - length + 1):
            if (
                chosen[across, along]
                and chosen[across : across + width, along : along + length].all()
            ):
                covered[across : across + width, along : along + length] = True
    return int(covered.sum())
