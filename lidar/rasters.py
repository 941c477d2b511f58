"""Raster grids in a cloud's frame, and GeoTIFF in and out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.transform import rowcol
from rasterio.windows import Window

from .. import PhytomassError
from .common import Array, Progress, no_progress
from .frame import Frame
from .las import reading

MOST_PIXELS = 400_000_000
NO_DATA = -9999.0
BLOCK = 512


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
                "make "
                f"{columns:,} by {rows:,}; the limit is {MOST_PIXELS:,} in all. Raise RESOLUTION, "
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


def write_raster(
    path: Path,
    grid: Grid,
    frame: Frame,
    bands: dict[str, str],
    block_values: Callable[[slice, slice], list[NDArray[np.floating]] | None],
    provenance: dict[str, str],
    progress: Progress = no_progress,
) -> None:
    """`bands` gives names and units. `block_values` gives NaN for no data, or None for a whole block."""
    west, south = frame.to_map(grid.corner[None], frame.crs)[0]
    pixel = grid.pixel / (frame.crs_unit if frame.crs else frame.units[0])
    try:
        # Built in memory and written by Python: GDAL does not report a disk that fills as it
        # closes.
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
                for top in range(0, grid.rows, BLOCK):
                    rows = slice(max(grid.rows - top - BLOCK, 0), grid.rows - top)
                    for left in range(0, grid.columns, BLOCK):
                        values = block_values(rows, slice(left, min(left + BLOCK, grid.columns)))
                        if values is not None:
                            block = np.array(values, np.float32)[:, ::-1]
                            window = Window(left, top, block.shape[2], block.shape[1])
                            raster.write(
                                np.where(np.isfinite(block), block, np.float32(NO_DATA)),
                                window=window,
                            )
                    progress(1 - rows.start / grid.rows)
                factors = [
                    4**level
                    for level in range(1, 8)
                    if max(grid.rows, grid.columns) / 4**level >= 128
                ]
                raster.build_overviews(factors, rasterio.enums.Resampling.nearest)
            path.write_bytes(memory.getbuffer())
    except rasterio.RasterioIOError as error:
        raise PhytomassError(f"Cannot write {path.name}: {error}") from error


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
        return [
            rasterize(zip(shapes[near], values[near], strict=True), out=pixels, transform=north_up)[
                ::-1
            ]
        ]

    write_raster(path, grid, frame, dict([band]), block, provenance)


def sample_raster(path: Path, frame: Frame, xy: Array) -> Array:
    """Bilinear values of the first band at local metres, in the cloud's unit of Z; NaN outside."""
    values = np.full(len(xy), np.nan)
    with reading(path), rasterio.open(path) as raster:
        crs = pyproj.CRS(raster.crs.to_wkt()) if raster.crs else None
        place = (
            np.column_stack(rowcol(raster.transform, *frame.to_map(xy, crs).T, op=np.positive))
            - 0.5
        )
        last = np.array(raster.shape) - 1
        # The cloud's cells overhang a raster that was cut to its very edge.
        overhang = (
            0.5 + 0.5 / (frame.crs_unit * raster.res[0]) if not (crs and crs.is_geographic) else 1
        )
        inside = np.flatnonzero(((place >= -overhang) & (place <= last + overhang)).all(axis=1))
        base = np.floor(place[inside]).clip(0, np.maximum(last - 1, 0)).astype(np.int64)
        blocks = base // 2048 @ [1 << 32, 1]
        for block in np.unique(blocks):
            cell, points = base[blocks == block], inside[blocks == block]
            low, high = cell.min(axis=0), np.minimum(cell.max(axis=0) + 1, last)
            window = Window.from_slices((low[0], high[0] + 1), (low[1], high[1] + 1))
            pixels = raster.read(1, window=window, masked=True, out_dtype=float).filled(np.nan)
            values[points] = _bilinear(pixels, cell - low, place[points] - cell)
        values = values * raster.scales[0] + raster.offsets[0]
        if crs is not None and len(crs.axis_info) > 2:
            values *= crs.axis_info[2].unit_conversion_factor / frame.units[2]
        elif crs is not None and frame.crs is not None and crs.is_projected:
            own = crs.axis_info[0].unit_conversion_factor
            if abs(own / frame.crs.axis_info[0].unit_conversion_factor - 1) > 1e-3:
                values *= own / frame.units[2]
    return values


def _bilinear(pixels: Array, cell: NDArray[np.int64], share: Array) -> Array:
    total, weights = np.zeros((2, len(cell)))
    gaps = np.isnan(pixels).any()
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        value = pixels[tuple(np.minimum(cell + step, np.array(pixels.shape) - 1).T)]
        # Past the last pixel's centre the slope carries on, unless gaps make that unsafe.
        near = share.clip(1e-6, 1 - 1e-6) if gaps else share
        weight = np.where(step, near, 1 - near).prod(axis=1) * np.isfinite(value)
        total, weights = total + weight * np.nan_to_num(value), weights + weight
    return total / np.where(weights == 0, np.nan, weights)
