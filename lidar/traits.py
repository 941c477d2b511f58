"""What is measured of each plot's canopy. docs/methods.md defines the traits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..models.kernels import kernel
from .common import Array
from .survey import PlotCloud

TRAITS = (
    "area",
    "density",
    "coverage",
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
    "voxel",
)
FEWEST_POINTS = 10
OK = "ok"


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
    trees: bool | None = None  # a model measures every plot as it did those of training

    def scale(self, trees: bool) -> Scale:
        usual = FOREST if trees else CROP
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
    floor, ceiling = _believable(heights)
    if heights[0] < floor or heights[-1] > ceiling:
        plot = replace(
            plot, points=plot.points[(plot.points[:, 2] >= floor) & (plot.points[:, 2] <= ceiling)]
        )
        heights = heights[(heights >= floor) & (heights <= ceiling)]
    return OK, facts, Canopy(plot, heights)


def _believable(rising: NDArray[np.float32]) -> tuple[np.float32, np.float32]:
    """Birds and dust lie beyond the first nearly empty layer over the canopy; false echoes under it."""
    top = float(rising[int(0.98 * (len(rising) - 1))])
    thickness = max(0.1 * top, 0.05)
    edges = (top + thickness * np.arange(40)).astype(np.float32)
    sparse = np.diff(np.searchsorted(rising, edges, "right")) <= 3e-4 * len(rising)
    ceiling = edges[np.argmax(sparse) + 1] if sparse.any() else edges[-1]
    return np.float32(min(rising[len(rising) // 50], 0) - max(thickness, 0.25)), ceiling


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
def column_tops(points: Any, step: Any, shape: Any) -> Any:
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
def _voxel_keys(points: Any, step: Any, shape: Any, voxel: float, cutoff: float) -> Any:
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
def _count_distinct(rising: Any) -> tuple[int, int]:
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
    return {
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
        "gaps": float(np.searchsorted(heights, np.float32(scale.cutoff + 1e-4)) / len(heights)),
        "volume": mean_top * canopy.plot.outline.area,
        "vox_3dvi": voxel_index(canopy.plot, scale.voxel, scale.cutoff),
        "prof_3dpi": float(profile_index(canopy.heights, scale, np.array([scale.extinction]))[0]),
        "voxel": scale.voxel,
    }
