"""A TERRAIN that the user gives, as a raster or as a bare-soil cloud, under a scan's cells."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...compute.array_types import Array
from ...compute.neighbours import Neighbours
from ...messages import PhytomassError
from ..cells import Cells
from ..cloud import open_cloud
from ..frame import Frame
from ..io.raster_files import is_raster
from ..io.sources import Member, Source, members_of
from .classified import checked_soil
from .floor import WIDEST_GAP
from .scan import Scan
from .soil import open_floor

_CORNERS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) / 4


def given_planes(source: Source, frame: Frame, cells: Cells, shift: tuple[float, float]) -> Array:
    """The elevation at each cell's centre and the slopes in x and y. NaN where there is none."""
    corners = _CORNERS * cells.size
    xy = (cells.centres[:, None] + corners).reshape(-1, 2) + shift
    is_geopackage = isinstance(source, Path) and source.suffix.lower() == ".gpkg"
    members = [source] if isinstance(source, Path) and is_geopackage else members_of(source)
    rasters = [
        each for each in members if isinstance(each, Path) and (is_geopackage or is_raster(each))
    ]
    if len(rasters) == len(members):
        from ..rasters import sample_raster

        values: Array = np.full(len(xy), np.nan)
        for tile in rasters:
            values = np.where(np.isnan(values), sample_raster(tile, frame, xy), values)
        values = (values - frame.origin[2]) * frame.units[2]
    else:
        values = _bare_soil(members, frame, xy)
    quarters = values.reshape(-1, 4)
    known = np.isfinite(quarters)
    with np.errstate(invalid="ignore"):
        mean = np.where(known, quarters, 0).sum(axis=1) / known.sum(axis=1)
    return np.c_[mean, np.nan_to_num(quarters @ corners / (cells.size**2 / 4))]


def _bare_soil(members: Sequence[Member], frame: Frame, xy: Array) -> Array:
    """Elevations in `frame`. Weeds, stubble and hedges are left out; ridges and beds are kept."""
    cloud = open_cloud(members, merge=True)
    if cloud.frame.crs is None:  # then it is in the coordinates of the scan
        cloud = replace(cloud, frame=frame)
    cells, own = Cells.of(cloud), cloud.frame
    for chunk in cloud.chunks():
        cells.add(chunk)
    if not cells.count:
        raise PhytomassError(f"Every point of {cloud.name} is withheld or classed as noise.")
    cells.finish()
    scan = Scan.of(cells)
    soil = checked_soil(scan, open_floor(scan))[0]
    xy = own.from_map(frame.to_map(xy, own.crs), own.crs)
    outside = np.flatnonzero(cells.rows_at(xy, np.zeros(2)) < 0)
    values = soil.surface.planes_anywhere(xy)[:, 0]
    if len(outside):
        distances, rows = Neighbours(cells.centres).nearest(xy[outside])
        distance, nearest = distances[:, 0], rows[:, 0]
        edge = cells.centres[nearest]
        slopes = scan.surface(soil.seen, 4).planes(edge, nearest)[:, 1:]
        carried = soil.surface.planes(edge, nearest)[:, 0] + ((xy[outside] - edge) * slopes).sum(1)
        values[outside] = np.where(np.isnan(values[outside]), carried, values[outside])
        values[outside[distance > max(WIDEST_GAP, 2 * cells.size)]] = np.nan
    return np.asarray(values + own.origin[2] * own.units[2] - frame.origin[2] * frame.units[2])
