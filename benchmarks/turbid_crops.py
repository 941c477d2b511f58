"""A second crop simulator, for testing only. It shares no code or principle with `simulation/`.

Mass grows day by day from the light that the canopy catches (Monteith 1977). The canopy has no
organs: it is a field of leaf area density, through which each beam travels a random free path.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, stats

SIZE, _STEP, _LAYERS = np.array([1.5, 2.0]), 0.02, 40


@dataclass(frozen=True)
class Sward:
    days: int  # since emergence; flowering is at 90
    row_spacing: float  # metres; 0 for a pasture
    final_height: float
    extinction: float
    points: float  # on a square metre
    noise: float


def grown(sward: Sward, rng: np.random.Generator) -> tuple[float, float, float, float, float]:
    """One line's mass in g/m², leaf and stem area indices, height and extinction."""
    efficiency, thinness, stature, stemminess, angle = rng.lognormal(
        0, [0.1, 0.08, 0.1, 0.06, 0.08]
    )
    leaf, stem, extinction = 4 * rng.lognormal(0, 0.45), 0.0, sward.extinction * angle
    for day in range(sward.days):
        growth = 13 * efficiency * (1 - np.exp(-extinction * 0.021 * thinness * leaf))
        to_leaves = np.interp(day, [25, 50, 80], [0.8, 0.4, 0.05]) / stature**0.5
        leaf, stem = leaf + to_leaves * growth, stem + (1 - to_leaves) * growth
    stem_length = sward.final_height * stature * (stem / 450) ** 0.5
    height = 0.08 + 0.012 * leaf**0.5 + 0.8 * stem_length
    return leaf + stem, 0.021 * thinness * leaf, 0.0022 * stem * stemminess, height, extinction


def scanned_plot(sward: Sward, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Points between the origin and SIZE, and the plot's mass."""
    mass, leaf_area, stem_area, height, extinction = grown(sward, rng)
    shape = np.round(SIZE / _STEP).astype(int)

    def patches(metres: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=shape), metres / _STEP, mode="wrap")
        return np.asarray(field / field.std())

    xy = rng.random((int(sward.points * SIZE.prod()), 2)) * SIZE
    cells, vigour = tuple((xy // _STEP).astype(int).T), patches(0.2)
    tops = height * np.exp(0.06 * vigour + 0.07 * patches(0.02))[cells]
    clumps = np.exp(0.2 * vigour + 0.5 * patches(0.015))[cells]
    if sward.row_spacing:
        closing = min(sward.row_spacing / height, 2.0)
        clumps *= np.exp(2 * closing * np.cos(2 * np.pi * xy[:, 0] / sward.row_spacing))
    levels = np.linspace(1, 0, _LAYERS)
    above = leaf_area * stats.beta.sf(levels, 3, 2) + stem_area * stats.beta.sf(levels, 1.3, 1.3)
    paths = rng.exponential(size=len(xy)) * clumps.mean() / clumps / extinction
    z = tops * np.interp(paths, above, levels) + rng.normal(0, sward.noise, len(xy))
    return np.c_[xy, z + rng.normal(0, 0.005)].astype(np.float32), mass
