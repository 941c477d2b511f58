"""Elevation rasters: which band and pixels count, and a surface model read as a cloud."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
from numpy.typing import NDArray

from ...compute.array_types import Array
from ...messages import log
from .las import CHUNK, EVERYTHING, Fields, reading
from .las_crs import write_crs

RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".img", ".sdat", ".nc", ".grd", ".bil")
_FILL_VALUES = (-999, -9999, 9999, -32767, -32768, 32767, 65535, -99999)
_LOWEST_LAND, _BEYOND_ANY = -9000.0, 1e7  # in any unit
_FILL_GAP = 6.0  # height rasters are cut off at 5 m or less, so their zeros are nearer than this
_PROBE = 128  # pixels


def is_raster(path: Path) -> bool:
    if path.suffix.lower() == ".asc":  # an ESRI grid, or a cloud as text
        with reading(path), path.open("rb") as stream:
            return stream.read(5).lower() == b"ncols"
    return path.suffix.lower() in RASTER_SUFFIXES


class ElevationBand:
    """The band of an open raster that holds elevations, with NaN for nodata, declared or not."""

    def __init__(self, raster: Any, names: tuple[str, ...], *, keep_zeros: bool = False) -> None:
        """`names` are those of the band to prefer. Zeros in a height raster are bare soil."""
        named = [raster.descriptions.index(name) for name in names if name in raster.descriptions]
        if not named and raster.count >= 3 and np.dtype(raster.dtypes[0]).kind != "f":
            raise ValueError("it is a picture, not elevations. Give the surface model (DSM).")
        self._band = named[0] if named else 0
        self._fills = list(_FILL_VALUES)
        probe = np.concatenate([self._stored(raster, window).ravel() for window in _probes(raster)])
        probe = probe[np.isfinite(probe)]
        scale, offset = raster.scales[self._band], raster.offsets[self._band]
        # Software fills the margins with 0, -1, -99 or 255 too, which elsewhere are real values.
        for fill in (-99, 255, -1, *(() if keep_zeros else (0,))):
            others = probe[probe != fill]
            if len(others) and np.abs(others - fill).min() * abs(scale) > _FILL_GAP:
                self._fills.append(fill)
        probe = probe[~np.isin(probe, self._fills)]
        self.typical = float(np.median(probe)) * scale + offset if len(probe) else 0.0

    def _stored(self, raster: Any, window: Any) -> Array:
        try:
            values = raster.read(self._band + 1, window=window, masked=True, out_dtype=float)
        except OSError as error:  # rasterio's own message only points to another
            raise ValueError(f"it is damaged or cut short ({error.__cause__ or error}).") from error
        values = values.filled(np.nan)
        impossible = (values < _LOWEST_LAND) | (values > _BEYOND_ANY)
        values[impossible | np.isin(values, self._fills)] = np.nan
        return np.asarray(values)

    def read(self, raster: Any, window: Any) -> Array:
        scale, offset = raster.scales[self._band], raster.offsets[self._band]
        return np.asarray(self._stored(raster, window) * scale + offset)


def _probes(raster: Any) -> Iterator[tuple[tuple[int, int], ...]]:
    """Up to 64 small windows, spread evenly, so that a vast raster is not read twice."""
    starts = [
        np.linspace(0, max(size - _PROBE, 0), min(-(-size // _PROBE), 8)).astype(int).tolist()
        for size in raster.shape
    ]
    for corner in product(*starts):
        yield tuple(
            (start, min(start + _PROBE, size))
            for start, size in zip(corner, raster.shape, strict=True)
        )


class RasterFile:
    """A point at the centre of each pixel. `count` includes the pixels that have no value."""

    def __init__(self, path: Path, *, keep_zeros: bool = False, keep_crs: bool = False) -> None:
        """A raster in degrees is moved to its UTM zone, unless `keep_crs` says its CRS is wrong."""
        import rasterio  # slow to import, and most jobs have no raster

        self.path, self._open = path, lambda: rasterio.open(path.absolute())
        self._splits = 1
        self._to_utm: pyproj.Transformer | None = None
        with reading(path), self._open() as raster:
            if raster.transform.is_identity:
                raise ValueError("it is not georeferenced, so the size of its pixels is unknown.")
            self._band = ElevationBand(raster, ("surface", "height"), keep_zeros=keep_zeros)
            self._transform, self._shape = raster.transform, raster.shape
            self._block = raster.block_shapes[0]
            crs = pyproj.CRS(raster.crs.to_wkt()) if raster.crs else None
            if crs and crs.is_geographic and not keep_crs:
                longitude, latitude = raster.xy(raster.height // 2, raster.width // 2)
                zone = int((longitude + 180) // 6) % 60 + 1
                utm = pyproj.CRS((32600 if latitude >= 0 else 32700) + zone)
                self._to_utm = pyproj.Transformer.from_crs(crs.to_2d(), utm, always_xy=True)
                log.info("%s is in degrees, and is measured in %s.", path.name, utm.name)
                crs = utm
            self.header = self._describe(crs)
        steps = np.diff(self._place(np.array([1, 0, 0]), np.array([0, 0, 1])), axis=0)
        self._sides = np.hypot(*steps.T)
        self._is_aligned = not (steps[0, 1] or steps[1, 0]) and np.isclose(*self._sides)
        self.pixel = float(self._sides.max())  # in the file's unit

    @property
    def count(self) -> int:
        return int(self.header.point_count) * self._splits**2

    def fill_pixels_of(self, size: float) -> None:
        """Split each pixel into enough points that a grid of `size` has one in every cell."""
        widest = self.pixel if self._is_aligned else float(np.hypot(*self._sides))
        self._splits = int(np.ceil(widest / size - 1e-6))

    def _place(self, columns: NDArray[Any], rows: NDArray[Any]) -> Array:
        a, b, c, d, e, f = self._transform[:6]
        x, y = a * columns + b * rows + c, d * columns + e * rows + f
        return np.column_stack(self._to_utm.transform(x, y) if self._to_utm else (x, y))

    def _describe(self, crs: pyproj.CRS | None) -> laspy.LasHeader:
        rows, columns = self._shape
        corners = self._place(np.array([0, columns, 0, columns]), np.array([0, 0, rows, rows]))
        low, high, middle = corners.min(axis=0), corners.max(axis=0), self._band.typical
        header = laspy.LasHeader(version="1.4", point_format=6)
        across = 10 ** np.ceil(np.log10(max((high - low).max() / 2e9, 1e-12)))
        header.scales, header.offsets = np.array([across, across, 1e-4]), np.r_[low, middle]
        # Just short of the far edges, which belong to no pixel.
        header.mins, header.maxs = np.r_[low, middle], np.r_[high - 1e-6 * (high - low), middle]
        header.point_count = rows * columns
        if crs:
            write_crs(header, crs)
        return header

    def _windows(self) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
        """Whole blocks of the file, about a chunk of points at a time."""
        (rows, columns), (tall, wide) = self._shape, self._block
        most = max(CHUNK // self._splits**2, 1)
        tall = min(tall, max(most // wide, 1))
        width = min(max(most // tall // wide, 1) * wide, columns)
        height = max(most // width // tall, 1) * tall
        for top, left in product(range(0, rows, height), range(0, columns, width)):
            yield (top, min(top + height, rows)), (left, min(left + width, columns))

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]:
        splits, header = self._splits, self.header
        with reading(self.path), self._open() as raster:
            for window in self._windows():
                values = self._band.read(raster, window).repeat(splits, 0).repeat(splits, 1)
                rows, columns = np.nonzero(np.isfinite(values))
                if not len(rows):
                    continue
                points = laspy.ScaleAwarePointRecord.zeros(len(rows), header=header)
                points.x, points.y = self._place(
                    window[1][0] + (columns + 0.5) / splits, window[0][0] + (rows + 0.5) / splits
                ).T
                points.z = values[rows, columns]
                points.array["bit_fields"] = 0x11  # the first of one return
                yield points
