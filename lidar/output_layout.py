"""The header and records of an output cloud, which keep every dimension and record of its source."""

import copy
import json
from collections.abc import Sequence
from typing import Any

import laspy
import numpy as np
import pyproj
from laspy.point.dims import DimensionInfo
from laspy.vlrs.vlrlist import VLRList
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..messages import PhytomassError, log
from .cloud import Cloud
from .frame import file_crs
from .io.las_crs import write_crs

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
                f"joined without losing {', '.join(sorted(lost))}. Convert them to one format."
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


def new_cloud(
    xyz: Array, crs: pyproj.CRS, provenance: dict[str, str], **extra: NDArray[Any]
) -> laspy.LasData:
    """A simulated cloud of single returns, to the millimetre, with `extra` dimensions."""
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.full(3, 0.001), np.floor(xyz.min(axis=0))
    header.system_identifier = "Simulated by Phytomass"
    write_crs(header, crs)
    header.vlrs.append(provenance_record(provenance))
    header.add_extra_dims([laspy.ExtraBytesParams(name, v.dtype) for name, v in extra.items()])
    cloud = laspy.LasData(header)
    cloud.xyz = xyz
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    for name, values in extra.items():
        cloud[name] = values
    return cloud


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
