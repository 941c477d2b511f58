"""A cloud's CRS and units, and the local frame in metres that all work is done in."""

from dataclasses import dataclass

import laspy
import numpy as np
import pyproj
from pyproj.exceptions import CRSError

from .. import PhytomassError
from .common import Array, log
from .las import CloudFile

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}
_EPSG_UNITS = {9001: 1.0, 9002: METRES["ft"], 9003: METRES["us-ft"], 1033: 0.01, 1025: 0.001}
_XY_UNIT_KEY, _Z_UNIT_KEY = 3076, 4099


@dataclass(frozen=True)
class Frame:
    """Local metres are (file coordinates - origin) × units."""

    crs: pyproj.CRS | None
    origin: Array  # (3,) in the file's units
    units: Array  # (3,) metres in each of the file's units
    crs_unit: float  # metres in a unit of the CRS; differs from the file's if UNITS says so
    assumed: bool  # nothing said that the file is in metres

    def from_map(self, xy: Array, crs: pyproj.CRS | None) -> Array:
        """Local metres of map coordinates. With no CRS, they are taken to be the file's own."""
        if crs is None:
            return (xy - self.origin[:2]) * self.units[:2]
        xy = _transform(xy, crs, self.crs)
        return xy * self.crs_unit - self.origin[:2] * self.units[:2]

    def to_map(self, xy: Array, crs: pyproj.CRS | None) -> Array:
        in_file = xy / self.units[:2] + self.origin[:2]
        if crs is None:
            return in_file
        return _transform(in_file * (self.units[0] / self.crs_unit), self.crs, crs)


def _transform(xy: Array, source: pyproj.CRS | None, target: pyproj.CRS | None) -> Array:
    if source is None or target is None or source.to_2d().equals(target.to_2d()):
        return xy
    try:
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.ProjError:
        raise PhytomassError(
            f"Nothing converts {crs_name(source)} to {crs_name(target)}. Set CRS."
        ) from None
    return np.column_stack(transformer.transform(xy[:, 0], xy[:, 1]))


def crs_name(crs: pyproj.CRS | None) -> str:
    if crs is None:
        return "no CRS"
    code = crs.to_authority()
    return ":".join(code) if code else crs.name


def parse_crs(text: str | None) -> pyproj.CRS | None:
    try:
        return pyproj.CRS(text) if text else None
    except CRSError:
        raise PhytomassError(f"{text!r} is not a CRS. Give one such as EPSG:32755.") from None


def file_crs(file: CloudFile) -> pyproj.CRS | None:
    try:
        crs = file.header.parse_crs()
    except CRSError:
        log.warning("%s has a CRS that cannot be parsed; it is taken to have none.", file.path.name)
        return None
    # Some software writes a geocentric CRS to mean "local". Truly geocentric points are on the
    # Earth.
    if crs and crs.is_geocentric and 6.3e6 < np.linalg.norm(file.header.mins) < 6.4e6:
        raise PhytomassError(
            f"{file.path.name} is geocentric, so Z is not up. Reproject it, or set CRS."
        )
    return None if crs is None or crs.is_geocentric else crs


def _unit_keys(header: laspy.LasHeader) -> dict[int, float]:
    if (
        any(record.string for record in header.vlrs.get("WktCoordinateSystemVlr"))
        and header.global_encoding.wkt
    ):
        return {}
    return {
        key.id: _EPSG_UNITS[key.value_offset]
        for record in header.vlrs.get("GeoKeyDirectoryVlr")
        for key in record.geo_keys
        if key.id in (_XY_UNIT_KEY, _Z_UNIT_KEY) and key.value_offset in _EPSG_UNITS
    }


def unit_name(metres: float) -> str:
    return next(
        (name for name, size in METRES.items() if abs(size / metres - 1) < 1e-7), f"{metres:g} m"
    )


def find_frame(
    files: list[CloudFile], crs: pyproj.CRS | None, units: str | None, plots_crs: pyproj.CRS | None
) -> Frame:
    """A cloud with no CRS is taken to share that of the plots, unless they are in degrees."""
    stated = crs is not None
    if crs is None:
        found = [(file, own) for file in files if (own := file_crs(file))]
        for file, own in found[1:]:
            if not own.equals(found[0][1], ignore_axis_order=True):
                raise PhytomassError(
                    f"{found[0][0].path.name} is in {crs_name(found[0][1])} and {file.path.name} "
                    "in "
                    f"{crs_name(own)}. Reproject them to one CRS, or set CRS if they share one."
                )
        crs = found[0][1] if found else None
    name = files[0].path.name
    if crs is not None and crs.is_geographic:
        raise PhytomassError(
            f"{name} is in degrees ({crs_name(crs)}). Reproject it to a projected CRS, such as UTM."
        )
    keys = {key: unit for file in files for key, unit in _unit_keys(file.header).items()}
    assumed = crs is None and not units and _XY_UNIT_KEY not in keys
    if crs is None and plots_crs is not None and not plots_crs.is_geographic:
        crs = plots_crs
    axes = [axis.unit_conversion_factor for axis in crs.axis_info] if crs else []
    across = axes[0] if axes else keys.get(_XY_UNIT_KEY, 1.0)
    if not (units or stated) and abs(keys.get(_XY_UNIT_KEY, across) / across - 1) > 1e-4:
        raise PhytomassError(
            f"{name} contradicts itself: {crs_name(crs)} is in {unit_name(across)}, but its unit "
            f"key says {unit_name(keys[_XY_UNIT_KEY])}. Set UNITS to the true one."
        )
    up = axes[2] if len(axes) > 2 else keys.get(_Z_UNIT_KEY, across)
    sizes = np.full(3, METRES[units]) if units else np.array([across, across, up])
    crs_unit = axes[0] if axes else sizes[0]
    origin = np.min([file.header.mins for file in files], axis=0)
    stretch = _mercator_stretch(crs, origin[:2] * sizes[0] / crs_unit)
    return Frame(crs, origin, sizes / [stretch, stretch, 1], crs_unit / stretch, assumed)


def _mercator_stretch(crs: pyproj.CRS | None, xy: Array) -> float:
    """Web Mercator's metres are half a true metre at 60°. Other projections are near enough."""
    method = crs and (crs.to_2d().coordinate_operation or None)
    if crs is None or not method or not method.method_name.startswith(("Mercator", "Popular")):
        return 1.0
    projection = pyproj.Proj(crs.to_2d())
    return float(projection.get_factors(*projection(xy[0], xy[1], inverse=True)).parallel_scale)


def frame_around(xy: Array, crs: pyproj.CRS | None) -> Frame:
    """True metres near map coordinates, where there is no cloud to give a frame."""
    if crs is not None and crs.is_geographic:
        local = pyproj.CRS(proj="aeqd", lon_0=xy[0, 0], lat_0=xy[0, 1], ellps="WGS84")
        return Frame(local, np.zeros(3), np.ones(3), 1.0, False)
    unit = (crs.axis_info[0].unit_conversion_factor if crs else 1.0) / _mercator_stretch(crs, xy[0])
    return Frame(crs, np.r_[xy[0], 0], np.full(3, unit), unit, False)
