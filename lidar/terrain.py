"""The terrain under a cloud: from TERRAIN, else from class 2, else estimated."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import PhytomassError
from ..models.kernels import kernel
from .cells import Cells
from .cloud import Cloud, open_cloud
from .common import Array, log
from .frame import Frame, unit_name
from .ground import WIDEST_GAP, Surface, find_ground
from .las import reading
from .sources import cloud_paths

TALLEST_CANOPY = 130.0  # metres
RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".img", ".sdat", ".nc", ".gpkg", ".grd", ".bil")
_NO_OFFSET = np.zeros(3)


class Terrain:
    """A small plane in each cell that the cloud occupies. `source` gives them, at any place."""

    def __init__(self, cells: Cells, source: Callable[[Array], Array], name: str) -> None:
        self.cells, self.name, self._source = cells, name, source
        centres = cells.centres
        self._planes = np.c_[centres, source(centres)[:, :3]]

    def heights(self, xyz: NDArray[np.floating], origin: Array = _NO_OFFSET) -> NDArray[np.float32]:
        """Of points that count from `origin`; NaN where there is no terrain."""
        rows = self.cells.rows_at(xyz, origin)
        heights: NDArray[np.float32] = _heights(self._planes, rows, xyz, origin)
        if rows.min(initial=0) < 0:
            outside = xyz[rows < 0] + origin
            heights[rows < 0] = outside[:, 2] - self._source(outside[:, :2])[:, 0]
        return heights


@kernel
def _heights(planes: Any, rows: Any, xyz: Any, origin: Any) -> Any:
    heights = np.empty(len(xyz), np.float32)
    for point in range(len(xyz)):
        row = max(rows[point], 0)
        x, y = (
            xyz[point, 0] + origin[0] - planes[row, 0],
            xyz[point, 1] + origin[1] - planes[row, 1],
        )
        heights[point] = (
            xyz[point, 2] + origin[2] - planes[row, 2] - x * planes[row, 3] - y * planes[row, 4]
        )
    return heights


def build_terrain(cloud: Cloud, cells: Cells, given: Path | None = None) -> Terrain:
    if not cells.count:
        raise PhytomassError(f"Every point of {cloud.name} is withheld or classed as noise.")
    if given is None:
        return _own_terrain(cells)
    if _is_raster(given):
        return Terrain(
            cells, lambda xy: _raster_planes(given, cloud.frame, xy, cells.size), given.name
        )
    soil = _bare_soil(given, cloud.frame)

    def planes(xy: Array) -> Array:
        found = soil.planes(xy)
        return np.where(found[:, 3:4] < WIDEST_GAP, found, np.nan)

    return Terrain(cells, planes, given.name)


def canopy_height(cloud: Cloud, terrain: Terrain, *, report: bool = True) -> tuple[float, float]:
    """The median and 95th percentile of height. Refuses heights that show the units to be wrong."""
    sample = np.r_[terrain.cells.sample, terrain.cells.lowest[:1]]
    heights = terrain.heights(sample)
    if np.isnan(heights).all():
        raise PhytomassError(
            f"The terrain {terrain.name} does not cover {cloud.name}. Check its CRS and extent."
        )
    median, top = np.nanpercentile(heights, [50, 95])
    if cloud.frame.assumed:
        # In millimetres a lone tree is so sparse that terrain is found all through it. No land is
        # so steep.
        spans = np.ptp(np.percentile(sample[:: len(sample) // 20_000 + 1], [1, 99], axis=0), axis=0)
        top = max(top, spans[2]) if spans[2] > max(0.5 * spans[:2].max(), TALLEST_CANOPY) else top
    if cloud.frame.assumed and top > TALLEST_CANOPY:
        raise PhytomassError(
            f"{cloud.name} states no units, and in metres its canopy would be {top:,.0f} m high. "
            "Set UNITS (m, cm, mm, ft or us-ft)."
        )
    if median < -0.5 or top > 3 * TALLEST_CANOPY:
        raise PhytomassError(
            f"Most of {cloud.name} lies {abs(median):,.1f} m {'below' if median < 0 else 'above'} "
            "the "
            f"terrain ({terrain.name}). Check UNITS, and that both have one vertical datum."
        )
    if report:
        units = unit_name(cloud.frame.units[2]) + (" (assumed)" if cloud.frame.assumed else "")
        log.info(
            "%s: units %s; terrain from %s; canopy height %.2f m.",
            cloud.name,
            units,
            terrain.name,
            top,
        )
    return float(median), float(top)


def _own_terrain(cells: Cells) -> Terrain:
    ground = cells.classified_ground
    if not len(ground):
        return _through_soil_peak(
            Terrain(cells, Surface(find_ground(cells)).planes, "the lowest points")
        )
    classified = Surface(ground[np.lexsort(ground.T)])
    terrain = Terrain(cells, classified.planes, "class 2")
    nearest = classified.points[classified.neighbours(cells.lowest[::7], 1)[:, 0]]
    if np.hypot(*(nearest - cells.lowest[::7])[:, :2].T).max() < 2 * WIDEST_GAP:
        return terrain
    found = find_ground(cells)  # some tiles were never classified
    found = found[classified.planes(found)[:, 3] > WIDEST_GAP]
    return Terrain(cells, Surface(np.r_[ground, found]).planes, "class 2 and the lowest points")


def _through_soil_peak(under: Terrain) -> Terrain:
    """The lowest of many noisy returns lies below the soil. Lift it to the middle of their peak."""
    sample, step = under.cells.sample, 0.002
    heights = under.heights(sample)
    edges = np.arange(-0.1, 0.4, step)
    profile = np.convolve(np.histogram(heights, edges)[0], [1, 2, 3, 2, 1], "same")
    window = np.flatnonzero((edges[:-1] > 0) & (edges[:-1] < 0.15))
    for peak in window.tolist():
        # The first peak that stands clear of what is above it is the soil; later ones are leaves.
        width = max(peak - int(np.argmax(profile > profile[peak] / 2)), 1)
        clear = profile[peak + width : peak + 3 * width].min() < 0.6 * profile[peak]
        if clear and profile[peak] >= max(profile[: peak + 2 * width].max(), 200):
            break
    else:
        return under
    soil = sample[np.abs(heights - edges[peak] - step / 2) < 2.2 * width * step]
    rows = under.cells.rows_at(soil, _NO_OFFSET)
    counts = np.bincount(rows)
    means = (
        np.stack([np.bincount(rows, column) for column in soil.T], axis=1)[counts > 0]
        / counts[counts > 0, None]
    )
    if peak == window[0] or len(means) < 3:
        return under
    return Terrain(under.cells, Surface(means[np.lexsort(means.T)]).planes, under.name)


def _is_raster(path: Path) -> bool:
    if path.suffix.lower() == ".asc":  # an ESRI grid, or a cloud as text
        with reading(path), path.open("rb") as stream:
            return stream.read(5).lower() == b"ncols"
    return path.suffix.lower() in RASTER_SUFFIXES


def _bare_soil(path: Path, frame: Frame) -> Surface:
    soil = open_cloud(cloud_paths(path), merge=True)
    if soil.frame.crs is None:  # then it is in the coordinates of the cloud
        soil = replace(soil, frame=frame)
    cells = Cells(soil.count)
    for chunk in soil.chunks():
        cells.add(chunk)
    points = np.c_[cells.centres, np.zeros(cells.count)]
    elevation = -build_terrain(soil, cells).heights(points).astype(float)
    elevation += soil.frame.origin[2] * soil.frame.units[2] - frame.origin[2] * frame.units[2]
    xy = frame.from_map(soil.frame.to_map(cells.centres, soil.frame.crs), soil.frame.crs)
    return Surface(np.c_[xy, elevation])


def _raster_planes(path: Path, frame: Frame, xy: Array, size: float) -> Array:
    from .rasters import sample_raster

    corners = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) * size / 4
    values = sample_raster(path, frame, (xy[:, None] + corners).reshape(-1, 2)).reshape(-1, 4)
    values = (values - frame.origin[2]) * frame.units[2]
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        mean = np.where(known, values, 0).sum(axis=1) / known.sum(axis=1)
    return np.c_[mean, np.nan_to_num(values @ corners / (size**2 / 4))]
