"""A cloud's CRS and units, and the local frame in metres that all work is done in."""

from dataclasses import dataclass

import numpy as np
import pyproj
from pyproj.exceptions import CRSError
from pyproj.network import is_network_enabled, set_network_enabled

from ..compute.array_types import Array
from ..messages import PhytomassError, log
from .io.las import CloudFile
from .io.las_crs import crs_records, read_crs, stated_units

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}


@dataclass(frozen=True)
class Frame:
    """Local metres are (file coordinates - origin) × units."""

    crs: pyproj.CRS | None
    origin: Array  # (3,) in the file's units
    units: Array  # (3,) metres in each of the file's units
    crs_unit: float  # metres in a unit of the CRS; differs from the file's if UNITS says so
    assumed: bool  # nothing said that the file is in metres

    def from_map(self, xy: Array, crs: pyproj.CRS | None, *, report: bool = False) -> Array:
        """Local metres of map coordinates. With no CRS, they are taken to be the file's own.

        With `report`, the log gives the accuracy of any transformation.
        """
        if crs is None:
            return (xy - self.origin[:2]) * self.units[:2]
        xy = _transform(xy, crs, self.crs, report=report)
        return xy * self.crs_unit - self.origin[:2] * self.units[:2]

    def to_map(self, xy: Array, crs: pyproj.CRS | None) -> Array:
        in_file = xy / self.units[:2] + self.origin[:2]
        if crs is None:
            return in_file
        return _transform(in_file * (self.units[0] / self.crs_unit), self.crs, crs)


def _transform(
    xy: Array, source: pyproj.CRS | None, target: pyproj.CRS | None, *, report: bool = False
) -> Array:
    if source is None or target is None or source.to_2d().equals(target.to_2d()):
        return xy
    # conda turns PROJ's network on. Grids that are installed are still used.
    was_online = is_network_enabled()
    set_network_enabled(False)
    try:
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
        moved = np.column_stack(transformer.transform(xy[:, 0], xy[:, 1]))
        if report and np.isfinite(moved).any():
            _report(source, target, transformer)
    except pyproj.ProjError:
        raise PhytomassError(
            f"Nothing converts {crs_name(source)} to {crs_name(target)}. Set CRS."
        ) from None
    finally:
        set_network_enabled(was_online)
    return moved


def _report(source: pyproj.CRS, target: pyproj.CRS, transformer: pyproj.Transformer) -> None:
    # Where there are several operations, PROJ chooses among them by place.
    used = transformer if transformer.accuracy >= 0 else transformer.get_last_used_operation()
    accuracy = f"to within {used.accuracy:g} m" if used.accuracy > 0 else "exactly"
    (log.info if used.accuracy == 0 else log.warning)(
        "%s is converted to %s %s (%s).",
        crs_name(source),
        crs_name(target),
        accuracy if used.accuracy >= 0 else "with an unknown accuracy",
        used.description,
    )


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
        crs = read_crs(file.header)
    except CRSError:
        log.warning("%s has a CRS that cannot be parsed; it is taken to have none.", file.path.name)
        return None
    # Some software writes a geocentric CRS to mean "local". Real ones are an Earth's radius out.
    if crs and crs.is_geocentric and 6.3e6 < np.linalg.norm(file.header.mins) < 6.4e6:
        raise PhytomassError(
            f"{file.path.name} is geocentric, so Z is not up. Reproject it, or set CRS."
        )
    return None if crs is None or crs.is_geocentric else crs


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
        # Parsing takes longer than reading a small tile, and tiles mostly state it in the same bytes.
        distinct: dict[bytes, CloudFile] = {}
        for file in files:
            distinct.setdefault(crs_records(file.header), file)
        found = [(file, own) for file in distinct.values() if (own := file_crs(file))]
        for file, own in found[1:]:
            if not own.equals(found[0][1], ignore_axis_order=True):
                raise PhytomassError(
                    f"{found[0][0].path.name} is in {crs_name(found[0][1])} and {file.path.name} "
                    f"in {crs_name(own)}. Reproject them to one CRS, or set CRS if they share one."
                )
        crs = found[0][1] if found else None
    name = files[0].path.name
    if crs is not None and crs.is_geographic:
        raise PhytomassError(
            f"{name} is in degrees ({crs_name(crs)}). Reproject it to a projected CRS, such as UTM."
        )
    keys = zip(*(stated_units(file.header) for file in files), strict=True)
    key_across, key_up = (next(filter(None, each), None) for each in keys)
    assumed = crs is None and not units and not key_across
    if crs is None and not units and _look_like_degrees(files):
        raise PhytomassError(
            f"{name} states no CRS, and its x and y look like degrees. Reproject it to a projected "
            "CRS, such as UTM."
        )
    if crs is None and plots_crs is not None and not plots_crs.is_geographic:
        crs = plots_crs
    axes = [axis.unit_conversion_factor for axis in crs.axis_info] if crs else []
    across = axes[0] if axes else key_across or 1.0
    if key_across and not (units or stated) and abs(key_across / across - 1) > 1e-4:
        raise PhytomassError(
            f"{name} contradicts itself: {crs_name(crs)} is in {unit_name(across)}, but its unit "
            f"key says {unit_name(key_across)}. Set UNITS to the true one."
        )
    up = axes[2] if len(axes) > 2 else key_up or across
    sizes = np.full(3, METRES[units]) if units else np.array([across, across, up])
    crs_unit = axes[0] if axes else sizes[0]
    origin = np.min([file.header.mins for file in files], axis=0)
    stretch = _mercator_stretch(crs, origin[:2] * sizes[0] / crs_unit)
    return Frame(crs, origin, sizes / [stretch, stretch, 1], crs_unit / stretch, assumed)


def _look_like_degrees(files: list[CloudFile]) -> bool:
    """Nothing that is scanned is fifty times as tall as it is wide."""
    corners = np.array([[file.header.mins, file.header.maxs] for file in files])
    *across, up = np.ptp(corners, axis=(0, 1))
    return bool(np.abs(corners[..., :2]).max() <= 360 and 0 < 50 * max(across) < up)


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
