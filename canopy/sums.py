"""The masses of cells, and their sum over an area."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ..compute.array_types import Array, Integers
from ..lidar.plots import Polygons
from .calibration.predictor import Predictor

LEAST_PREDICTED = 0.9  # of an area, for it to have a total
_MOST_SCALED = 0.35  # of its mass; beyond that, cells that were scaled by height do not count
CAUSES = (
    "predicted",
    "bare",
    "unlike the training plots, and scaled by height",
    "outside the training range",
    "too little scanned",
    "with no sure terrain",
    "of another kind of scan",
)
PREDICTED, BARE, SCALED, UNLIKE, UNSCANNED, NO_TERRAIN, OTHER_KIND = range(len(CAUSES))


@dataclass(frozen=True)
class CellMasses:
    outlines: Polygons  # of what was scanned, in local metres
    standing: Polygons  # the part that is no clearing
    masses: Array  # for each unit of area; NaN where there is none
    margins: Array  # half the interval
    causes: Integers  # among CAUSES

    @classmethod
    def joined(cls, parts: Sequence["CellMasses"]) -> "CellMasses":
        columns = zip(*(vars(each).values() for each in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def within(self, area: shapely.Geometry, rows: Integers) -> tuple["CellMasses", Array]:
        """The parts of those cells that lie in `area`, and their sizes.

        A polygon often follows a stand's edge, and then gets the cell's mass without its clearing.
        """
        cells = CellMasses(*(column[rows] for column in vars(self).values()))
        scanned, standing = (
            _shares_within(area, each) for each in (cells.outlines, cells.standing)
        )
        gain = standing / np.maximum(scanned, 1e-9)
        cells = replace(cells, masses=gain * cells.masses, margins=gain * cells.margins)
        return cells, scanned * shapely.area(cells.outlines)


def _shares_within(area: shapely.Geometry, shapes: Polygons) -> Array:
    shares, is_cut = np.ones(len(shapes)), ~shapely.contains(area, shapes)
    inside = shapely.area(shapely.intersection(shapes[is_cut], area))
    shares[is_cut] = inside / np.maximum(shapely.area(shapes[is_cut]), 1e-9)
    return shares


def mean_mass(
    cells: CellMasses, weights: Array, area: float, predictor: Predictor
) -> tuple[float, float, float]:
    """Over `area`, of which each cell covers `weights`: the mean, half its interval, and the share
    of the area that has a mass.

    Each cell's own error averages away, but the model's is the same in all of them.
    """
    is_known = np.isfinite(cells.masses) & (weights > 0)
    is_guess = is_known & (cells.causes == SCALED)
    if (
        weights[is_guess] @ cells.masses[is_guess]
        > _MOST_SCALED * weights[is_known] @ cells.masses[is_known]
    ):
        is_known &= ~is_guess
    if not is_known.any():
        return np.nan, np.nan, 0.0
    share = min(weights[is_known].sum() / area, 1.0)
    weights = weights[is_known] / weights[is_known].sum()
    mean, margins = weights @ cells.masses[is_known], weights * cells.margins[is_known]
    is_scaled = cells.causes[is_known] == SCALED  # one guess stands behind all of these
    shared = predictor.shared_error * margins[~is_scaled].sum() + margins[is_scaled].sum()
    own = np.linalg.norm(margins[~is_scaled]) * np.sqrt(1 - predictor.shared_error**2)
    return float(mean), float(np.linalg.norm([own, shared, (1 - share) * mean])), float(share)
