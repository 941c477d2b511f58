"""Class 2 as evidence of soil: checked against the scan, and completed where it is missing."""

import numpy as np

from ...messages import log
from .fitting import Soil
from .floor import WIDEST_GAP, distances
from .scan import Scan
from .surface import Surface

_STEEPEST_BANK = 1.5  # metres of rise for each across


def classified_soil(scan: Scan) -> Soil | None:
    """Class 2 as it stands."""
    cells, points = scan.ground_cells, scan.ground
    return _through(scan, cells, points) if len(cells) else None


def checked_soil(scan: Scan, found: Soil) -> tuple[Soil, str]:
    """Class 2 if it agrees with the soil that was `found`, or else that. Also which it is."""
    cells, points = scan.ground_cells, scan.ground
    if not len(cells):
        return found, "the soil that was found"
    rises = found.surface.heights(points, cells)
    if _is_over_another_survey(scan, float(np.median(rises))):
        return _through(scan, cells, points), "class 2"
    # What counts as agreeing is wider under trees and in a sparse scan, where ours is rough too.
    slack = 0.01 + 0.015 * scan.canopy_depth[cells] + 0.15 * max(scan.size - 0.25, 0)
    wrong = rises > 0.02 + 3 * slack
    # Under trees our soil may stop at a gully. With nothing under it, class 2 may rise as a bank does.
    is_lowest = points[:, 2] - scan.lowest[cells, 2] < 3 * slack
    banks = np.flatnonzero(wrong & is_lowest & scan.has_trees[cells])
    run = distances(scan.lowest[found.seen], points[banks])
    wrong[banks] = rises[banks] > 3 * slack[banks] + _STEEPEST_BANK * run
    canopy = found.surface.heights(np.c_[scan.lowest[:, :2], scan.top]) > 0.1
    # On bare land any class 2 is right, so it is judged where there are plants.
    judged = canopy[cells] if canopy[cells].sum() >= 0.02 * len(cells) else slice(None)
    if wrong[judged].mean() > 0.15 or np.median((rises - slack)[judged]) > 0:
        log.warning(
            "Class 2 is not used: it lies up to %.2f m above the lowest ground in the scan, so it "
            "holds plants. GROUND=class2 would use it as it is.",
            np.percentile(rises[judged], 90),
        )
        return found, "the soil that was found"
    is_dense = scan.size < 1
    if is_dense and not found.seen.any() and canopy.mean() < 0.2:
        return found, "the soil that was found"  # a ground filter takes any closed canopy for soil
    if is_dense:
        wrong |= (rises < -0.1 - 3 * slack) & (scan.count_around(found.seen, 0.5)[cells] >= 6)
    cells, points = cells[~wrong], points[~wrong]
    # Under crops our own soil is as good as class 2. Under trees it only fills unclassified tiles.
    reach = np.where(scan.has_trees | (not is_dense), WIDEST_GAP, 4 * scan.size)
    lacking = found.seen.copy()
    lacking[cells] = False
    more = np.flatnonzero(lacking)
    more = more[distances(points, scan.lowest[more]) > reach[more]]
    soil = _through(scan, np.r_[cells, more], np.r_[points, found.points_at(scan, more)])
    return soil, "class 2 and the soil that was found" if len(more) else "class 2"


def _is_over_another_survey(scan: Scan, rise: float) -> bool:
    """Class 2 is a thin sheet with trees on it, though it is `rise` metres above the lowest points."""
    if rise < 2 or len(scan.ground) < 50:
        return False
    sheet = Surface(scan.pyramid, scan.ground, scan.ground_cells, 4 * max(scan.size, 1))
    scatter = np.percentile(np.abs(sheet.heights(scan.ground, scan.ground_cells)), 90)
    canopy = sheet.heights(np.c_[scan.lowest[:, :2], scan.top])
    return bool(scatter < 0.1 * rise and np.nanmean(canopy > 2) > 0.3)


def _through(scan: Scan, cells: np.ndarray, points: np.ndarray) -> Soil:
    seen = np.bincount(cells, minlength=scan.cells.count) > 0
    return Soil(seen, Surface(scan.pyramid, points, cells))
