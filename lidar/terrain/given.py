"""A TERRAIN that the user gives, as a raster or as a bare-soil cloud, under a scan's cells."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pykdtree.kdtree import KDTree

from ... import PhytomassError
from ..cells import Cells
from ..cloud import open_cloud
from ..common import Array
from ..frame import Frame
from ..raster_files import is_raster
from ..sources import cloud_paths
from .classified import checked_soil
from .floor import WIDEST_GAP
from .scan import Scan
from .soil import open_floor

_CORNERS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) / 4


def given_planes(path: Path, frame: Frame, cells: Cells) -> Array:
    """The elevation at each cell's centre and the slopes in x and y. NaN where there is none."""
    corners = _CORNERS * cells.size
    xy = (cells.centres[:, None] + corners).reshape(-1, 2)
    paths = [path] if path.suffix.lower() == ".gpkg" else cloud_paths(path)
    if path.suffix.lower() == ".gpkg" or is_raster(paths[0]):
        from ..rasters import sample_raster

        values: Array = np.full(len(xy), np.nan)
        for tile in paths:
            values = np.where(np.isnan(values), sample_raster(tile, frame, xy), values)
        values = (values - frame.origin[2]) * frame.units[2]
    else:
        values = _bare_soil(paths, frame, xy)
    quarters = values.reshape(-1, 4)
    known = np.isfinite(quarters)
    with np.errstate(invalid="ignore"):
        mean = np.where(known, quarters, 0).sum(axis=1) / known.sum(axis=1)
    return np.c_[mean, np.nan_to_num(quarters @ corners / (cells.size**2 / 4))]


def _bare_soil(paths: list[Path], frame: Frame, xy: Array) -> Array:
    """Elevations in `frame`. Weeds, stubble and hedges are left out; ridges and beds are kept."""
    cloud = open_cloud(paths, merge=True)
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
        distance, nearest = KDTree(cells.centres).query(xy[outside])
        edge = cells.centres[nearest]
        slopes = scan.surface(soil.seen, 4).planes(edge, nearest)[:, 1:]
        carried = soil.surface.planes(edge, nearest)[:, 0] + ((xy[outside] - edge) * slopes).sum(1)
        values[outside] = np.where(np.isnan(values[outside]), carried, values[outside])
        values[outside[distance > max(WIDEST_GAP, 2 * cells.size)]] = np.nan
    return np.asarray(values + own.origin[2] * own.units[2] - frame.origin[2] * frame.units[2])
