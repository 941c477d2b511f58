"""The volume of a foot that is too fluted for any circle to fit."""

from dataclasses import replace

import numpy as np

from ..compute.array_types import Array
from ..compute.directions import frames_along, unit
from .cylinders import Cylinders

_HIGHEST = 6.0  # metres
_SECTORS = 36
_LONGEST_FLANGE = 4.0  # radii of the stem


def with_buttresses(model: Cylinders, wood: Array) -> Cylinders:
    """From the ground up, each cylinder of the bole gets the area of its scanned outline.

    A circle either fails there, or fits the core between the flanges.
    """
    forks = model.starts[(model.orders == 1) & (model.loads > 0.1), 2]
    top = forks.min(initial=model.starts[0, 2] + _HIGHEST)
    wood, radii, is_measured = wood[wood[:, 2] < top], model.radii.copy(), model.is_measured.copy()
    for row in np.flatnonzero((model.orders == 0) & (model.ends[:, 2] < top)):
        start, end = model.starts[row], model.ends[row]
        frame = frames_along(unit(end - start)[None])[0]
        along = wood @ frame[2]
        level = wood[(along > start @ frame[2]) & (along < end @ frame[2])]
        radius = _equivalent_radius((level - start) @ frame[:2].T, radii[row])
        if radius and (radius > 1.05 * radii[row] or not is_measured[row]):
            radii[row], is_measured[row] = radius, True
        elif row and is_measured[row]:
            break
    return replace(model, radii=radii, is_measured=is_measured)


def _equivalent_radius(xy: Array, expected: float) -> float | None:
    """Of a circle with the area of the outline, if the points draw one round the origin."""
    distances = np.hypot(*xy.T)
    xy, distances = (part[distances < _LONGEST_FLANGE * expected] for part in (xy, distances))
    sectors = np.arctan2(*xy.T) // (2 * np.pi / _SECTORS) % _SECTORS
    counts = np.bincount(sectors.astype(int), minlength=_SECTORS)
    if np.mean(counts >= 2) < 0.8:
        return None
    rising, firsts = distances[np.lexsort([distances, sectors])], counts.cumsum() - counts
    inner, middle, outer = (
        rising[(firsts + share * counts)[counts >= 2].astype(int)] for share in (0.25, 0.5, 0.75)
    )
    # Undergrowth is a cloud in every direction, where bark is a line in most.
    is_bark = np.percentile((outer - inner) / middle, 40) < 0.2
    radius = float(np.sqrt(np.mean(middle**2)))
    return radius if is_bark and 0.9 < radius / expected < 2.2 else None
