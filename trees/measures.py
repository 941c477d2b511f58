"""What is measured of one classified tree."""

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array

BREAST_HEIGHT = 1.3  # metres


def measure_tree(
    xyz: Array, wood: NDArray[np.bool_], ground: float | None = None
) -> dict[str, float]:
    """Heights count from the `ground` at the tree's foot, or else from its lowest point."""
    base = xyz[:, 2].min() if ground is None else ground
    diameter = np.nan
    for reach in (0.05, 0.1, 0.2):  # a sparse scan needs a thicker slice
        ring = xyz[wood & (np.abs(xyz[:, 2] - base - BREAST_HEIGHT) < reach)]
        if len(ring) >= 40 or reach == 0.2:
            diameter = stem_diameter(ring[:, :2])
            break
    return {
        "height": float(xyz[:, 2].max() - base),
        "dbh": diameter,
        "wood_share": float(wood.mean()),
    }


def stem_diameter(xy: Array) -> float:
    """Of the circle that most points lie on; NaN if none is well supported, as on buttresses."""
    if len(xy) < 8:
        return np.nan
    rng = np.random.default_rng(0)
    xy = rng.permutation(xy[np.lexsort(xy.T)] - np.median(xy, axis=0))[:2000]
    # x² + y² = 2ax + 2by + c is linear in a, b and c.
    terms, squares = np.c_[2 * xy, np.ones(len(xy))], np.square(xy).sum(axis=1)
    triples = rng.integers(len(xy), size=(400, 3))
    circles = (np.linalg.pinv(terms[triples]) @ squares[triples, None])[..., 0]

    def misfit(circles: Array) -> tuple[Array, Array]:
        radii = np.sqrt(np.maximum(circles[:, 2] + np.square(circles[:, :2]).sum(axis=1), 0))
        return radii, np.linalg.norm(xy - circles[:, None, :2], axis=2) - radii[:, None]

    radii, gaps = misfit(circles)
    inside = (gaps < -0.04).sum(axis=1)  # a scan of a stem is hollow
    support = np.exp(-np.square(gaps / 0.015)).sum(axis=1) - inside
    best = np.argmax(np.where((radii > 0.01) & (radii < 2.5), support, -np.inf))
    on_bark = np.abs(gaps[best]) < 0.02 + 0.08 * radii[best]
    if on_bark.sum() < max(8, 0.5 * len(xy)):
        return np.nan
    circle = np.linalg.lstsq(terms[on_bark], squares[on_bark])[0]
    directions = xy[on_bark] - circle[:2]
    sectors = np.unique(np.arctan2(directions[:, 1], directions[:, 0]) // (np.pi / 6))
    return float(2 * misfit(circle[None])[0][0]) if len(sectors) >= 4 else np.nan
