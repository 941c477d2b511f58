"""What is measured of each plot's canopy. docs/methods.md defines the traits."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array, Array32, Integers
from ..compute.kernels import kernel
from ..lidar.plot_clouds import PlotCloud
from ..lidar.strays import isolated, usual_range
from ..lidar.terrain.model import are_buried

CANOPY_TRAITS = (
    "h_mean",
    "h_sd",
    "h_p25",
    "h_p50",
    "h_p75",
    "h_p95",
    "h_max",
    "h_canopy",
    "rugosity",
    "cover",
    "gaps",
    "volume",
    "vox_3dvi",
    "prof_3dpi",
)
TRAITS = ("area", "density", "coverage", *CANOPY_TRAITS, "voxel")
STAND = ("lodged", "bare", "missing")
COLOURS = ("green", "exg", "gli", "ngrdi", "vari")
PHENOTYPES = ("agb", "agb_rel", *CANOPY_TRAITS, *STAND, *COLOURS)
MAIN_TRAITS = ("agb", "agb_rel", "h_p95", "cover", "green", "lodged")  # which reports show first
SUPPORT = ("soil_dist", "h_error")
FEWEST_POINTS = 10
TREE_HEIGHT = 5.0  # metres: a plot whose h_p95 is greater is forest
OK = "ok"
NO_SOIL = "no bare soil seen: give TERRAIN, or GROUND=zero if Z is already height"
FAR_FROM_SOIL = "too far from seen soil: give TERRAIN from a bare-soil flight"
BURIED = "many points under the terrain: check TERRAIN, or remove false echoes or a second survey"


@dataclass(frozen=True)
class Scale:
    """The constants of the traits, in metres."""

    pixel: float
    voxel: float
    cutoff: float
    layer: float
    extinction: float = 1.0  # the k of 3DPI


CROP, FOREST = Scale(0.05, 0.13, 0.10, 0.01), Scale(1.0, 1.0, 2.0, 0.5)


@dataclass(frozen=True)
class Settings:
    """None follows the data."""

    voxel: float | None = None
    cutoff: float | None = None
    extinction: float = 1.0
    min_coverage: float = 0.8
    is_forest: bool | None = None  # from CANOPY, or as a model measured the plots of its training

    @classmethod
    def for_canopy(cls, canopy: str) -> "Settings":
        """`canopy` is "crop", "forest" or "auto"."""
        return cls(is_forest={"crop": False, "forest": True}.get(canopy))

    def scale(self, is_forest: bool) -> Scale:
        usual = FOREST if is_forest else CROP
        cutoff = usual.cutoff if self.cutoff is None else self.cutoff
        return replace(
            usual, voxel=self.voxel or usual.voxel, cutoff=cutoff, extinction=self.extinction
        )


@dataclass(frozen=True)
class Canopy:
    """A plot that is fit to measure, without its strays."""

    plot: PlotCloud
    heights: NDArray[np.float32]  # rising

    def percentiles(self, *percents: float) -> Array:
        return _percentiles(self.heights, np.array(percents))

    @property
    def is_forest(self) -> bool:
        """By the plot's own heights, so that nothing beside it changes how it is measured."""
        return bool(self.percentiles(95)[0] > TREE_HEIGHT)


def _percentiles(rising: NDArray[np.float32], percents: Array) -> Array:
    place = percents / 100 * (len(rising) - 1)
    below = place.astype(int)
    return np.asarray(
        rising[below] * (1 - place % 1) + rising[np.ceil(place).astype(int)] * (place % 1)
    )


def inspect(plot: PlotCloud, min_coverage: float) -> tuple[str, dict[str, float], Canopy | None]:
    """A plot's status, what can be said of any plot, and its canopy if the status is OK."""
    area = plot.outline.area
    if not area:
        return "too few points" if plot.count else "no area", {}, None
    if not plot.count:
        return "no points", {"area": area}, None
    facts = {"area": area, "density": plot.count / area, "coverage": coverage(plot)}
    heights = np.sort(plot.points[:, 2])
    if len(heights) < FEWEST_POINTS:
        return "too few points", facts, None
    if np.isnan(heights[-1]):
        return "outside the terrain", facts, None
    if facts["coverage"] < min_coverage:
        return "partly scanned", facts, None
    canopy, support = _without_strays(plot, heights), plot.support
    if np.isinf(support.distance):
        return NO_SOIL, facts, None
    if are_buried(*canopy.percentiles(5, 95)):
        return BURIED, facts, None
    facts |= {"soil_dist": support.distance, "h_error": support.error}
    if support.is_guess(canopy.percentiles(95)[0]):
        return FAR_FROM_SOIL, facts, None
    return OK, facts, canopy


def _without_strays(plot: PlotCloud, rising: NDArray[np.float32]) -> Canopy:
    floor, ceiling = usual_range(rising)
    if floor <= rising[0] and rising[-1] <= ceiling:
        return Canopy(plot, rising)
    heights = plot.points[:, 2]
    strays = isolated(plot.points, heights > ceiling, len(rising) / plot.outline.area)
    points = plot.points.compress(~strays & (heights >= floor), axis=0)
    return Canopy(replace(plot, points=points), np.sort(points[:, 2]))


def coverage(plot: PlotCloud) -> float:
    """Share of the plot's cells that hold a return. Cells are sized to expect twelve or more."""
    side = np.sqrt(plot.outline.area / np.clip(len(plot.points) / 12, 1, 100))
    shape = np.clip(np.round(plot.size / side), 1, 256).astype(np.int64)
    step = plot.size / shape
    scanned = np.isfinite(column_tops(plot.points, step, shape))
    if not plot.fills_its_box:
        x, y = (np.indices(shape) + 0.5) * step[:, None, None]
        scanned = scanned[shapely.contains_xy(plot.outline, x, y)]
    return float(scanned.mean()) if scanned.size else 1.0


@kernel
def column_tops(points: Array32, step: Array, shape: Integers) -> Array32:
    """The greatest height in each cell of a grid; -inf in those without a point."""
    tops = np.full((shape[0], shape[1]), -np.inf, np.float32)
    per_x, per_y = 1 / step[0], 1 / step[1]
    for point in range(len(points)):
        column = min(max(int(points[point, 0] * per_x + 1e-3), 0), shape[0] - 1)
        row = min(max(int(points[point, 1] * per_y + 1e-3), 0), shape[1] - 1)
        height = points[point, 2] if points[point, 2] == points[point, 2] else np.float32(0)
        tops[column, row] = max(tops[column, row], height)
    return tops


def _grid(plot: PlotCloud, side: float) -> tuple[Array, NDArray[np.int64]]:
    """Cells of about `side` that fit the plot exactly, so that no sliver at its edge counts whole."""
    shape = np.maximum(np.round(plot.size / side + 0.013), 1).astype(np.int64)
    return plot.size / shape, shape


def canopy_surface(plot: PlotCloud, pixel: float) -> NDArray[np.float32]:
    """The top of each scanned pixel. Very large plots get larger pixels."""
    tops = column_tops(plot.points, *_grid(plot, max(pixel, np.sqrt(plot.size.prod() / 5e7))))
    return np.asarray(tops[np.isfinite(tops)].clip(0))


@kernel
def _voxel_keys(
    points: Array32, step: Array, shape: Integers, voxel: float, cutoff: float
) -> Integers:
    """For each point (n, 3), its column of the grid in the high bits and its layer in the low 20."""
    keys = np.empty(len(points), np.int64)
    per_x, per_y, per_z = 1 / step[0], 1 / step[1], 1 / voxel
    for point in range(len(points)):
        column = min(max(int(points[point, 0] * per_x + 1e-3), 0), shape[0] - 1)
        row = min(max(int(points[point, 1] * per_y + 1e-3), 0), shape[1] - 1)
        rise = (points[point, 2] - cutoff) * per_z - 1e-3
        layer = min(int(max(rise, 0.0)) + (rise > 0), 2**20 - 1)  # 0 is under the cut-off
        keys[point] = (column * shape[1] + row) << 20 | layer
    return keys


@kernel
def _count_distinct(rising: Integers) -> tuple[int, int]:
    """Occupied voxels above the cut-off, and scanned columns."""
    voxels, columns = int(rising[0] & (2**20 - 1) > 0), 1
    for index in range(1, len(rising)):
        key, last = rising[index], rising[index - 1]
        voxels += (key != last) & (key & (2**20 - 1) > 0)
        columns += key >> 20 != last >> 20
    return voxels, columns


def voxel_index(plot: PlotCloud, voxel: float, cutoff: float) -> float:
    """3DVI: occupied voxels above the cut-off, for each scanned column of voxels."""
    keys = _voxel_keys(plot.points, *_grid(plot, voxel), voxel, cutoff)
    keys.sort()
    voxels, columns = _count_distinct(keys)
    return float(voxels / columns)


def profile_index(rising: NDArray[np.float32], scale: Scale, extinctions: Array) -> Array:
    """3DPI for each k: Σ (pᵢ/p)·exp(k·p_above/p) over the layers above the cut-off."""
    edges = np.arange(
        scale.cutoff + 1e-4, max(rising[-1], scale.cutoff) + 2 * scale.layer, scale.layer
    )
    below = np.searchsorted(rising, edges.astype(np.float32), "right") / len(rising)
    return np.asarray(np.exp(np.outer(extinctions, 1 - below[1:])) @ np.diff(below))


def measure(canopy: Canopy, scale: Scale) -> dict[str, float]:
    heights, surface = canopy.heights.clip(0), canopy_surface(canopy.plot, scale.pixel)
    percents = (25, 50, 75, 95)
    mean_top = float(surface.mean(dtype=float))
    traits = {
        "h_mean": float(heights.mean(dtype=float)),
        "h_sd": float(heights.std(dtype=float)),
        **{
            f"h_p{p}": max(float(h), 0.0)
            for p, h in zip(percents, canopy.percentiles(*percents), strict=True)
        },
        "h_max": float(heights[-1]),
        "h_canopy": mean_top,
        "rugosity": float(surface.std(dtype=float)),
        # Cells, not points: overlapping flight strips would otherwise count twice.
        "cover": float((surface > scale.cutoff + 1e-4).mean()),
        "volume": mean_top * canopy.plot.outline.area,
        "voxel": scale.voxel,
    }
    if canopy.plot.is_surface:
        return traits
    return traits | {
        "gaps": float(np.searchsorted(heights, np.float32(scale.cutoff + 1e-4)) / len(heights)),
        "vox_3dvi": voxel_index(canopy.plot, scale.voxel, scale.cutoff),
        "prof_3dpi": float(profile_index(canopy.heights, scale, np.array([scale.extinction]))[0]),
    }
