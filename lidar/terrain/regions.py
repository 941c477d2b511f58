"""Smooth regions with steps round them. One that steps down is a wide canopy or a roof, and one
that steps up to plants is soil, even if a ditch or the next terrace lies lower.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...compute.array_types import Array, Mask
from .flatness import line_misfits
from .pyramid import Indices, Level
from .scan import Scan

_LEAST_STEP = 0.2  # metres


@dataclass(frozen=True)
class _Regions:
    """`labels` and `tops` are for each block, and the rest for each label."""

    labels: Indices
    is_foot: Mask  # the block is at the bottom of a step
    area: Array
    edge: Array  # blocks on its boundary,
    down: Array  # those of them at the top of a step,
    up: Array  # and those at the bottom of one


def _regions(blocks: Level, tops: Array, slope: float) -> _Regions:
    foot = top = tops
    for _ in range(2):  # a surface model blurs a step, so its far end is sought two blocks away
        foot = np.fmin.reduce(blocks.around(foot, np.nan), axis=1)
        top = np.fmax.reduce(blocks.around(top, np.nan), axis=1)
    labels = blocks.regions(blocks.within(tops, slope * blocks.size))
    at_edge = (blocks.around(labels, -1) != labels[:, None]).any(axis=1)
    is_top = tops - foot > _LEAST_STEP
    is_foot = (top - tops > _LEAST_STEP) & ~is_top
    weights = np.full(len(blocks), blocks.size**2), at_edge, at_edge & is_top, at_edge & is_foot
    area, edge, down, up = (np.bincount(labels, w, len(blocks)).astype(float) for w in weights)
    return _Regions(labels, is_foot, area, edge, down, up)


def _misfits(scan: Scan, blocks: Level, heights: Array, usable: Mask) -> Array:
    cells, misfits = blocks.lowest(heights, usable), np.full(len(blocks), np.nan)
    misfits[blocks.of_cell[cells]] = line_misfits(scan, heights, cells)
    return misfits


def plateaus(scan: Scan, heights: Array, usable: Mask) -> Mask:
    """Cells on a wide, smooth canopy. `heights` are above the land's general trend."""
    if scan.size > 1 or scan.has_trees.all():  # too coarse, or too rough, to show a step
        return np.zeros_like(usable)
    blocks = scan.pyramid.level(1)
    bottoms, found = blocks.least(heights, usable), np.zeros(len(blocks), bool)
    misfits = None
    for slope in (0.08, 0.2):  # the lower cuts ramps of lodged crop, and the higher spans swells
        regions = _regions(blocks, bottoms, slope)
        raised = (regions.area >= 30) & (
            regions.down > np.maximum(2 * regions.up, 0.15 * regions.edge)
        )
        if not raised.any():
            continue
        misfits = _misfits(scan, blocks, heights, usable) if misfits is None else misfits
        own = over = np.where(raised[regions.labels], regions.labels, -1)
        for _ in range(3):  # each block at the foot of a step takes the label of the region over it
            over = np.where(over < 0, blocks.around(over, -1).max(axis=1), over).astype(np.int32)
        above = _medians(own, misfits)
        beside = _medians(np.where(regions.is_foot & (own < 0), over, -1), misfits)
        # A field is no rougher than its ditches, and seldom stands above level land all round.
        is_island = regions.down > 0.6 * regions.edge
        found |= (above > np.where(is_island, 0.5 * beside - 0.002, 1.5 * beside + 0.001))[
            regions.labels
        ]
        # The trend may have cut a piece off, which the looser slope joins to the rest again.
        shares = np.bincount(regions.labels, found * blocks.size**2, len(blocks))
        found |= (raised & (shares > 0.5 * regions.area))[regions.labels]
    return np.asarray(found[blocks.of_cell])


def upper_soil(scan: Scan, trend: Array, usable: Mask, heights: Array) -> Iterator[Mask]:
    """The cells of each long, flat region that the floor has passed under, the largest first.

    It is soil if plants stand on it, or if the floor reaches it further on. `trend` and `heights`
    are above the land's general trend and above the floor.
    """
    if scan.size > 0.7 or scan.is_levelled:
        return
    blocks = scan.pyramid.level(0.5)
    cells, regions = (
        blocks.lowest(trend, usable),
        _regions(blocks, blocks.least(trend, usable), 0.12),
    )
    labels = regions.labels[blocks.of_cell]

    def area(chosen: Indices) -> Array:
        return np.asarray(np.bincount(labels[chosen], minlength=len(blocks)) * blocks.size**2)

    length = np.zeros(len(blocks))
    length[regions.labels] = blocks.extents(regions.labels)
    # A single line of blocks may be only the blurred side of a row of plots.
    is_long = (length >= 8) & (regions.area > 1.8 * blocks.size * length)
    is_soil = (regions.up > regions.down) | (
        area(cells[heights[cells] < 0.03]) > 0.25 * regions.area
    )
    cells = cells[(is_long & is_soil)[labels[cells]] & (heights[cells] > 0.1)]
    flat = area(cells[line_misfits(scan, np.ascontiguousarray(scan.lowest[:, 2]), cells) < 0.005])
    missed = np.flatnonzero((flat >= 4) & (flat > 0.3 * area(cells)))
    for label in missed[np.argsort(-flat[missed], kind="stable")]:
        yield usable & (labels == label)


def _medians(labels: Indices, values: Array) -> Array:
    """For each possible label, or NaN. A label of -1 is none."""
    known = np.flatnonzero((labels >= 0) & np.isfinite(values))
    known = known[np.lexsort(np.stack([values[known], labels[known]]))]
    names, starts, counts = np.unique(labels[known], return_index=True, return_counts=True)
    medians = np.full(len(labels), np.nan)
    medians[names] = values[known[starts + counts // 2]]
    return medians
