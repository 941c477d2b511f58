"""Write clouds as LAS, LAZ, COPC, PLY or text, or keep them in memory."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import laspy
import laszip
import lazrs
import numpy as np
from numpy.typing import NDArray

from ...compute.threads import core_count, interruptible
from ...messages import PhytomassError
from .las import laz_backend
from .literal_paths import plain_input, plain_output
from .other_formats import TEXT_SUFFIXES, require_pdal

Write = Callable[[NDArray[Any]], None]  # takes records in the layout of the header


def _claim_no_extremes(header: laspy.LasHeader) -> None:
    """laspy does not keep the least and greatest values of extra dimensions right."""
    for record in header.vlrs.get("ExtraBytesVlr"):
        for entry in record.extra_bytes_structs:
            if entry.data_type:
                entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)


def _needs_laszip(header: laspy.LasHeader) -> bool:
    """lazrs 0.8 garbles wave packets where the scanner channel changes; LASzip itself does not."""
    return header.point_format.id in (9, 10)


@contextmanager
def cloud_writer(path: Path, header: laspy.LasHeader) -> Iterator[Write]:
    """Text and PLY hold only the coordinates."""
    name = path.name.lower()
    if name.endswith(TEXT_SUFFIXES):
        with path.open("w") as text:
            yield partial(_write_text, text, header)
    elif name.endswith((".copc.laz", ".ply")):
        pdal, plain = require_pdal(f"Writing {path.name}"), path.with_name("unconverted.laz")
        with _las_writer(plain, header) as write:
            yield write
        _convert(pdal, plain, path, header)
        plain.unlink()
    else:
        with _las_writer(path, header) as write:
            yield write


def _write_text(text: TextIO, header: laspy.LasHeader, records: NDArray[Any]) -> None:
    xyz = np.c_[records["X"], records["Y"], records["Z"]] * header.scales + header.offsets
    np.savetxt(text, xyz, f"%.{max(int(np.ceil(-np.log10(header.scales.min()))), 3)}f")


@contextmanager
def _las_writer(path: Path, header: laspy.LasHeader) -> Iterator[Write]:
    _claim_no_extremes(header)
    by_laszip = _needs_laszip(header) and path.suffix.lower() == ".laz"
    backend = laspy.LazBackend.Laszip if by_laszip else laz_backend()
    try:
        with laspy.open(
            path,
            "w",
            header=header,
            do_compress=path.suffix.lower() == ".laz",
            laz_backend=backend,
            encoding_errors="replace",
        ) as writer:
            yield lambda array: writer.write_points(
                laspy.PackedPointRecord(array, header.point_format)
            )
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except (lazrs.LazrsError, laszip.LaszipError) as error:  # they hide the system's own error
        raise PhytomassError(f"Cannot write {path.name}: {error}. Is the disk full?") from error


def _as_las_data(header: laspy.LasHeader, records: NDArray[Any]) -> laspy.LasData:
    header = copy.deepcopy(header)
    cloud = laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))
    cloud.update_header()
    _claim_no_extremes(header)
    return cloud


class CloudOutput:
    """Where a job's clouds go: to a file or a folder, or with no `path` into `kept`."""

    def __init__(
        self, path: Path | None, *, several: bool = False, is_folder: bool = False
    ) -> None:
        """With `several` clouds, a file's path stands for a folder of its name, less the ending."""
        self._path, self._several, self._is_folder = path, several, is_folder
        self.kept: dict[str, laspy.LasData] = {}

    @contextmanager
    def writer(self, name: str, header: laspy.LasHeader) -> Iterator[Write]:
        if self._path:
            with cloud_writer(self._file_for(self._path, name), header) as write:
                yield write
        else:
            parts: list[NDArray[Any]] = []
            yield parts.append
            self.kept[name] = _as_las_data(header, np.concatenate(parts))

    def _file_for(self, path: Path, name: str) -> Path:
        ending = ".copc.laz" if path.name.lower().endswith(".copc.laz") else path.suffix
        if ending and not self._is_folder:
            if not self._several:
                return path
            folder = path.with_name(path.name[: -len(ending)])
        else:
            folder, ending = path, ".laz"
        folder.mkdir(exist_ok=True)
        return folder / (name + ending)


def _convert(pdal: Any, plain: Path, path: Path, header: laspy.LasHeader) -> None:
    with plain_input(plain) as source, plain_output(path) as target:
        # Before LAS 1.4, PDAL reads the extra dimensions only if it is told to.
        reader = pdal.Reader.las(str(source), use_eb_vlr=header.version.minor < 4)
        if path.suffix.lower() == ".ply":
            writer = pdal.Writer.ply(
                str(target), storage_mode="little endian", dims="X,Y,Z", sized_types=False
            )
        else:
            # Left to itself, PDAL builds the octree on one thread.
            writer = pdal.Writer.copc(
                str(target), forward="all", extra_dims="all", threads=core_count()
            )
        try:
            interruptible((reader | writer).execute)
        except RuntimeError as error:
            raise PhytomassError(f"Cannot write {path.name}: {error}") from error


def file_names(ids: Sequence[str]) -> list[str]:
    """A distinct name for each id that is safe on any system and stays inside its folder."""
    names: dict[str, str] = {}
    for row, text in enumerate(ids, 1):
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[.\s-]|[.\s]$', "_", text[:60]) or f"row{row}"
        if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.copc", name, re.IGNORECASE):
            name = name.replace(".", "_") + "_"
        while name.casefold() in names:
            name += f"_row{row}"
        names[name.casefold()] = name
    return list(names.values())
