"""What is measured of each plot's canopy. docs/methods.md defines the traits."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array32, Integers
from ..compute.kernels import kernel
from ..lidar.plot_clouds import Extent, PlotCells, PlotCloud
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
_PERCENTILES = [(f"h_p{percent}", percent) for percent in (25, 50, 75, 95)]
_MOST_BITS = 2**28  # for a grid of voxels; a larger one is counted by sorting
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
        return self._scales[is_forest]

    @cached_property
    def _scales(self) -> list[Scale]:
        return [self._adjusted(CROP), self._adjusted(FOREST)]

    def _adjusted(self, usual: Scale) -> Scale:
        cutoff = usual.cutoff if self.cutoff is None else self.cutoff
        return replace(
            usual, voxel=self.voxel or usual.voxel, cutoff=cutoff, extinction=self.extinction
        )


@dataclass(frozen=True)
class Canopy:
    """A plot that is fit to measure, without its strays."""

    plot: PlotCloud
    heights: NDArray[np.float32]  # rising

    def percentile(self, percent: float) -> float:
        place = percent / 100 * (len(self.heights) - 1)
        below, above = self.heights.item(int(place)), self.heights.item(math.ceil(place))
        return below * (1 - place % 1) + above * (place % 1)

    @property
    def is_forest(self) -> bool:
        """By the plot's own heights, so that nothing beside it changes how it is measured."""
        return self.percentile(95) > TREE_HEIGHT


def inspect(plot: PlotCloud, min_coverage: float) -> tuple[str, dict[str, float], Canopy | None]:
    """A plot's status, what can be said of any plot, and its canopy if the status is OK."""
    area = plot.extent.area
    if not area:
        return "too few points" if plot.count else "no area", {}, None
    if not plot.count:
        return "no points", {"area": area}, None
    facts = {"area": area, "density": plot.count / area, "coverage": coverage(plot)}
    heights = plot.points[:, 2].copy()
    heights.sort()
    if len(heights) < FEWEST_POINTS:
        return "too few points", facts, None
    if math.isnan(heights[-1]):
        return "outside the terrain", facts, None
    if facts["coverage"] < min_coverage:
        return "partly scanned", facts, None
    canopy, support = _without_strays(plot, heights), plot.support
    if math.isinf(support.distance):
        return NO_SOIL, facts, None
    if are_buried(canopy.percentile(5), top := canopy.percentile(95)):
        return BURIED, facts, None
    facts |= {"soil_dist": support.distance, "h_error": support.error}
    if support.is_guess(top):
        return FAR_FROM_SOIL, facts, None
    return OK, facts, canopy


def _without_strays(plot: PlotCloud, rising: NDArray[np.float32]) -> Canopy:
    floor, ceiling = usual_range(rising)
    if floor <= rising[0] and rising[-1] <= ceiling:
        return Canopy(plot, rising)
    heights = plot.points[:, 2]
    strays = isolated(plot.points, heights > ceiling, len(rising) / plot.extent.area)
    points = plot.points.compress(~strays & (heights >= floor), axis=0)
    return Canopy(replace(plot, points=points), np.sort(points[:, 2]))


def coverage(plot: PlotCloud) -> float:
    """Share of the plot's cells that hold a return. Cells are sized to expect twelve or more."""
    extent = plot.extent
    side = math.sqrt(extent.area / min(max(len(plot.points) / 12, 1), 100))
    columns, rows = round(extent.width / side) or 1, round(extent.length / side) or 1
    grid = extent.grid(min(columns, 256), min(rows, 256))
    scanned = np.isfinite(column_tops(plot.points, *grid))
    if not plot.fills_its_box:
        scanned = scanned[plot.holds_centres(grid)]
    return np.count_nonzero(scanned) / scanned.size if scanned.size else 1.0


@kernel
def column_tops(points: Array32, width: float, length: float, columns: int, rows: int) -> Array32:
    """The greatest height in each cell of a grid; -inf in those without a point."""
    tops = np.full((columns, rows), -np.inf, np.float32)
    per_x, per_y = 1 / width, 1 / length
    for point in range(len(points)):
        column = min(max(int(points[point, 0] * per_x + 1e-3), 0), columns - 1)
        row = min(max(int(points[point, 1] * per_y + 1e-3), 0), rows - 1)
        height = points[point, 2] if points[point, 2] == points[point, 2] else np.float32(0)
        tops[column, row] = max(tops[column, row], height)
    return tops


def _grid(extent: Extent, side: float) -> PlotCells:
    """Cells of about `side` that fit the plot exactly, so that no sliver at its edge counts whole."""
    columns, rows = round(extent.width / side + 0.013), round(extent.length / side + 0.013)
    return extent.grid(columns or 1, rows or 1)


def _pixel_tops(plot: PlotCloud, pixel: float) -> NDArray[np.float32]:
    """Very large plots get larger pixels."""
    extent = plot.extent
    pixel = max(pixel, math.sqrt(extent.width * extent.length / 5e7))
    return np.asarray(column_tops(plot.points, *_grid(extent, pixel))).ravel()


def canopy_surface(plot: PlotCloud, pixel: float) -> NDArray[np.float32]:
    """The top of each scanned pixel."""
    tops = _pixel_tops(plot, pixel)
    return np.asarray(tops[np.isfinite(tops)].clip(0))


@kernel
def _summary(heights: Array32, cutoff: float) -> tuple[float, float, float]:
    """The mean, the standard deviation and the share above `cutoff`, where -inf is no height and
    none is under 0.
    """
    count, above, total, squares, least = 0, 0, 0.0, 0.0, np.float32(cutoff + 1e-4)
    for index in range(len(heights)):
        height = np.float64(max(heights[index], np.float32(0)))
        count += heights[index] > -np.inf
        above += heights[index] > least
        total, squares = total + height, squares + height * height
    mean = total / count
    return mean, math.sqrt(max(squares / count - mean * mean, 0.0)), above / count


@kernel
def _voxel_keys(
    points: Array32,
    width: float,
    length: float,
    columns: int,
    rows: int,
    voxel: float,
    cutoff: float,
) -> tuple[Integers, int]:
    """For each point (n, 3), its column of the grid in the high bits and its layer in the low 20.
    Also the number of layers.
    """
    keys, layers = np.empty(len(points), np.int64), 0
    per_x, per_y, per_z = 1 / width, 1 / length, 1 / voxel
    for point in range(len(points)):
        column = min(max(int(points[point, 0] * per_x + 1e-3), 0), columns - 1)
        row = min(max(int(points[point, 1] * per_y + 1e-3), 0), rows - 1)
        rise = (points[point, 2] - cutoff) * per_z - 1e-3
        layer = min(int(max(rise, 0.0)) + (rise > 0), 2**20 - 1)  # 0 is under the cut-off
        keys[point], layers = (column * rows + row) << 20 | layer, max(layers, layer + 1)
    return keys, layers


@kernel
def _count_occupied(keys: Integers, columns: int, layers: int) -> tuple[int, int]:
    """Voxels above the cut-off, and scanned columns. Each has a bit; that of layer 0 is the column's."""
    words, voxels, scanned = (layers + 31) // 32, 0, 0
    bits = np.zeros(columns * words, np.uint32)
    for index in range(len(keys)):
        first, layer = (keys[index] >> 20) * words, keys[index] & (2**20 - 1)
        scanned += 1 - (bits[first] & 1)
        bits[first] |= 1
        voxels += 1 - (bits[first + (layer >> 5)] >> (layer & 31) & 1)
        bits[first + (layer >> 5)] |= 1 << (layer & 31)
    return voxels, scanned


def voxel_index(plot: PlotCloud, voxel: float, cutoff: float) -> float:
    """3DVI: occupied voxels above the cut-off, for each scanned column of voxels."""
    grid = _grid(plot.extent, voxel)
    (keys, layers), columns = _voxel_keys(plot.points, *grid, voxel, cutoff), grid[2] * grid[3]
    if columns * (layers + 32) > _MOST_BITS:
        occupied = np.unique(keys)
        return np.count_nonzero(occupied % 2**20) / len(np.unique(occupied >> 20))
    voxels, scanned = _count_occupied(keys, columns, layers)
    return float(voxels / scanned)


@kernel
def profile_index(rising: Array32, cutoff: float, layer: float, extinction: float) -> float:
    """3DPI: Σ (pᵢ/p)·exp(k·p_above/p) over the layers above the cut-off."""
    count, below, index, step = len(rising), 0, 0.0, 0
    while below < count:
        edge, low, high = np.float32(cutoff + 1e-4 + step * layer), below, count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rising[middle] <= edge else (low, middle)
        if step and low > below:
            index += (low - below) / count * math.exp(extinction * (1 - low / count))
        below, step = low, step + 1
    return index


def measure(canopy: Canopy, scale: Scale) -> dict[str, float]:
    plot, heights = canopy.plot, canopy.heights
    mean, deviation, above = _summary(heights, scale.cutoff)
    # Cover is of cells, not points: overlapping flight strips would otherwise count twice.
    mean_top, rugosity, cover = _summary(_pixel_tops(plot, scale.pixel), scale.cutoff)
    traits = {
        "h_mean": mean,
        "h_sd": deviation,
        **{name: max(canopy.percentile(percent), 0.0) for name, percent in _PERCENTILES},
        "h_max": max(heights.item(-1), 0.0),
        "h_canopy": mean_top,
        "rugosity": rugosity,
        "cover": cover,
        "volume": mean_top * plot.extent.area,
        "voxel": scale.voxel,
    }
    if plot.is_surface:
        return traits
    return traits | {
        "gaps": 1 - above,
        "vox_3dvi": voxel_index(plot, scale.voxel, scale.cutoff),
        "prof_3dpi": profile_index(heights, scale.cutoff, scale.layer, scale.extinction),
    }
