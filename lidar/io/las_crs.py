"""The CRS in a LAS header. Its GeoTIFF keys are translated by GDAL, through a TIFF of one pixel."""

import io
from contextlib import suppress
from typing import Any

import laspy
import numpy as np
import pyproj
from laspy.vlrs.known import WktCoordinateSystemVlr, vlr_factory
from pyproj.exceptions import CRSError, ProjError

_OWNER = "LASF_Projection"
_DIRECTORY, _DOUBLES, _TEXT = 34735, 34736, 34737  # both LAS's records and TIFF's tags
_MODEL, _PROJECTION, _XY_UNIT, _VERTICAL_CRS, _Z_UNIT = 1024, 3072, 3076, 4096, 4099
_PROJECTED, _USER_DEFINED = 1, 32767
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 1033: 0.01, 1025: 0.001}  # by EPSG code


def _keys(header: laspy.LasHeader) -> dict[int, int]:
    return {
        key.id: key.value_offset
        for record in header.vlrs.get("GeoKeyDirectoryVlr")
        for key in record.geo_keys
    }


def _has_wkt(header: laspy.LasHeader) -> bool:
    records = [*header.vlrs, *(header.evlrs or ())]
    return any(isinstance(each, WktCoordinateSystemVlr) and each.string for each in records)


def crs_records(header: laspy.LasHeader) -> bytes:
    records = (each for each in (*header.vlrs, *(header.evlrs or ())) if each.user_id == _OWNER)
    return b"".join(each.record_data_bytes() for each in records)


def read_crs(header: laspy.LasHeader) -> pyproj.CRS | None:
    crs, keys = header.parse_crs(), _keys(header)
    is_projected = keys.get(_MODEL) == _PROJECTED or keys.get(_PROJECTION) == _USER_DEFINED
    # laspy knows only EPSG codes, and without one gives the degrees that a projection starts from.
    if not is_projected or _has_wkt(header) or (crs and crs.is_projected):
        return crs
    if crs and (np.abs([header.mins[:2], header.maxs[:2]]) <= [360, 90]).all():
        return crs
    crs = _translate_keys(header)
    return crs if crs and crs.is_projected else None


def stated_units(header: laspy.LasHeader) -> tuple[float | None, float | None]:
    """Metres in a unit across and up, where the keys say so."""
    keys = {} if _has_wkt(header) and header.global_encoding.wkt else _keys(header)
    across, up = (_METRES.get(keys.get(key, 0)) for key in (_XY_UNIT, _Z_UNIT))
    if up is None and _VERTICAL_CRS in keys:
        with suppress(CRSError):  # older files give a datum's code, which has no unit
            vertical = pyproj.CRS.from_epsg(keys[_VERTICAL_CRS])
            up = vertical.axis_info[0].unit_conversion_factor if vertical.is_vertical else None
    return across, up


def write_crs(header: laspy.LasHeader, crs: pyproj.CRS) -> None:
    """In place of any that it has: as WKT 1 from point format 6 on, and before that as keys."""
    for records in (header.vlrs, header.evlrs or []):
        # liblas keeps a second copy, which PDAL would prefer.
        records[:] = [each for each in records if each.user_id not in (_OWNER, "liblas")]
    header.global_encoding.wkt = header.point_format.id >= 6
    if not header.global_encoding.wkt:
        header.vlrs.extend(_key_records(crs))
        return
    try:
        text = crs.to_wkt("WKT1_GDAL")
    except (CRSError, ProjError):  # a few recent CRSs have no such form
        text = crs.to_wkt()
    header.vlrs.append(WktCoordinateSystemVlr(text))


def _translate_keys(header: laspy.LasHeader) -> pyproj.CRS | None:
    import rasterio
    from PIL import Image, TiffImagePlugin, TiffTags

    tags, tiff = TiffImagePlugin.ImageFileDirectory_v2(), io.BytesIO()
    tags.tagtype.update({_DIRECTORY: TiffTags.SHORT, _DOUBLES: TiffTags.DOUBLE})
    for record in header.vlrs.get_by_id(_OWNER, (_DIRECTORY, _DOUBLES, _TEXT)):
        tag, content = record.record_id, record.record_data_bytes()
        if content and tag == _TEXT:
            tags[tag] = content.replace(b"\0", b"|").decode("ascii", "replace")
        elif content:
            tags[tag] = tuple(np.frombuffer(content, "<f8" if tag == _DOUBLES else "<u2").tolist())
    tags[33550], tags[33922] = (2.0, 2.0, 0.0), (0.0,) * 6  # a size and a place, or GDAL warns
    Image.new("L", (1, 1)).save(tiff, "TIFF", tiffinfo=tags)
    with rasterio.MemoryFile(tiff.getvalue()) as memory, memory.open() as raster:
        return pyproj.CRS(raster.crs.to_wkt()) if raster.crs else None


def _key_records(crs: pyproj.CRS) -> list[Any]:
    import rasterio
    from PIL import Image

    place = rasterio.Affine.scale(2)
    with rasterio.MemoryFile() as memory:
        memory.open("GTiff", 1, 1, 1, crs.to_wkt(), place, "uint8", geotiff_version="1.0").close()
        tags = Image.open(io.BytesIO(memory.read())).getexif()
    contents = {
        _DIRECTORY: np.array(tags.get(_DIRECTORY, ()), "<u2").tobytes(),
        _DOUBLES: np.array(tags.get(_DOUBLES, ()), "<f8").tobytes(),
        _TEXT: tags.get(_TEXT, "").encode("ascii", "replace"),
    }
    return [vlr_factory(laspy.VLR(_OWNER, tag, "", each)) for tag, each in contents.items() if each]
