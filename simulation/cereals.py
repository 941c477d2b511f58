"""Cereal canopies of tillers, leaves and ears in rows, with a known dry mass.

The middle of each range gives about the mean masses of the SGCBP trial (CSIRO) by stage and density.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.directions import unit
from .surfaces import UP, Array, areas, sheets, tubes

STEM_ELONGATION, FLOWERING = 0.35, 1.0  # Zadoks 31 and 65; 0 is the start of tillering


@dataclass(frozen=True)
class Crop:
    """Lengths are metres, as at flowering; angles are radians."""

    stage: float = FLOWERING
    plants: float = 250.0  # on a square metre
    row_spacing: float = 0.18
    tillering: float = 1.0
    height: float = 0.88
    unevenness: float = 0.09  # of the shoots' heights
    patchiness: float = 0.1
    leaves: int = 4
    leaf_length: float = 0.23
    leaf_width: float = 0.0125
    leaf_angle: float = 0.35  # from the stem
    leaf_droop: float = 0.9
    stem_radius: float = 0.0019
    ear_length: float = 0.09
    splay: float = 0.1
    lodging: float = 0.0
    lodged_share: float = 1.0  # of the stand's length
    tissue: float = 1.0  # dry matter in a given volume: what no scanner sees
    stem_tissue: float = 1.0  # the same, for the stems alone
    ear_width: float = 1.0


def random_crop(rng: np.random.Generator) -> Crop:
    draw, stage = rng.uniform, min(rng.uniform(0, 1.25), FLOWERING)
    return Crop(
        stage=stage,
        plants=35 * 10 ** draw(0, 1),
        row_spacing=draw(0.12, 0.3),
        tillering=draw(0.55, 1.35),
        height=draw(0.55, 1.25),
        unevenness=draw(0.04, 0.15),
        patchiness=draw(0, 0.3),
        leaves=int(rng.integers(3, 6)),
        leaf_length=draw(0.16, 0.3),
        leaf_width=draw(0.009, 0.017),
        leaf_angle=draw(0.15, 0.75),
        leaf_droop=draw(0.2, 2.0),
        stem_radius=draw(0.0016, 0.0022),
        ear_length=draw(0.06, 0.12),
        splay=draw(0.05, 0.17),
        lodging=draw(0.3, 1.1) if stage > 0.7 and rng.random() < 0.15 else 0.0,
    )


# How the lines of one trial differ: the standard deviations of logarithms.
DIVERSITY = {
    "tillering": 0.14,
    "height": 0.1,
    "leaf_length": 0.07,
    "leaf_width": 0.07,
    "leaf_angle": 0.15,
    "leaf_droop": 0.15,
    "stem_radius": 0.03,
    "ear_length": 0.08,
    "tissue": 0.03,
}


def variety(crop: Crop, rng: np.random.Generator, diversity: dict[str, float] = DIVERSITY) -> Crop:
    """Another line in the same trial."""
    factors = {name: rng.lognormal(0, spread) for name, spread in diversity.items()}
    return replace(crop, **{name: getattr(crop, name) * factors[name] for name in factors})


def grow_canopy(crop: Crop, size: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Triangles of a stand of `size` centred on the origin, rows along y, and the grams of each."""
    rows = max(round(size[0] / crop.row_spacing), 1)
    count = max(rng.poisson(crop.plants * size.prod()), 1)
    across = (rng.integers(rows, size=count) + 0.5 - rows / 2) * crop.row_spacing
    plants = np.c_[
        across + rng.normal(0, 0.012, count),
        rng.uniform(-0.5, 0.5, count) * size[1],
        np.zeros(count),
    ]
    waves = rng.normal(0, 2.0, (2, 3))
    vigour = np.exp(
        crop.patchiness * np.sin(plants[:, :2] @ waves + rng.uniform(0, 7, 3)).sum(axis=1) / 1.2
    )
    # Thin stands tiller more, and catch up with dense ones as the season goes on.
    stages = [0, STEM_ELONGATION, FLOWERING]
    most, half = (
        np.interp(crop.stage, stages, [650, 900, 545]),
        np.interp(crop.stage, stages, [220, 45, 18]),
    )
    shoots = rng.poisson(crop.tillering * most / (crop.plants + half) * vigour)
    shoots[0] += not shoots.any()
    return grow_shoots(
        crop, np.repeat(plants, shoots, axis=0), np.repeat(vigour**0.35, shoots), rng
    )


def grow_shoots(
    crop: Crop, bases: Array, vigour: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    count, stages = len(bases), [0, STEM_ELONGATION, 0.7, FLOWERING]
    grown = np.interp(crop.stage, stages, [0.05, 0.24, 0.66, 0.92])
    uneven = crop.unevenness * np.interp(crop.stage, stages, [3, 4, 1.7, 1])
    late = rng.gamma(3, 3**-0.5, count) - 3**0.5  # a tail of short, late tillers
    length = crop.height * grown * vigour * (1 - uneven * late).clip(0.15)
    splay = crop.splay * np.interp(crop.stage, stages, [3, 1.1, 1, 1]) * (250 / crop.plants) ** 0.2
    fall = rng.uniform(0, 7) + rng.normal(0, 0.3, count)
    lean = (
        np.c_[np.cos(fall), np.sin(fall), np.zeros(count)]
        * np.tan(crop.lodging)
        * rng.uniform(0.6, 1.2, (count, 1))
    )
    if crop.lodged_share < 1:
        lean[bases[:, 1] > np.quantile(bases[:, 1], crop.lodged_share)] = 0
    heading = unit(UP + lean + rng.normal(0, splay, (count, 3)) * [1, 1, 0])
    bases = bases + heading * [0.04, 0.04, 0]
    tops = bases + heading * length[:, None]
    stems = tubes(
        np.stack([bases, tops], axis=1), np.full((count, 2, 1), 1.2 * crop.stem_radius), 3
    )
    dry_matter = (
        np.interp(crop.stage, stages, [80e3, 97e3, 120e3, 150e3]) * crop.stem_tissue
    )  # g/m³
    parts = [(stems, np.repeat(length * np.pi * crop.stem_radius**2 * dry_matter / 6, 6))]
    leaves = _leaves(crop, bases, tops, rng)
    parts.append((leaves, areas(leaves) * np.interp(crop.stage, stages, [38, 42, 46, 50])))
    if (emerged := np.clip((crop.stage - 0.78) / 0.15, 0, 1)) > 0:
        ear = crop.ear_length * emerged * rng.uniform(0.8, 1.2, count)
        tips = tops + unit(heading + rng.normal(0, 0.15, (count, 3))) * ear[:, None]
        axes = np.stack([tops, (tops + tips) / 2, tips], axis=1)
        radii = np.broadcast_to(np.array([0.004, 0.0075, 0.003])[:, None], (count, 3, 1))
        grams = ear * 4.7 * crop.ear_width**2
        parts.append((tubes(axes, radii * crop.ear_width, 3), np.repeat(grams / 12, 12)))
    triangles, grams = (np.concatenate(column) for column in zip(*parts, strict=True))
    return triangles, grams * crop.tissue


def _leaves(crop: Crop, bases: Array, tops: Array, rng: np.random.Generator) -> Array:
    shape = (len(bases), crop.leaves, 1)
    rank = (np.arange(crop.leaves)[:, None] + rng.uniform(0.6, 1, shape)) / crop.leaves
    flag = np.interp(crop.stage, [0.7, 1], [1, 0.84])  # the ear outgrows the last leaf
    starts = (bases[:, None] + (tops - bases)[:, None] * (0.15 + 0.85 * rank) * flag).reshape(
        -1, 1, 3
    )
    size = np.interp(crop.stage, [0, STEM_ELONGATION, 1], [0.45, 0.9, 1]) * rng.uniform(
        0.75, 1.2, (len(starts), 1, 1)
    )
    bearing = (
        rng.uniform(0, 7, (len(bases), 1, 1))
        + np.pi * np.arange(crop.leaves)[:, None]
        + rng.normal(0, 0.5, shape)
    )
    bearing = bearing.reshape(-1, 1, 1)
    outward = np.concatenate([np.cos(bearing), np.sin(bearing), 0 * bearing], axis=2)
    along = np.array([0.02, 0.25, 0.8])[:, None]
    tilt = (
        crop.leaf_angle * rng.uniform(0.4, 1.6, size.shape)
        + crop.leaf_droop * rng.uniform(0.2, 1.8, size.shape) * along
    )
    tangent = outward * np.sin(tilt) + UP * np.cos(tilt)
    midrib = np.concatenate(
        [starts, starts + (tangent * crop.leaf_length * size / 3).cumsum(axis=1)], axis=1
    )
    midrib[..., 2] = np.abs(midrib[..., 2])
    side = unit(
        np.cross(outward, UP) + rng.normal(0, 0.4, size.shape) * np.arange(4)[:, None] / 2 * UP
    )
    half = side * crop.leaf_width * size**0.7 * np.array([0.7, 1, 0.85, 0.05])[:, None] / 2
    return sheets(np.stack([midrib - half, midrib + half], axis=2))


def points_on(triangles: Array, count: int, rng: np.random.Generator) -> Array:
    """Points spread evenly over surfaces."""
    weights = areas(triangles)
    corners = triangles[rng.choice(len(triangles), count, p=weights / weights.sum())]
    return np.asarray(np.einsum("nk,nkd->nd", rng.dirichlet([1, 1, 1], count), corners))


def reference_plant(count: int) -> Array:
    """Points on one standard wheat plant at flowering: BioNet's reference."""
    rng = np.random.default_rng(0)
    return points_on(grow_shoots(Crop(), np.zeros((4, 3)), np.ones(4), rng)[0], count, rng)
