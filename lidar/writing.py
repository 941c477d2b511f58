"""Write LAS, LAZ and COPC that keep every dimension and record of their source."""

import copy
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import laszip
import lazrs
import numpy as np
from laspy.vlrs.vlrlist import VLRList
from numpy.typing import NDArray

from .. import PhytomassError
from .cloud import Cloud
from .common import log
from .frame import file_crs
from .other_formats import require_pdal

_OWN_RECORDS, _KEPT = "Phytomass", "_in"
_STALE_RECORDS = ("copc", "entwine", "laszip encoded", "LAStools index", _OWN_RECORDS)


def output_header(
    cloud: Cloud, provenance: dict[str, str], added: Sequence[laspy.ExtraBytesParams] = ()
) -> laspy.LasHeader:
    """The header of the cloud's richest file, widened to hold the other files and `added`."""
    headers = [file.header for file in cloud.files]
    richest = max(cloud.files, key=lambda file: file.header.point_format.num_standard_bytes)
    if richest.header.global_encoding.waveform_data_packets_internal:
        log.warning(
            "The points of %s still refer to the waveform samples in that file.", richest.path.name
        )
    header = copy.copy(richest.header)
    # laspy can neither copy nor write COPC's records, and they would be wrong for a plain file.
    header._vlrs = VLRList(r for r in header.vlrs if r.user_id not in _STALE_RECORDS)
    header.evlrs = VLRList(r for r in header.evlrs or () if r.user_id not in _STALE_RECORDS)
    header = copy.deepcopy(header)
    if header.version.minor == 0:  # laspy does not write 1.0, and 1.1 has the same layout
        header.version = laspy.header.Version(1, 1)
    standard = set(header.point_format.standard_dimension_names)
    for file in cloud.files:
        if lost := set(file.header.point_format.standard_dimension_names) - standard:
            raise PhytomassError(
                f"{file.path.name} and {richest.path.name} have point formats that cannot be "
                "joined "
                f"without losing {', '.join(sorted(lost))}. Convert them to one format."
            )
    others = {d.name: d for other in headers for d in other.point_format.extra_dimensions}
    # All of ours together are an earlier result, and are replaced. One alone is the user's own.
    if not all(d.name in others and others[d.name].dtype == d.type for d in added):
        for name in others.keys() & {d.name for d in added}:
            log.warning("The dimension %s of %s is kept as %s.", name, cloud.name, name + _KEPT)
            _rename(header, name, name + _KEPT)
            others[name] = others[name]._replace(name=name + _KEPT)
    extra = [
        laspy.ExtraBytesParams(d.name, d.dtype, d.description, d.offsets, d.scales, d.no_data)
        for d in others.values()
    ]
    new = [d for d in (*extra, *added) if d.name not in header.point_format.dimension_names]
    if new:
        _add_dimensions(header, list({d.name: d for d in new}.values()))
    header.scales = np.min([other.scales for other in headers], axis=0)
    corners = np.array([[other.mins, other.maxs] for other in headers])
    if len(headers) > 1 and (np.abs(corners - header.offsets) / header.scales >= 2**31).any():
        header.offsets = np.round(corners.mean(axis=(0, 1)))
    crs = cloud.frame.crs
    if crs is not None and cloud.frame.crs_unit == cloud.frame.units[0] and not cloud.frame.assumed:
        own = file_crs(richest)
        if (own is None or not own.equals(crs)) and (header.point_format.id >= 6 or crs.to_epsg()):
            header.add_crs(crs)
    header.vlrs.append(
        laspy.VLR(
            _OWN_RECORDS, 1, "How this file was made", json.dumps(provenance).encode()[:65000]
        )
    )
    return header


def _rename(header: laspy.LasHeader, old: str, new: str) -> None:
    dimensions = header.point_format.dimensions
    dimensions[:] = [d._replace(name=new) if d.name == old else d for d in dimensions]
    for record in header.vlrs.get("ExtraBytesVlr"):
        for entry in record.extra_bytes_structs:
            if entry.name == old.encode():
                entry.name = new.encode()


def _add_dimensions(header: laspy.LasHeader, new: list[laspy.ExtraBytesParams]) -> None:
    """laspy writes the record of extra bytes afresh, so put back the entries that it had."""
    before = [
        entry for record in header.vlrs.get("ExtraBytesVlr") for entry in record.extra_bytes_structs
    ]
    header.add_extra_dims(new)
    header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[: len(before)] = before


def conform(records: laspy.ScaleAwarePointRecord, header: laspy.LasHeader) -> NDArray[Any]:
    """The records in the layout and scaling of `header`; dimensions that they lack are zero."""
    source, layout = records.array, header.point_format.dtype()
    rescale = (records.scales != header.scales).any() or (records.offsets != header.offsets).any()
    if source.dtype == layout and not rescale:
        return np.asarray(source)
    array = np.zeros(len(source), layout)
    if layout.descr[: len(source.dtype)] == source.dtype.descr:
        bytes_in, bytes_out = (
            a.view(np.uint8).reshape(len(source), a.itemsize) for a in (source, array)
        )
        bytes_out[:, : source.itemsize] = bytes_in
    else:
        for name in source.dtype.names:
            renamed = name + _KEPT in layout.names and name + _KEPT not in source.dtype.names
            array[name + _KEPT if renamed else name] = source[name]
    if rescale:
        for axis, scale, offset in zip("xyz", header.scales, header.offsets, strict=True):
            array[axis.upper()] = np.round((np.asarray(records[axis]) - offset) / scale)
    return array


def needs_laszip(header: laspy.LasHeader) -> bool:
    """lazrs 0.8 garbles wave packets where the scanner channel changes; LASzip itself does not."""
    return header.point_format.id in (9, 10)


class CloudWriter:
    def __init__(self, writer: laspy.LasWriter) -> None:
        self._writer = writer

    def write(self, array: NDArray[Any]) -> None:
        self._writer.write_points(laspy.PackedPointRecord(array, self._writer.header.point_format))


@contextmanager
def cloud_writer(path: Path, header: laspy.LasHeader) -> Iterator[CloudWriter]:
    is_copc = path.name.lower().endswith(".copc.laz")
    pdal = require_pdal("Writing COPC") if is_copc else None
    plain = path.with_name("unindexed.laz") if is_copc else path
    by_laszip = needs_laszip(header) and plain.suffix.lower() == ".laz"
    backend = laspy.LazBackend.Laszip if by_laszip else None
    try:
        with laspy.open(
            plain, "w", header=header, laz_backend=backend, encoding_errors="replace"
        ) as writer:
            yield CloudWriter(writer)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except (lazrs.LazrsError, laszip.LaszipError) as error:  # they hide the system's own error
        raise PhytomassError(f"Cannot write {path.name}: {error}. Is the disk full?") from error
    if pdal:
        reader = pdal.Reader.las(str(plain))
        try:
            (reader | pdal.Writer.copc(str(path), forward="all", extra_dims="all")).execute()
        except RuntimeError as error:
            raise PhytomassError(f"Cannot write {path.name} as COPC: {error}") from error
        plain.unlink()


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


def file_for(path: Path, name: str, several: bool) -> Path:
    """`path` itself for a lone cloud; else the file `name` in the folder that `path` stands for."""
    if not several and path.suffix:
        return path
    ending = ".copc.laz" if path.name.lower().endswith(".copc.laz") else path.suffix
    folder = path.with_name(path.name[: len(path.name) - len(ending)])
    folder.mkdir(exist_ok=True)
    return folder / (name + (ending or ".laz"))
