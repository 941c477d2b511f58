"""Everything that is measured of one classified tree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy.spatial import ConvexHull

from ..compute.array_types import Array, Mask
from ..compute.neighbours import shuffled_rows
from ..lidar.survey import convex_hull
from .buttresses import with_buttresses
from .cylinders import Cylinders, fit_cylinders
from .diameter import BREAST_HEIGHT, Girth, girths
from .skeleton import Skeleton, find_skeleton

OK = "ok"
TOO_FEW = "too few points"
NO_TREE = "not a tree: its points lie flat, or in pieces far apart"
IN_PIECES = "doubtful volume: part of it is too far from the rest to be modelled"
TANGLED = "doubtful volume: it thickens upward, and may hold part of another tree"
NO_STEM = "no stem could be measured: it is too thin, hidden or sparsely scanned"
NO_DIAMETER = "no diameter: the stem is hidden or out of shape at breast height"
DOUBTFUL = "doubtful volume: under half of it was measured"
MEASURES = (
    *("dbh", "stems", "dbh_stems", "dbh_height", "dbh_arc", "dbh_error", "height", "lean", "taper"),
    *("crown_area", "crown_base", "crown_vol", "stem_vol", "wood_vol", "vol_lo", "vol_hi"),
    *("vol_seen", "wood_share"),
)
RIM = 0.4  # metres
_LEAST_POINTS, _SAMPLE = 30, 5000
_ERROR_OF_MEASURED, _ERROR_OF_INFERRED = 0.065, 0.36  # standard deviations, as shares of the volume
Z90 = 1.645


@dataclass(frozen=True)
class TreePoints:
    xyz: Array
    is_wood: Mask
    ground: float | None  # its elevation at the foot
    noise: float


@dataclass(frozen=True)
class Tree:
    status: str
    values: dict[str, Any]  # those of MEASURES that it has, and `n_points`
    position: Array  # (3,): the middle of the stem at breast height, on the ground
    outline: shapely.Geometry | None = None
    rim: Array | None = None  # (n, 2): a sample of the points within RIM of the outline
    sample: Array | None = None  # (n, 4): x, y, z and wood
    model: Cylinders | None = None


def measure_tree(tree: TreePoints) -> Tree:
    """Heights count from the ground at the tree's foot, or else from its lowest point."""
    # Repeats of a point say nothing new, and the points' order must not matter.
    distinct = shuffled_rows(tree.xyz)
    xyz, is_wood = tree.xyz[distinct], tree.is_wood[distinct]
    values: dict[str, Any] = {"n_points": len(tree.xyz), "wood_share": tree.is_wood.mean()}
    if len(xyz) < _LEAST_POINTS:
        return Tree(TOO_FEW, values, xyz.mean(axis=0))
    *widths, height = np.ptp(np.percentile(xyz[:_SAMPLE], [2, 98], axis=0), axis=0)
    if max(widths) > 2.5 * height + 0.5:
        return Tree(NO_TREE, values, xyz.mean(axis=0))
    skeleton = find_skeleton(xyz, is_wood, tree.noise)
    if skeleton.is_attached.mean() < 0.5:
        return Tree(NO_TREE, values, xyz.mean(axis=0))
    is_whole = skeleton.is_attached.mean() > 0.97
    if is_whole:  # the rest are strays
        xyz, is_wood = xyz[skeleton.is_attached], is_wood[skeleton.is_attached]
    ground = skeleton.lowest if tree.ground is None else tree.ground
    outline, position = convex_hull(xyz[:, :2]), np.r_[skeleton.middles[0, :2], ground]
    values |= {"height": xyz[:, 2].max() - ground, "crown_area": outline.area}
    values |= _crown(xyz, skeleton, ground)
    status, model = NO_STEM, fit_cylinders(skeleton, ground)
    if model:
        stems = girths(xyz, is_wood, model, skeleton.noise)
        values |= _stem_form(model)
        model = with_buttresses(model, xyz[is_wood])
        values |= _volumes(model) | _diameters(stems)
        status = DOUBTFUL if values["vol_seen"] < 0.5 else OK if stems else NO_DIAMETER
        status = IN_PIECES if not is_whole else TANGLED if _thickens_upward(model) else status
        if len(stems) < 2:
            axis = model.ends[model.orders == 0]
            rising = np.maximum.accumulate(axis[:, 2])
            position[:2] = [np.interp(ground + BREAST_HEIGHT, rising, c) for c in axis.T[:2]]
    some = xyz[: 4 * _SAMPLE, :2]
    rim = some[~shapely.contains_xy(outline.buffer(-RIM), some)][:1000]
    sample = np.c_[xyz[:_SAMPLE], is_wood[:_SAMPLE]]
    return Tree(status, values, position, outline, rim, sample, model)


def _crown(xyz: Array, skeleton: Skeleton, ground: float) -> dict[str, float]:
    """It starts where the stem has given off a twentieth of what it carries."""
    section, given_off = 0, 0.0
    while given_off < 0.05 * skeleton.loads[0]:
        heir = skeleton.heirs[section]
        if heir < 0:
            return {}
        children = skeleton.loads[skeleton.parents == section]
        base, section = skeleton.middles[section, 2], heir
        if base > ground + 0.7:  # below that it is herbs
            given_off += np.sort(children[children > 2])[:-1].sum()
    crown = xyz[xyz[:, 2] >= base][: 10 * _SAMPLE]
    volume = ConvexHull(crown, qhull_options="QJ").volume if len(crown) > 4 else np.nan
    return {"crown_base": max(base - ground, 0), "crown_vol": volume}


def _thickens_upward(model: Cylinders) -> bool:
    heights = model.ends[:, 2] - model.starts[0, 2]
    low = model.radii[(heights < 2) & (model.loads > 0.25)]
    high = np.sort(model.radii[(heights > 2) & model.is_measured])
    return len(low) > 0 and len(high) > 3 and bool(high[-3] > 1.6 * np.median(low))


def _volumes(model: Cylinders) -> dict[str, float]:
    volumes = model.volumes
    total, seen = volumes.sum(), volumes[model.is_measured].sum() / volumes.sum()
    spread = np.exp(Z90 * np.hypot(_ERROR_OF_MEASURED, _ERROR_OF_INFERRED * (1 - seen)))
    return {
        "stem_vol": volumes[model.orders == 0].sum(),
        "wood_vol": total,
        "vol_lo": total / spread,
        "vol_hi": total * spread,
        "vol_seen": seen,
    }


def _stem_form(model: Cylinders) -> dict[str, float]:
    """From the measured part of the stem: its lean near the ground, and its taper above that."""
    stem = np.flatnonzero((model.orders == 0) & model.is_measured)
    reached = np.linalg.norm(model.ends[stem] - model.starts[0], axis=1)
    low, high, form = stem[reached < 5], reached > BREAST_HEIGHT, {}
    if len(low) >= 4:
        axis = np.linalg.svd(model.ends[low] - model.ends[low].mean(axis=0))[2][0]
        form["lean"] = np.degrees(np.arccos(min(abs(axis[2]), 1)))
    if high.sum() >= 4 and np.ptp(reached[high]) > 1.5:
        form["taper"] = -200 * np.polyfit(reached[high], model.radii[stem[high]], 1)[0]
    return form


def _diameters(stems: list[Girth]) -> dict[str, Any]:
    if not stems:
        return {}
    return {
        "dbh": np.linalg.norm([stem.diameter for stem in stems]),
        "stems": len(stems),
        "dbh_stems": " ".join(f"{stem.diameter:.3f}" for stem in stems),
        "dbh_height": stems[0].height,
        "dbh_arc": round(360 * stems[0].arc),
        "dbh_error": stems[0].scatter,
    }
