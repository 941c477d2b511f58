"""Every format but LAS, parsed once into scratch space and then served as LAS records."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
from numpy.typing import NDArray

from ...compute.scratch import Scratch
from ...messages import PhytomassError, log
from .las import CHUNK, EVERYTHING, Fields, reading
from .las_crs import write_crs
from .literal_paths import plain_input
from .pts import read_pts
from .text_cloud import Columns, bare_names, parse_text, text_lines

TEXT_SUFFIXES = (".txt", ".xyz", ".csv", ".asc", ".tsv")
PDAL_READERS = {".e57": "e57", ".ply": "ply", ".pcd": "pcd", ".ptx": "ptx", ".json": "ept"}
_LAS_NAMES = {name.replace("_", ""): name for name in laspy.PointFormat(7).dimension_names}


class ConvertedFile:
    def __init__(self, path: Path, array: NDArray[Any] | None = None) -> None:
        """An `array` takes the place of the file, and stays in memory."""
        self.path, self._array = path, array
        self._crs = ""
        self._scratch = Scratch()
        # Each batch's rows, or their place in the scratch file; then their layout and count.
        self._batches: list[tuple[Any, np.dtype, int]] = []
        self._low: dict[str, float] = {}
        self._high: dict[str, float] = {}
        self._fractional: set[str] = set()
        count = dropped = 0
        with reading(path):
            for columns in self._read():
                columns = _without_prefixes(columns)
                finite = np.isfinite(columns["x"] + columns["y"] + columns["z"])
                count, dropped = count + int(finite.sum()), dropped + int((~finite).sum())
                if finite.any():
                    self._keep({name: values[finite] for name, values in columns.items()})
            self.header, self._dimensions = self._describe(count)
        self.count = count
        if dropped and array is not None:
            raise PhytomassError(
                f"{path.name} has {dropped:,} points whose x, y or z is not finite. Remove them "
                "first, so that the results line up with its rows."
            )
        if dropped:
            log.warning("%s: %d points without coordinates are left out.", path.name, dropped)

    def _read(self) -> Iterator[Columns]:
        suffix = self.path.suffix.lower()
        if self._array is not None:
            yield from _batches_of(self._array)
        elif suffix in TEXT_SUFFIXES:
            yield from parse_text(text_lines(self.path), self.path.name)
        elif suffix == ".pts":
            yield from read_pts(self.path)
        elif suffix == ".npy":
            yield from _batches_of(np.load(self.path, mmap_mode="r", allow_pickle=False))
        else:
            with plain_input(self.path) as path:
                yield from self._read_with_pdal(path, PDAL_READERS[suffix])

    def _read_with_pdal(self, path: Path, kind: str) -> Iterator[Columns]:
        pdal = require_pdal(f"Reading {self.path.name}")
        source = pipeline = pdal.Reader(str(path), type=f"readers.{kind}").pipeline()
        if pipeline.streamable:
            source = pipeline.iterator(chunk_size=CHUNK)
            yield from map(_columns, source)
        else:
            pipeline.execute()
            yield from map(_columns, pipeline.arrays)
        self._crs = next(iter(source.metadata["metadata"].values())).get("spatialreference", "")

    def _keep(self, columns: Columns) -> None:
        for name, values in columns.items():
            self._low[name] = min(self._low.get(name, np.inf), float(np.fmin.reduce(values)))
            self._high[name] = max(self._high.get(name, -np.inf), float(np.fmax.reduce(values)))
            if values.dtype.kind == "f" and (values != np.round(values)).any():
                self._fractional.add(name)
        rows = np.rec.fromarrays([columns[name] for name in self._low])
        place = self._scratch.append(rows) if self._array is None else rows
        self._batches.append((place, rows.dtype, len(rows)))

    def _describe(self, count: int) -> tuple[laspy.LasHeader, dict[str, str]]:
        """A header that holds every column, and the dimension that each goes to."""
        coloured = any(name.lower() == "red" for name in self._low)
        header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
        low, high = (
            np.array([ends.get(axis, 0.0) for axis in "xyz"]) for ends in (self._low, self._high)
        )
        header.offsets = np.floor(low)
        header.scales = 10 ** np.ceil(np.log10(np.maximum((high - low + 1) / 2e9, 1e-5)))
        if self._crs:
            write_crs(header, pyproj.CRS(self._crs))
        dimensions = {}
        for name in [name for name in self._low if name not in ("x", "y", "z")]:
            standard = _LAS_NAMES.get(name.lower().replace("_", "").replace(" ", ""), "")
            if standard in header.point_format.dimension_names and self._fits(name, standard):
                dimensions[name] = standard
            else:
                short = name.encode()[:24].decode(errors="ignore")
                dimensions[name] = f"source_{short}" if standard else short
                small = self._fits(name, "user_data")
                header.add_extra_dim(
                    laspy.ExtraBytesParams(dimensions[name], "u1" if small else "f8")
                )
        header.mins, header.maxs, header.point_count = low, high, count
        return header, dimensions

    def _fits(self, name: str, standard: str) -> bool:
        limits = laspy.PointFormat(7).dimension_by_name(standard)
        whole = name not in self._fractional or standard == "gps_time"
        return whole and bool(limits.min <= self._low[name] and self._high[name] <= limits.max)

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]:
        for place, layout, count in self._batches:
            rows = place
            if self._array is None:
                self._scratch.read_into(rows := np.empty(count, layout), place)
            columns = {name: rows[f"f{column}"] for column, name in enumerate(self._low)}
            points = laspy.ScaleAwarePointRecord.zeros(len(columns["x"]), header=self.header)
            points.x, points.y, points.z = (columns[axis].astype(float) for axis in "xyz")
            points.return_number[:] = points.number_of_returns[:] = 1
            for name, dimension in self._dimensions.items():
                points[dimension] = columns[name].astype(np.asarray(points[dimension]).dtype)
            yield points


def _without_prefixes(columns: Columns) -> Columns:
    """CloudCompare calls a field `scalar_Classification`. The bare name is used if it is free."""
    bare = {name: re.sub(r"(?i)^scalar_(?=..)", "", name) for name in columns}
    taken = [name.lower() for name in bare.values()]
    return {
        bare[name] if taken.count(bare[name].lower()) == 1 else name: values
        for name, values in columns.items()
    }


def _batches_of(array: NDArray[Any]) -> Iterator[Columns]:
    if not array.dtype.names and (array.ndim != 2 or not 3 <= array.shape[1] <= 64):
        raise ValueError(f"it holds an array of shape {array.shape}, not rows of x, y, z.")
    for start in range(0, len(array), CHUNK):
        yield _columns(np.array(array[start : start + CHUNK]))


def _columns(array: np.ndarray) -> Columns:
    if not array.dtype.names:
        array = array if array.dtype.kind in "fiu" else array.astype(float)
        return dict(zip(bare_names(array.shape[1]), array.T, strict=True))
    columns = {(name.lower() if name in "XYZ" else name): array[name] for name in array.dtype.names}
    if not {"x", "y", "z"} <= columns.keys():
        raise ValueError(f"its fields are {', '.join(columns)}: x, y and z are needed.")
    return columns


def require_pdal(purpose: str):  # type: ignore[no-untyped-def]  # the module has no types
    try:
        import pdal
    except ImportError:
        raise PhytomassError(
            f"{purpose} needs PDAL. Install python-pdal from conda-forge, or use LAS or LAZ."
        ) from None
    return pdal
