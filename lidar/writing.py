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
from laspy.point.dims import DimensionInfo
from laspy.vlrs.vlrlist import VLRList
from numpy.typing import NDArray

from .. import PhytomassError
from ..models.parallel import interruptible
from .cloud import Cloud
from .common import log
from .frame import file_crs
from .las import laz_backend
from .las_crs import write_crs
from .literal_paths import plain_input, plain_output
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
    others = _extra_dimensions(headers)
    own = header.point_format.extra_dimensions
    if widened := [d.name for d in own if _storage(d) != _storage(others[d.name])]:
        header.remove_extra_dims(widened)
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
        stated = file_crs(richest)
        if stated is None or not stated.equals(crs):
            write_crs(header, crs)
    header.vlrs.append(provenance_record(provenance))
    return header


def provenance_record(provenance: dict[str, str]) -> laspy.VLR:
    content = json.dumps(provenance).encode()[:65000]
    return laspy.VLR(_OWN_RECORDS, 1, "How this file was made", content)


def _storage(dimension: Any) -> tuple[Any, ...]:
    scaling = (dimension.scales, dimension.offsets)
    return dimension.dtype, *(None if each is None else tuple(each) for each in scaling)


def _extra_dimensions(headers: list[laspy.LasHeader]) -> dict[str, Any]:
    """Each by its name. One that the files store differently gets a type that holds them all."""
    found: dict[str, Any] = {}
    for dimension in (each for header in headers for each in header.point_format.extra_dimensions):
        known = found.setdefault(dimension.name, dimension)
        if _storage(known) == _storage(dimension):
            continue
        if known.num_elements != dimension.num_elements:
            raise PhytomassError(
                f"The files give {known.name} different numbers of values, so cannot be joined."
            )
        is_scaled = known.is_scaled or dimension.is_scaled
        kind = np.dtype(
            float if is_scaled else np.result_type(known.dtype.base, dimension.dtype.base)
        )
        wider = laspy.ExtraBytesParams(
            known.name, np.dtype((kind, known.dtype.shape)), known.description
        )
        found[known.name] = DimensionInfo.from_extra_bytes_param(wider)
    return found


def claim_no_extremes(header: laspy.LasHeader) -> None:
    """laspy does not keep the least and greatest values of extra dimensions right."""
    for record in header.vlrs.get("ExtraBytesVlr"):
        for entry in record.extra_bytes_structs:
            if entry.data_type:
                entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)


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
    stored = {d.name: _storage(d) for d in header.point_format.extra_dimensions}
    widened = [
        d.name
        for d in records.point_format.extra_dimensions
        if d.is_scaled and stored.get(d.name + _KEPT, stored.get(d.name)) != _storage(d)
    ]
    if source.dtype == layout and not rescale and not widened:
        return np.asarray(source)
    array = np.zeros(len(source), layout)
    if layout.descr[: len(source.dtype)] == source.dtype.descr and not widened:
        bytes_in, bytes_out = (
            a.view(np.uint8).reshape(len(source), a.itemsize) for a in (source, array)
        )
        bytes_out[:, : source.itemsize] = bytes_in
    else:
        for name in source.dtype.names:
            renamed = name + _KEPT in layout.names and name + _KEPT not in source.dtype.names
            values = np.asarray(records[name]) if name in widened else source[name]
            array[name + _KEPT if renamed else name] = values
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
    claim_no_extremes(header)
    by_laszip = needs_laszip(header) and plain.suffix.lower() == ".laz"
    backend = laspy.LazBackend.Laszip if by_laszip else laz_backend()
    try:
        with laspy.open(
            plain,
            "w",
            header=header,
            do_compress=plain.suffix.lower() == ".laz",
            laz_backend=backend,
            encoding_errors="replace",
        ) as writer:
            yield CloudWriter(writer)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except (lazrs.LazrsError, laszip.LaszipError) as error:  # they hide the system's own error
        raise PhytomassError(f"Cannot write {path.name}: {error}. Is the disk full?") from error
    if pdal:
        _write_copc(pdal, plain, path, header)
        plain.unlink()


def _write_copc(pdal: Any, plain: Path, path: Path, header: laspy.LasHeader) -> None:
    with plain_input(plain) as source, plain_output(path) as target:
        # Before LAS 1.4, PDAL reads the extra dimensions only if it is told to.
        reader = pdal.Reader.las(str(source), use_eb_vlr=header.version.minor < 4)
        writer = pdal.Writer.copc(str(target), forward="all", extra_dims="all")
        try:
            interruptible((reader | writer).execute)
        except RuntimeError as error:
            raise PhytomassError(f"Cannot write {path.name} as COPC: {error}") from error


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
