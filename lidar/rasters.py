"""Raster grids in a cloud's frame, and GeoTIFF in and out."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.windows import Window

from ..compute.array_types import Array, Floats, Integers
from ..compute.kernels import kernel
from ..compute.progress import Progress, no_progress
from ..compute.threads import map_on_threads
from ..messages import PhytomassError
from .frame import Frame
from .io.las import reading
from .io.raster_files import ElevationBand

MOST_PIXELS = 400_000_000
NO_DATA = -9999.0
BLOCK = 512
_WINDOW = 2048  # pixels of a TERRAIN that are read at once, each way


@dataclass(frozen=True)
class Grid:
    """Rows count from the south here, as y does."""

    corner: Array  # south-west, in local metres
    pixel: float
    rows: int
    columns: int

    @classmethod
    def covering(cls, low: Array, high: Array, pixel: float) -> "Grid":
        columns, rows = (int(count) + 1 for count in (high - low)[:2] / pixel)
        if columns * rows > MOST_PIXELS:
            raise PhytomassError(
                f"Pixels of {pixel:g} m over {high[0] - low[0]:,.0f} by {high[1] - low[1]:,.0f} m "
                f"make {columns:,} by {rows:,}; the limit is {MOST_PIXELS:,} in all. Raise RESOLUTION, "
                "give PLOTS, or remove points that lie far astray."
            )
        return cls(low[:2], pixel, rows, columns)

    def centres(self, rows: slice, columns: slice) -> Array:
        """(rows, columns, 2) in local metres."""
        row, column = np.mgrid[rows, columns]
        return np.asarray((np.dstack([column, row]) + 0.5) * self.pixel + self.corner)


def round_size(size: float) -> float:
    """The next of 1, 2, 2.5 and 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(size))
    return float(
        f"{next(step for step in (1, 2, 2.5, 5, 10) if step * power >= size * 0.9999) * power:.3g}"
    )


def geotiff(
    grid: Grid,
    frame: Frame,
    bands: dict[str, str],
    block_values: Callable[[slice, slice], list[NDArray[np.floating]] | None],
    provenance: dict[str, str],
    progress: Progress = no_progress,
    *,
    threads: bool = False,
) -> bytes:
    """A GeoTIFF's content. Python writes it, since GDAL does not report a disk that fills as it closes.

    `bands` gives names and units. `block_values` gives NaN for no data, or None for a whole block.
    """
    west, south = frame.to_map(grid.corner[None], frame.crs)[0]
    pixel = grid.pixel / (frame.crs_unit if frame.crs else frame.units[0])

    def filled(corner: tuple[int, int]) -> NDArray[np.float32] | None:
        top, left = corner
        rows = slice(max(grid.rows - top - BLOCK, 0), grid.rows - top)
        values = block_values(rows, slice(left, min(left + BLOCK, grid.columns)))
        if values is None:
            return None
        block = np.array(values, np.float32)[:, ::-1]
        return np.where(np.isfinite(block), block, np.float32(NO_DATA))

    try:
        with rasterio.Env(GDAL_CACHEMAX=32_000_000), rasterio.MemoryFile() as memory:
            with memory.open(
                driver="GTiff",
                width=grid.columns,
                height=grid.rows,
                count=len(bands),
                dtype="float32",
                crs=frame.crs.to_wkt() if frame.crs else None,
                nodata=NO_DATA,
                transform=rasterio.Affine(pixel, 0, west, 0, -pixel, south + grid.rows * pixel),
                tiled=True,
                blockxsize=BLOCK,
                blockysize=BLOCK,
                sparse_ok=True,
                interleave="band",
                compress="deflate",
                zlevel=1,
                num_threads="all_cpus",
                bigtiff="if_safer",
            ) as raster:
                raster.descriptions, raster.units = tuple(bands), tuple(bands.values())
                raster.update_tags(**provenance)
                corners = list(product(range(0, grid.rows, BLOCK), range(0, grid.columns, BLOCK)))
                blocks = map_on_threads(filled, corners) if threads else map(filled, corners)
                for (top, left), block in zip(corners, blocks, strict=True):
                    if block is not None:
                        raster.write(
                            block, window=Window(left, top, block.shape[2], block.shape[1])
                        )
                    progress(top / grid.rows)
                longest = max(grid.rows, grid.columns)
                factors = [4**level for level in range(1, 8) if longest / 4**level >= 128]
                raster.build_overviews(factors, rasterio.enums.Resampling.nearest)
            return bytes(memory.getbuffer())
    except rasterio.RasterioIOError as error:
        raise PhytomassError(f"Cannot make the raster: {error}") from error


def write_patches(
    path: Path,
    frame: Frame,
    shapes: NDArray[Any],
    values: Array,
    band: tuple[str, str],
    provenance: dict[str, str],
) -> None:
    """A raster of polygons in local metres, later ones on top, fine enough to show the typical one."""
    low, high = shapely.total_bounds(shapes).reshape(2, 2)
    pixel = max(
        np.sqrt(np.median(shapely.area(shapes))) / 10,
        np.sqrt((high - low).prod() / MOST_PIXELS) * 1.1,
    )
    grid, tree = Grid.covering(low, high, round_size(pixel)), shapely.STRtree(shapes)

    def block(rows: slice, columns: slice) -> list[NDArray[np.floating]] | None:
        start, stop = (
            grid.corner + np.array(ends) * grid.pixel
            for ends in ((columns.start, rows.start), (columns.stop, rows.stop))
        )
        near = np.sort(tree.query(shapely.box(*start, *stop)))
        if not len(near):
            return None
        pixels = np.full((rows.stop - rows.start, columns.stop - columns.start), np.nan, np.float32)
        north_up = rasterio.Affine(grid.pixel, 0, start[0], 0, -grid.pixel, stop[1])
        rasterize(zip(shapes[near], values[near], strict=True), out=pixels, transform=north_up)
        return [pixels[::-1]]

    path.write_bytes(geotiff(grid, frame, dict([band]), block, provenance))


def sample_raster(path: Path, frame: Frame, xy: Array) -> Array:
    """Bilinear elevations at local metres, in the cloud's unit of Z; NaN outside and in nodata."""
    values = np.full(len(xy), np.nan)
    with reading(path), rasterio.open(path.absolute()) as raster:
        band = ElevationBand(raster, ("terrain",))
        crs = pyproj.CRS(raster.crs.to_wkt()) if raster.crs else None
        a, b, c, d, e, f = (~raster.transform)[:6]
        place = frame.to_map(xy, crs) @ np.array([[d, a], [e, b]]) + [f - 0.5, c - 0.5]
        # The cloud's cells overhang a raster that was cut to its very edge.
        overhang = (
            0.5 + 0.5 / (frame.crs_unit * raster.res[0]) if not (crs and crs.is_geographic) else 1
        )
        windows = _windows_under(place, *raster.shape, overhang)
        across = raster.width // _WINDOW + 1
        for window in np.flatnonzero(np.bincount(windows + 1)[1:]).tolist():
            top, left = (_WINDOW * index for index in divmod(window, across))
            rows = top, min(top + _WINDOW + 1, raster.height)
            columns = left, min(left + _WINDOW + 1, raster.width)
            pixels = band.read(raster, (rows, columns))
            _bilinear(pixels, top, left, place, np.flatnonzero(windows == window), values)
        if crs is not None and len(crs.axis_info) > 2:
            values *= crs.axis_info[2].unit_conversion_factor / frame.units[2]
        elif crs is not None and frame.crs is not None and crs.is_projected:
            own = crs.axis_info[0].unit_conversion_factor
            if abs(own / frame.crs.axis_info[0].unit_conversion_factor - 1) > 1e-3:
                values *= own / frame.units[2]
    return values


@kernel
def _windows_under(place: Array, rows: int, columns: int, overhang: float) -> Integers:
    """The window that holds the pixels round each row and column, or -1 outside the raster."""
    windows = np.full(len(place), -1)
    for point in range(len(place)):
        row, column = place[point, 0], place[point, 1]
        if (
            -overhang <= row <= rows - 1 + overhang
            and -overhang <= column <= columns - 1 + overhang
        ):
            top, left = max(min(int(row), rows - 2), 0), max(min(int(column), columns - 2), 0)
            windows[point] = top // _WINDOW * (columns // _WINDOW + 1) + left // _WINDOW
    return windows


@kernel
def _bilinear(
    pixels: Floats, top: int, left: int, place: Array, points: Integers, values: Array
) -> None:
    """Fill `values` for `points`, from their row and column in `place` (n, 2)."""
    last_row, last_column = pixels.shape[0] - 1, pixels.shape[1] - 1
    for point in points:
        down, across = place[point, 0] - top, place[point, 1] - left
        row = max(min(int(down), last_row - 1), 0)
        column = max(min(int(across), last_column - 1), 0)
        down, across = down - row, across - column
        below, beside = min(row + 1, last_row), min(column + 1, last_column)
        four = (
            pixels[row, column],
            pixels[row, beside],
            pixels[below, column],
            pixels[below, beside],
        )
        # Past the last pixel's centre the slope carries on, unless gaps make that unsafe.
        if np.isnan(four[0] + four[1] + four[2] + four[3]):
            down, across = min(max(down, 1e-6), 1 - 1e-6), min(max(across, 1e-6), 1 - 1e-6)
        total = weights = 0.0
        for corner, value in enumerate(four):
            if not np.isnan(value):
                weight = (down if corner > 1 else 1 - down) * (across if corner % 2 else 1 - across)
                total, weights = total + weight * value, weights + weight
        values[point] = total / weights if weights else np.nan
