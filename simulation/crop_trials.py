"""Whole trials of random crops under random scanners, a window to a plot, for BioNet to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from .broadleaves import RowCrop, grow_rows, random_row_crop
from .cereals import DIVERSITY, Crop, grow_canopy, points_on, random_crop
from .crop_scans import Scanner, random_scanner, scan_from_above
from .scanner import Scene
from .surfaces import Array, ground

HIDDEN_POINTS = 128
_CEREALS = DIVERSITY | {"stem_radius": 0.04, "stem_tissue": 0.04, "ear_width": 0.05}
_ROW_CROPS = {"height": 0.1, "reach": 0.1, "leaf_area_index": 0.15, "leaf_length": 0.07}
_ROW_CROPS |= {"leaf_tilt": 0.15, "stem_radius": 0.06, "tissue": 0.04}


@dataclass(frozen=True)
class ScannedWindow:
    """In metres."""

    points: Array  # between the origin and `size`
    size: Array
    mass: float  # for each unit of area
    hidden: Array  # on surfaces that no beam reached, from the window's middle


@dataclass(frozen=True)
class _View:
    """How one scan of a trial is processed, and what is wrong with its terrain."""

    scanner: int
    share: float  # of the points
    pixel: float  # of a photogrammetric surface, or 0 for the returns themselves
    terrain_error: float
    angle: float  # of the plots against the rows
    floor: float  # some clouds come with all that was below the soil's middle cut off


def crop_trials(rng: np.random.Generator, plots: int) -> list[list[ScannedWindow]]:
    """One trial, as each of several scans shows it."""
    scanners = [random_scanner(rng) for _ in range(3)]
    scanners = [replace(s, density=min(s.density, 9000 * 2.5**n)) for n, s in enumerate(scanners)]
    views = [
        _View(
            scanner=number % 3,
            share=1
            if number < 3
            else max(0.03 ** rng.random(), 120 / scanners[number % 3].density),
            pixel=rng.uniform(0.02, 0.1) * (number == 5),
            terrain_error=0.002 * 8 ** rng.random(),
            angle=rng.uniform(0, np.pi) * (rng.random() < 0.2),
            floor=0 if rng.random() < 0.1 else -1,
        )
        for number in range(6)
    ]
    beds, clods = rng.uniform(0, 0.06) * (rng.random() < 0.2), rng.uniform(0, 0.015)
    scanned = [list(_scan(crop, scanners, views, beds, clods, rng)) for crop in _lines(rng, plots)]
    return [list(run) for run in zip(*scanned, strict=True) if min(len(w.points) for w in run) > 30]


def _lines(rng: np.random.Generator, count: int) -> Iterator[Crop | RowCrop]:
    """Cereals, pasture or a row crop; at times on several dates, thinly sown in part, or lodged."""
    kind = rng.choice(["cereal", "pasture", "rows"], p=[0.68, 0.12, 0.2])
    crop = random_row_crop(rng) if kind == "rows" else _random_grass(rng, kind == "pasture")
    usual = _ROW_CROPS if isinstance(crop, RowCrop) else _CEREALS
    spreads = {name: spread * rng.uniform(0.2, 1.8) for name, spread in usual.items()}
    sowings = [1, rng.uniform(0.15, 1) if rng.random() < 0.6 else 1]
    ages = [1, rng.uniform(0.3, 1) if rng.random() < 0.3 else 1]
    lodged = rng.uniform(0.1, 0.5) * (rng.random() < 0.25)
    for _ in range(count):
        factors = {name: rng.lognormal(0, spread) for name, spread in spreads.items()}
        sowing, age = rng.choice(sowings), rng.choice(ages)
        factors["plants"] = sowing
        if isinstance(crop, Crop):
            factors["stage"] = age
        else:
            for name in ("height", "reach", "leaf_area_index", "stem_radius"):
                factors[name] *= age * (sowing**0.5 if name == "leaf_area_index" else 1)
        line = replace(crop, **{name: getattr(crop, name) * factors[name] for name in factors})
        if isinstance(line, Crop) and line.stage > 0.7 and rng.random() < lodged:
            line = replace(line, lodging=rng.uniform(0.5, 1.4), lodged_share=rng.uniform(0.2, 1.5))
        yield line


def _random_grass(rng: np.random.Generator, is_pasture: bool) -> Crop:
    crop, draw = random_crop(rng), rng.uniform
    crop = replace(crop, lodging=0, stem_tissue=draw(0.7, 1.4), ear_width=draw(0.8, 1.4))
    if not is_pasture:
        return crop
    return replace(
        crop,
        stage=draw(0.05, 0.6),
        row_spacing=0.02,
        tillering=draw(1, 2),
        height=draw(0.2, 0.9),
        patchiness=draw(0.1, 0.5),
        leaf_width=draw(0.004, 0.01),
        stem_radius=draw(0.0008, 0.0014),
    )


def _scan(
    crop: Crop | RowCrop,
    scanners: list[Scanner],
    views: list[_View],
    beds: float,
    clods: float,
    rng: np.random.Generator,
) -> Iterator[ScannedWindow]:
    stand = np.array([rng.uniform(1.2, 1.7), 1.6])
    triangles, grams = (
        grow_canopy(crop, stand, rng) if isinstance(crop, Crop) else grow_rows(crop, stand, rng)
    )

    def soil(xy: Array) -> Array:
        ridges = beds * np.cos(2 * np.pi * xy[..., 0] / max(crop.row_spacing, 0.6))
        return np.asarray(ridges + rng.normal(0, clods, xy.shape[:-1]))

    scene = Scene(np.r_[triangles, ground(soil, -stand, stand, 0.1)])
    scans = [scan_from_above(scene, each, np.array([2.0, 1.3]), rng) for each in scanners]
    some = rng.permutation(len(triangles))[:6000]
    middles = (triangles[:, 0] + triangles[:, 1] + triangles[:, 2]) / 3
    for view in views:
        xyz, hit = scans[view.scanner]
        size = rng.uniform(0.7, [1.0, 1.0] if view.angle else [min(stand[0], 1.45), 1.25])
        cos, sin = np.cos(view.angle), np.sin(view.angle)
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        xyz = xyz @ turn
        seen, held = (
            (np.abs(each[:, 0]) < size[0] / 2) & (np.abs(each[:, 1]) < size[1] / 2)
            for each in (xyz, middles @ turn)
        )
        points = xyz[seen & (xyz[:, 2] > view.floor)] + [*size / 2, 0]
        if view.pixel:
            points = _as_surface(points, size, view.pixel)
        else:
            points = points[rng.random(len(points)) < view.share]
        points[:, 2] += rng.normal(0, view.terrain_error)
        occluded = some[held[some] & ~np.isin(some, hit, kind="table")]
        hidden = points_on(triangles[occluded if len(occluded) else some], HIDDEN_POINTS, rng)
        yield ScannedWindow(points, size, grams[held].sum() / size.prod(), hidden @ turn)


def _as_surface(points: Array, size: Array, pixel: float) -> Array:
    """Image matching misses thin tips, and smooths over narrow gaps."""
    shape = np.ceil(size / pixel).astype(int)
    tops = np.zeros(shape)
    np.maximum.at(tops, tuple((points[:, :2] // pixel).astype(int).T), points[:, 2])
    tops = ndimage.gaussian_filter(ndimage.median_filter(tops, 3), 0.04 / pixel)
    return np.c_[(np.indices(shape.tolist()).reshape(2, -1).T + 0.5) * size / shape, tops.ravel()]
