"""Fit the terrain's surface to the cells in which soil was seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array, Mask
from .floor import WIDEST_GAP
from .returns import soil_peak
from .scan import Scan
from .surface import Surface

_STEEP = 0.3  # a slope such as that of a ridge's side or a bed's shoulder


@dataclass(frozen=True)
class Soil:
    """`surface` passes through the soil that was `seen`, or through the floor where none was."""

    seen: Mask  # for each cell
    surface: Surface
    noise: float = 0.0  # metres: the scatter of the soil's returns
    furrows: Surface | None = None  # where `surface` carries ridges on under the plants

    def points_at(self, scan: Scan, cells: NDArray[np.integer]) -> Array:
        """(n, 3): the soil under the lowest point of each of `cells`."""
        xy = scan.lowest.take(cells, axis=0)
        xy[:, 2] = self.surface.planes(xy, cells)[:, 0]
        return xy


def fit_soil(scan: Scan, seen: Mask, floor: Mask, detail: float = 0.0) -> Soil:
    """The lowest of many noisy returns lies under the soil, so the fit is to the middle of them."""
    # Far from all seen soil the floor is the best guess, and its distance marks it as one.
    chosen = seen | floor & (scan.count_around(seen, 2 * WIDEST_GAP) == 0)
    surface = scan.surface(chosen, detail)
    own = np.flatnonzero(chosen[scan.sample_cells])
    points, cells = scan.sample.take(own, axis=0), scan.sample_cells[own]
    heights = surface.heights(points, cells)
    peak = soil_peak(heights)
    if peak is None or peak.middle < 0.001:
        return Soil(seen, surface)
    heights -= peak.middle
    noise = float(heights[np.abs(heights) < peak.reach].std())
    # Where the soil bends sharply the lowest points pass under it, so the band starts out wider.
    steep = chosen & (np.hypot(*surface.planes(scan.lowest)[:, 1:].T) > _STEEP)
    company = scan.pyramid.levels[0].count_neighbours(steep)  # noise makes lone steep cells
    bands: list[float | Array] = [peak.reach]
    if scan.size < 0.5 and (company > 3).mean() > 0.02:
        near = (company > 0)[cells]
        bands[:0] = [peak.reach + np.where(near, share * scan.size, 0) for share in (0.4, 0.2)]
    # Cells that the sample missed count a little, at their lowest point raised to the peak.
    rest = np.flatnonzero(chosen).astype(np.int32)
    every = np.r_[points, scan.lowest.take(rest, axis=0) + [0, 0, peak.middle]], np.r_[cells, rest]
    for done, band in enumerate(bands):
        heights = surface.heights(points, cells) if done else heights
        weights = np.r_[np.abs(heights) < band, np.full(len(rest), 0.02)]
        stiffness = (noise / 0.01) ** 2
        surface = Surface(
            scan.pyramid, *every, detail, weights=weights, stiffness=stiffness, focus=12
        )
    return Soil(seen, surface, noise)
