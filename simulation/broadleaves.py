"""Row crops with broad leaves, from beet and beans to maize, with a known dry mass."""

from dataclasses import dataclass

import numpy as np

from ..compute.directions import unit
from .surfaces import UP, Array, areas, blades, tubes


@dataclass(frozen=True)
class RowCrop:
    """Lengths are metres."""

    plants: float  # on a square metre
    row_spacing: float
    height: float
    reach: float  # of the leaves from the stem
    leaf_area_index: float
    leaf_length: float
    leaf_tilt: float
    stem_radius: float
    tissue: float = 1.0


def random_row_crop(rng: np.random.Generator) -> RowCrop:
    draw, height = rng.uniform, 0.15 * 14 ** rng.random()
    return RowCrop(
        plants=5 * 8 ** draw(0, 1),
        row_spacing=draw(0.3, 0.8),
        height=height,
        reach=draw(0.15, 0.4) * height**0.5,
        leaf_area_index=draw(1, 4.5) * height**0.6,
        leaf_length=draw(0.08, 0.25) * height**0.4,
        leaf_tilt=draw(0.3, 1.5),
        stem_radius=draw(0.004, 0.009) * height**0.6,
    )


def grow_rows(crop: RowCrop, size: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Triangles of a stand of `size` centred on the origin, rows along y, and the grams of each."""
    rows = max(round(size[0] / crop.row_spacing), 1)
    count = max(round(crop.plants * size.prod() * rng.uniform(0.85, 1.15)), 1)
    across = (rng.integers(rows, size=count) + 0.5 - rows / 2) * crop.row_spacing
    bases = np.c_[across, rng.uniform(-0.5, 0.5, count) * size[1], np.zeros(count)]
    lengths = crop.height * rng.lognormal(-0.1, 0.12, count)
    stems = unit(UP + rng.normal(0, 0.1, (count, 3))) * lengths[:, None]
    radii = np.full((count, 2, 1), crop.stem_radius)
    stalks = tubes(np.stack([bases, bases + stems], axis=1), radii, 4)
    leaf_area = 0.4 * crop.leaf_length**2
    owners = rng.integers(count, size=int(crop.leaf_area_index * size.prod() / leaf_area) + 1)
    outward = rng.normal(0, crop.reach / 2, (len(owners), 3)) * [1, 1, 0.2]
    places = bases[owners] + stems[owners] * rng.beta(2.5, 1.3, (len(owners), 1)) + outward
    normals = unit(UP + rng.normal(0, crop.leaf_tilt, places.shape))
    leaves = blades(places, normals, crop.leaf_length, 0.8 * crop.leaf_length, outward)
    leaves[..., 2] = np.abs(leaves[..., 2])
    stalk_grams = np.repeat(lengths * np.pi * crop.stem_radius**2 * 130e3 / 8, 8)
    return np.r_[stalks, leaves], np.r_[stalk_grams, 45 * areas(leaves)] * crop.tissue
