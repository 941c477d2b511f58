"""Decide where a scan saw bare soil: set the decoys aside, find the floor, and test it."""

import numpy as np

from .decoys import Decoys, green
from .fitting import Soil, fit_soil
from .floor import loose_floor, strict_floor
from .lidar_soil import soil_in_lidar
from .regions import plateaus, upper_soil
from .returns import is_surface
from .scan import Scan
from .surface_soil import soil_in_surface


def open_floor(scan: Scan) -> Soil:
    """Whatever is lowest and no spike, for a scan that is known to show the ground."""
    floor = loose_floor(scan, Decoys(scan).usable)
    return fit_soil(scan, floor, floor)


def find_soil(scan: Scan) -> Soil:
    decoys = Decoys(scan)
    usable = decoys.usable
    low = usable & ~plateaus(scan, decoys.trend, usable)
    floor, base = strict_floor(scan, low if low.any() else usable)
    over_base = base.rough_heights(scan.sample, scan.sample_cells)
    if is_surface(scan, over_base) is False:
        seen = soil_in_lidar(scan, usable, floor, base, over_base)
        return fit_soil(scan, seen & ~decoys.under_sheets(seen), floor)
    if (leaves := green(scan) & usable).any():
        usable, low = usable & ~leaves, low & ~leaves
        if not low.any():
            return fit_soil(scan, low, floor)
        floor, base = strict_floor(scan, low)
    heights = np.where(usable, base.heights(scan.lowest), np.nan)
    for upper in upper_soil(scan, decoys.trend, usable, heights):
        own, base = strict_floor(scan, upper)
        # A surface through both sides of the step would overshoot, so the lower keeps its distance.
        floor = own | floor & ~upper & (scan.count_around(own, 1) == 0)
        heights = np.where(upper, base.heights(scan.lowest), heights)
    return soil_in_surface(scan, floor, heights)
