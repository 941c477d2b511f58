"""A cloud seen from above: what falls in each pixel."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array, Array32, Bytes, Integers
from ..compute.kernels import kernel
from ..compute.progress import Progress
from .cells import Cells
from .cloud import NOISE, Chunk, Cloud
from .frame import unit_name
from .membership import PlotIndex
from .rasters import Grid, geotiff, round_size
from .strays import stray_pixels
from .terrain.model import Terrain

_UNUSED = np.zeros((0, 0), np.float32)
_SIGN = 2**31
_USUAL_PIXELS = 100_000_000


def usual_pixel(area: float, points: int, extent: Array) -> float:
    """About four points to a pixel."""
    return round_size(
        max(2 * np.sqrt(area / points), np.sqrt(extent[:2].prod() / _USUAL_PIXELS), 0.01)
    )


def plan_grid(
    cloud: Cloud, boxes: Array, pixel: float | None, polygons: NDArray[Any] | None = None
) -> Grid:
    """From the cloud's south-west corner, as PDAL's rasters are; cut to the plots if there are any."""
    low, high = boxes[:, 0, :2].min(axis=0), boxes[:, 1, :2].max(axis=0)
    start, stop = low, high
    if polygons is not None:
        around = shapely.total_bounds(polygons)
        start = np.clip(around[:2], low, high)
        stop = np.clip(around[2:], low, high)
    area = (boxes[:, 1, :2] - boxes[:, 0, :2]).prod(axis=1).sum()
    pixel = pixel or usual_pixel(area, cloud.count, stop - start)
    return Grid.covering(low + (start - low) // pixel * pixel, stop, pixel)


class BirdsEye:
    """Sums in each pixel. Empty is zero, so pages that no point touches take no memory."""

    def __init__(self, grid: Grid, *, counts: bool = False, means: bool = False) -> None:
        self.grid, shape = grid, (grid.rows, grid.columns)
        self.top = np.zeros(shape, np.uint32)  # as `_rising_bits`
        self.count = np.zeros(shape if counts else (0, 0), np.uint32)
        self.total = np.zeros(shape, np.float32) if means else _UNUSED
        self.weight = np.zeros(shape, np.float32) if means else _UNUSED
        # The true bounds, whatever the header says.
        self.seen = np.array([[np.inf] * 2, [-np.inf] * 2])

    def add(
        self, chunk: Chunk, index: PlotIndex | None = None, values: NDArray[Any] | None = None
    ) -> None:
        """`values` are averaged in each pixel, leaving out NaN."""
        kinds = chunk.kinds
        if index is not None:
            inside = index.pairs(chunk.xyz)[0]
            kinds = np.full_like(kinds, NOISE)
            kinds[inside] = chunk.kinds[inside]
        numbers = np.asarray(values if values is not None else [], np.float32)
        rasters = self.top, self.count, self.total, self.weight
        _add(chunk.xyz, kinds, numbers, self.grid.corner, self.grid.pixel, rasters, self.seen)

    def missed_points(self) -> bool:
        far = self.grid.corner + np.array([self.grid.columns, self.grid.rows]) * self.grid.pixel
        return bool(
            (self.seen[0] < self.grid.corner - 1e-6).any() or (self.seen[1] > far + 1e-6).any()
        )

    def geotiff(
        self,
        cloud: Cloud,
        bands: Sequence[str],
        terrain: Terrain | None,
        provenance: dict[str, str],
        progress: Progress,
        index: PlotIndex | None = None,
    ) -> bytes:
        """Any band but height, surface, terrain and density is the mean of the values added."""
        frame, z_unit = cloud.frame, unit_name(cloud.frame.units[2])
        units = {"height": "m", "surface": z_unit, "terrain": z_unit, "density": "points/m2"}

        def block(rows: slice, columns: slice) -> list[NDArray[np.floating]] | None:
            bits = self.top[rows, columns].copy()
            if not (covered := bits > 0).any():
                return None
            top = _from_rising_bits(bits)
            values: dict[str, Callable[[], NDArray[np.floating]]] = {
                "mean": lambda: self.total[rows, columns] / self.weight[rows, columns],
                "surface": lambda: top / frame.units[2] + frame.origin[2],
                "density": lambda: np.where(
                    bits > 0, self.count[rows, columns] / self.grid.pixel**2, np.nan
                ),
            }
            if terrain is not None:
                xy = self.grid.centres(rows, columns)
                covered |= _scanned(terrain.cells, xy, index)
                places = xy.reshape(-1, 2).compress(covered.ravel(), axis=0)
                values["height"] = lambda: _heights(terrain, places, top, covered, self.grid.pixel)
                values["terrain"] = lambda: (
                    _elevations(terrain, places, covered) / frame.units[2] + frame.origin[2]
                )
            with np.errstate(invalid="ignore"):
                return [values.get(band, values["mean"])() for band in bands]

        named = {band: units.get(band, "") for band in bands}
        return geotiff(self.grid, frame, named, block, provenance, progress, threads=True)


def _elevations(terrain: Terrain, places: Array, covered: NDArray[np.bool_]) -> Array:
    """A block's terrain. `places` are its `covered` pixels. NaN where the terrain is a guess."""
    ground, rows = np.full(covered.shape, np.nan), terrain.rows_at(places)
    ground[covered] = terrain.elevations(places, rows)
    return ground


def _heights(
    terrain: Terrain, places: Array, top: Array, covered: NDArray[np.bool_], pixel: float
) -> Array:
    """The same for its heights, which are also NaN at strays."""
    tops, rows = np.c_[places, top[covered]], terrain.rows_at(places)
    heights, block = terrain.heights(tops, rows=rows).clip(0), np.full(covered.shape, np.nan)
    if terrain.has_roofs:  # a pixel's highest point may be on an eave that misses its centre
        for corner in product((-pixel / 2, pixel / 2), (-pixel / 2, pixel / 2), [0]):
            heights[terrain.is_built(tops + corner)] = 0
    block[covered] = np.where(terrain.is_guess[rows], np.nan, heights)
    block[stray_pixels(block, pixel)] = np.nan
    return block


def _scanned(cells: Cells, xy: Array, index: PlotIndex | None) -> NDArray[np.bool_]:
    """Pixels that have no point of their own, but lie amid the scan."""
    flat = xy.reshape(-1, 2)
    amid = cells.rows_at(flat, np.zeros(2)) >= 0
    if index is not None:
        amid &= np.bincount(index.pairs(flat)[0], minlength=len(flat)) > 0
    return amid.reshape(xy.shape[:2])


@kernel
def _rising_bits(height: float) -> np.uint32:
    """An integer that rises with the float32 and is never zero, which is left to mean empty."""
    bits = np.float32(height).view(np.int32)
    return np.uint32(bits ^ (bits >> 31 | _SIGN))


@kernel
def _from_rising_bits(rising: Integers) -> Array:
    heights = np.empty(rising.shape)
    for (row, column), bits in np.ndenumerate(rising):  # zero comes back as NaN
        heights[row, column] = np.uint32(bits ^ (_SIGN if bits >= _SIGN else -1)).view(np.float32)
    return heights


@kernel
def _add(
    xyz: Array,
    kinds: Bytes,
    values: Array32,
    corner: Array,
    pixel: float,
    rasters: tuple[Integers, Integers, Array32, Array32],
    seen: Array,
) -> None:
    """Add points (n, 3) to rasters (rows, columns), and widen the bounds `seen` (low and high, 2)."""
    top, count, total, weight = rasters
    rows, columns = top.shape
    (west, south), (east, north) = seen
    left, bottom = corner
    for point in range(len(xyz)):
        if kinds[point] == NOISE:
            continue
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        west, south, east, north = min(west, x), min(south, y), max(east, x), max(north, y)
        column = np.uint64(min(max(int((x - left) / pixel), 0), columns - 1))
        row = np.uint64(min(max(int((y - bottom) / pixel), 0), rows - 1))
        top[row, column] = max(top[row, column], _rising_bits(z))
        if len(count):
            count[row, column] += 1
        if len(values) and values[point] == values[point]:
            total[row, column] += values[point]
            weight[row, column] += 1
    seen[0], seen[1] = (west, south), (east, north)
