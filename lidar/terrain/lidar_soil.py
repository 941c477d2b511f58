"""In LiDAR, soil is where the pulses stop: a thin sheet of returns, with fewer just above it."""

import numpy as np

from ...compute.array_types import Array, Integers, Mask
from ...compute.kernels import kernel
from .evidence import beyond_chance, crowding, may_be_weeds, runs_on
from .floor import MARGIN, drop_spikes, loose_floor, strict_floor
from .scan import TREE_DEPTH, Scan
from .surface import Surface

_HIGHEST_BED = 0.45  # metres
_TALLEST_HERBS = 2.0  # metres: an even layer of ferns is smooth too
_LEAST_TERRACE = 50.0  # square metres


def soil_in_lidar(scan: Scan, usable: Mask, floor: Mask, base: Surface, over_base: Array) -> Mask:
    """`base` is a stiff surface through the floor, and `over_base` the sample's heights above it."""
    heights = base.heights(scan.lowest)
    # Under trees, and in a sparse scan, the floor is too rough to judge so. Its error decides.
    is_rough = (scan.has_trees | (scan.size >= 1)) & (not scan.is_levelled)
    floor = floor | _beyond_banks(scan, usable & is_rough & (heights > _TALLEST_HERBS), floor)
    if is_rough.all():
        return floor
    # Under dense low growth there is no gap above the soil, but the lowest points are dead level.
    is_level = (crowding(scan, heights, MARGIN + 0.02 * scan.size, 2) > 4) & ~may_be_weeds(scan)
    layers = _layers(scan, floor, over_base, np.zeros_like(floor))
    refuted = floor & (_sheet_score(scan, layers, 0.5) < -2) & ~is_level
    passed = floor & ~refuted & (is_level | (_sheet_score(scan, layers, 2) > 3))
    seen = beyond_chance(scan, passed, floor, 8) | floor & is_rough
    if scan.is_levelled:
        return seen
    return seen | _raised_soil(scan, usable, seen, heights) & ~is_rough


def _beyond_banks(scan: Scan, usable: Mask, floor: Mask) -> Mask:
    """A forest's floor may stop at a steep bank, so a wide gap in it is searched again by itself.

    Most of what is lowest there lies on one surface if that is ground, and little if it is foliage.
    """
    gaps = usable & scan.has_trees & (scan.count_around(floor, 2) == 0)
    if gaps.sum() * scan.size**2 < _LEAST_TERRACE:
        return np.zeros_like(floor)
    upper, surface = strict_floor(scan, gaps)
    is_near = gaps & (np.abs(surface.heights(scan.lowest)) < 0.25)
    near, tested = scan.count_around(is_near, 4), scan.count_around(gaps, 4)
    is_wooded = scan.count_around(is_near & (scan.thickness > TREE_DEPTH), 4) > 0.5 * near
    return np.asarray(upper & (near > 0.4 * tested) & (near * scan.size**2 > 10) & is_wooded)


def _raised_soil(scan: Scan, usable: Mask, seen: Mask, heights: Array) -> Mask:
    """Beds, ridges and terraces are too high for the floor, but the pulses show them to be soil."""
    cells = scan.pyramid.levels[0]
    coplanar = usable & (cells.within(heights, 0.025).sum(axis=1) > 4)
    likely = (coplanar | (scan.cells.depth_of_four < 0.05)) & ~seen & (heights > 2 * MARGIN)
    likely &= cells.count_neighbours(seen) < 2  # where soil is seen all round, it is no bed
    if (likely & (cells.count_neighbours(likely) > 2)).mean() < 0.005:  # leaves do so only singly
        return np.zeros_like(seen)
    loose = loose_floor(scan, usable) | coplanar
    drop_spikes(scan.pyramid, cells, scan.lowest, loose, 0.04)
    over_loose = scan.surface(loose).heights(scan.sample, scan.sample_cells)
    passed = loose & ~seen & (_sheet_score(scan, _layers(scan, loose, over_loose, seen), 0.5) > 2)
    passed = beyond_chance(scan, passed, loose & ~seen, 1)
    is_high = heights > _HIGHEST_BED  # then it must be a terrace, and no patch of level canopy
    return passed & (~is_high | runs_on(scan, passed & is_high, 6))


def _layers(scan: Scan, floor: Mask, heights: Array, silent: Mask) -> Array:
    """(2, cells): the sample's returns in the layer on the floor, and in the next one up."""
    # Nine centimetres hold the scatter of any survey scanner. A forest floor is rougher.
    depths = 0.09 + 0.01 * (scan.canopy_depth - 1).clip(0) + 0.04 * scan.size
    drawn_through = np.where(floor, scan.lowest[:, 2], -np.inf)
    return np.asarray(
        _count(scan.sample, scan.sample_cells, heights, depths, drawn_through, silent)
    )


@kernel
def _count(
    sample: Array, cells: Integers, heights: Array, depths: Array, lowest: Array, silent: Mask
) -> Array:
    counts = np.zeros((2, len(depths)))
    for point, cell in enumerate(cells):
        layer = (heights[point] + 0.02) / depths[cell]
        if 0 <= layer < 2 and not silent[cell]:
            # The floor was drawn through its cells' lowest points, so they are weak witnesses.
            counts[int(layer), cell] += 0.5 if sample[point, 2] <= lowest[cell] else 1.0
    return counts


def _sheet_score(scan: Scan, layers: Array, size: float) -> Array:
    """Around each cell, by how many standard deviations the first layer is the much fuller."""
    on, above = (scan.total_around(counts, size) for counts in layers)
    return np.asarray((on - 1.5 * above) / np.sqrt(on + 2.25 * above + 1))
