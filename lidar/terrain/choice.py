"""Choose what a scan's heights count from: TERRAIN, zero, class 2 or the soil that is found."""

from dataclasses import dataclass

import numpy as np

from ...compute.progress import Progress, no_progress
from ...messages import PhytomassError, log
from ..cells import SAMPLE, Cells
from ..cloud import Cloud
from ..frame import unit_name
from ..io.sources import Source
from .alignment import aligned
from .buildings import roofs
from .classified import checked_soil, classified_soil
from .errors import support_of
from .given import given_planes
from .model import Support, Terrain, are_buried
from .returns import is_surface, soil_peak
from .scan import Scan
from .soil import find_soil, open_floor

TALLEST_CANOPY = 130.0  # metres


@dataclass(frozen=True)
class Ground:
    """The user's TERRAIN, GROUND and ALIGN."""

    terrain: Source | None = None
    source: str = "auto"
    align: bool = True
    shift: tuple[float, float] = (0, 0)  # metres by which TERRAIN shows the scan's ground displaced

    @property
    def is_zero(self) -> bool:
        return self.source == "zero"


def build_terrain(cloud: Cloud, cells: Cells, ground: Ground, *, report: bool = True) -> Terrain:
    """For heights that are measured: it says where it is a guess, and gives buildings no height."""
    scan, zero = finished_scan(cloud, cells), -cloud.frame.origin[2] * cloud.frame.units[2]
    if ground.source == "class2" and not len(scan.ground):
        raise PhytomassError(f"GROUND is class2, but {cloud.name} has no point of class 2.")
    if ground.is_zero:
        terrain = Terrain.level(cells, zero, "Z = 0")
    elif ground.terrain:
        planes = given_planes(ground.terrain, cloud.frame, cells, ground.shift)
        name = ground.terrain.name
        terrain = (
            aligned(scan, planes, name, ground.source)
            if ground.align
            else Terrain(cells, planes, name)
        )
    else:
        terrain = _own_terrain(scan, ground.source, zero)
    heights = terrain.heights(scan.sample, rows=scan.sample_cells)
    terrain.is_surface = is_surface(scan, heights)
    terrain.top = top = check_heights(cloud, terrain)
    low = float(np.nanpercentile(heights[:: len(heights) // 5000 + 1], 5))
    terrain.is_buried = are_buried(low, top)
    if ground.is_zero and top > TALLEST_CANOPY:
        raise PhytomassError(
            f"GROUND is zero, but Z in {cloud.name} reaches {top:,.0f} m, so it is elevation and "
            "not height. Leave GROUND at auto."
        )
    floor = terrain.heights(scan.lowest, rows=scan.pyramid.levels[0].of_cell)
    terrain.set_roofs(roofs(scan, floor, terrain.is_surface is False))
    terrain.is_guess = terrain.support.is_guess(1.5 * scan.mean_around(floor + scan.thickness, 4))
    terrain.canopy_around = _canopy_around(scan, floor + scan.thickness)
    if report:
        describe(cloud, terrain, top)
    return terrain


def _canopy_around(scan: Scan, tops: np.ndarray) -> np.ndarray:
    """The usual height of the plants within about 12 m of each cell, or 0 if there are few."""
    has_plants = tops > 0.1
    counts = scan.count_around(has_plants, 8)
    # The geometric mean, which a tree at the field's edge does not move far.
    logarithms = scan.total_around(np.log(np.where(has_plants, tops, 1)), 8) / np.maximum(counts, 1)
    return np.where(counts > 0.1 * scan.count_around(np.isfinite(tops), 8), np.exp(logarithms), 0)


def read_terrain(cloud: Cloud, sample: int = SAMPLE, progress: Progress = no_progress) -> Terrain:
    """From the soil that the scan shows, in a pass of its own."""
    cells = Cells.of(cloud, sample)
    for chunk in cloud.chunks(progress, cloud.terrain_fields):
        cells.add(chunk)
    return build_terrain(cloud, cells, Ground())


def lowest_terrain(scan: Scan) -> Terrain:
    """Through class 2 and whatever else is lowest, for telling plants from the ground under them."""
    soil, name = checked_soil(scan, open_floor(scan))
    return Terrain(scan.cells, soil.surface.planes(scan.cells.centres), name)


def finished_scan(cloud: Cloud, cells: Cells) -> Scan:
    if not cells.count:
        cause = "has no value" if cloud.pixel else "is withheld or classed as noise"
        raise PhytomassError(f"Every point of {cloud.name} {cause}.")
    cells.finish()
    return Scan.of(cells, cloud.has_pulses)


def _own_terrain(scan: Scan, source: str, zero: float) -> Terrain:
    soil, name = classified_soil(scan) if source == "class2" else None, "class 2"
    if soil is None:
        soil, name = find_soil(scan), "the soil that was found"
        if source == "auto":
            soil, name = checked_soil(scan, soil)
    planes = soil.surface.planes(scan.cells.centres)
    if source == "auto" and _is_cut_off(scan, planes[:, 0] - zero):
        return Terrain(scan.cells, planes, "the lowest points", Support(np.inf, np.inf))
    name = name if soil.seen.any() else "the lowest points"
    return Terrain(scan.cells, planes, name, support_of(scan, soil))


def _is_cut_off(scan: Scan, elevations: np.ndarray) -> bool:
    """Whether Z looks like heights from which the lowest were dropped: a dead level floor a little
    over zero, with no sheet of returns on it.
    """
    low, high = np.percentile(elevations, [10, 60])
    if not 0.03 < low < 5 or high > 1.25 * low or scan.cells.is_raster:
        return False
    depth = max(float(np.median(scan.canopy_depth)), 1.0) ** 0.5
    above = scan.sample[:, 2] - scan.lowest[:, 2].min()
    on, over = np.histogram(above, np.array([0, 0.1, 0.2]) * depth)[0]
    return bool(on < 2 * over) and soil_peak(above) is None


def check_heights(cloud: Cloud, terrain: Terrain) -> float:
    """The 95th percentile of height. Refuses heights that show the units or the datum to be wrong."""
    cells = terrain.cells
    sample = np.r_[cells.sample[:: len(cells.sample) // 50_000 + 1], cells.lowest[:1]]
    heights = terrain.heights(sample)
    if np.isnan(heights).all():
        raise PhytomassError(
            f"The terrain {terrain.name} does not cover {cloud.name}. Check its CRS and extent."
        )
    median, top = np.nanpercentile(heights, [50, 95])
    if cloud.frame.assumed:
        # In millimetres a lone tree is so sparse that terrain is found all through it. No land is
        # so steep.
        spans = np.ptp(np.percentile(sample, [1, 99], axis=0), axis=0)
        top = max(top, spans[2]) if spans[2] > max(0.5 * spans[:2].max(), TALLEST_CANOPY) else top
    if cloud.frame.assumed and top > TALLEST_CANOPY:
        raise PhytomassError(
            f"{cloud.name} states no units, and in metres its canopy would be {top:,.0f} m high. "
            "Set UNITS (m, cm, mm, ft or us-ft)."
        )
    if median < -0.5 or top > 3 * TALLEST_CANOPY:
        raise PhytomassError(
            f"Most of {cloud.name} lies {abs(median):,.1f} m {'below' if median < 0 else 'above'} "
            f"the terrain ({terrain.name}). Check UNITS, and that both have one vertical datum."
        )
    return float(top)


def describe(cloud: Cloud, terrain: Terrain, top: float) -> None:
    units = unit_name(cloud.frame.units[2]) + (" (assumed)" if cloud.frame.assumed else "")
    log.info(
        "%s: %sunits %s; terrain from %s; canopy height %.2f m.",
        cloud.name,
        "a surface with no returns under the canopy; " if terrain.is_surface else "",
        units,
        terrain.name,
        top,
    )
