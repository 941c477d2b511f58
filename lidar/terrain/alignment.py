"""Measure a given terrain's offset from a scan, on the soil that both see, and take it out."""

import numpy as np

from ...compute.array_types import Array
from ...messages import log
from .classified import checked_soil, classified_soil
from .errors import support_of
from .fitting import Soil
from .model import Support, Terrain
from .scan import Scan
from .soil import find_soil
from .surface import Surface

# A flight is warped over tens of metres. What changes in less than this is the soil's own relief.
_SMOOTHNESS = 4.0


def aligned(scan: Scan, planes: Array, name: str, ground: str) -> Terrain:
    """`ground` is GROUND, which says what in the scan is soil."""
    unaligned = Terrain(scan.cells, planes, name)
    above = scan.measured_from(unaligned)
    if np.isnan(above.lowest[:, 2]).all():
        return unaligned
    soil = classified_soil(above) if ground == "class2" else None
    if soil is None:
        soil = find_soil(above)
        soil = checked_soil(above, soil)[0] if ground == "auto" else soil
    if not soil.seen.any():
        return _unchecked(above, planes, name)
    cells = np.flatnonzero(soil.seen)
    points = soil.points_at(above, cells)
    stiffness = min(1 / scan.size**2, len(cells) / 20)  # so that a stray cell does not bend it
    detail = max(_SMOOTHNESS, 16 * scan.size)
    offset = Surface(scan.pyramid, points, cells, detail, stiffness=stiffness)
    shifts = offset.planes(scan.cells.centres)
    low, middle, high = np.percentile(shifts[cells, 0], [2, 50, 98])
    log.info(
        "On bare soil the scan lies %+.3f m from %s (%+.3f to %+.3f m). The offset is taken out.",
        middle,
        name,
        low,
        high,
    )
    # The terrain's shape is known, so it errs only as the offset changes, and as the soil has since.
    support = support_of(above, Soil(soil.seen, offset, soil.noise), unseen_relief=0)
    misfit = np.percentile(np.abs(offset.rough_heights(points, cells)), 68)
    support = Support(support.distance, np.hypot(support.error, misfit))
    return Terrain(scan.cells, planes + shifts, f"{name}, aligned", support)


def _unchecked(above: Scan, planes: Array, name: str) -> Terrain:
    """With no soil in sight a terrain is taken on trust, unless the scan shows it to be wrong."""
    bottom, top = np.nanpercentile(above.lowest[:, 2], 2), np.nanpercentile(above.top, 98)
    is_buried, is_afloat = bottom < -0.06 - 0.05 * (top - bottom), bottom > np.maximum(5, 0.9 * top)
    if is_buried or is_afloat:
        log.warning(
            "The scan lies %+.2f m from %s, and shows no bare soil on which to measure the offset.",
            bottom,
            name,
        )
        return Terrain(above.cells, planes, name, Support(np.inf, np.inf))
    log.info("The scan shows no bare soil to check %s against, so it is used as it is.", name)
    return Terrain(above.cells, planes, name)
