"""One pass over a cloud that makes its bird's-eye raster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..compute.progress import Progress, part
from ..messages import PhytomassError, log
from .birds_eye import BirdsEye, plan_grid, usual_pixel
from .cells import Cells
from .cloud import CloudSource
from .io.las import EVERYTHING, GEOMETRY
from .io.raster_files import RasterFile
from .membership import PlotIndex
from .terrain.choice import Ground, build_terrain

if TYPE_CHECKING:
    from .io.vectors import Layer

_LEAST_PIXELS = {"auto": 0.0, "crop": 0.05, "forest": 1.0}  # metres, for each kind of canopy


@dataclass(frozen=True)
class View:
    bands: Sequence[str]
    pixel: float | None = None  # metres; without it, it follows the density and the canopy
    canopy: str = "auto"
    plots: "Layer | None" = None  # only what lies within them is drawn
    border: float = 0.0  # metres that are left out at their sides
    ends: float | None = None


def rasterise(
    source: CloudSource,
    wanted: View,
    ground: Ground,
    provenance: dict[str, str],
    progress: Progress,
) -> tuple[bytes, float]:
    """The GeoTIFF's content, and the size of its pixels in metres."""
    plots, polygons, index = wanted.plots, None, None
    cloud = source.open(plots_crs=plots.crs if plots else None)
    if plots:
        from .plots import local_polygons, missed, nodes_around, nodes_near

        polygons = local_polygons(plots, cloud, wanted.border, wanted.ends)
        index = PlotIndex(polygons)
    bands, intensity = list(dict.fromkeys(wanted.bands)), "intensity" in wanted.bands
    needs_terrain = bool({"height", "terrain"} & set(bands)) or cloud.frame.assumed
    given = wanted.pixel or cloud.pixel
    least = _LEAST_PIXELS[wanted.canopy]
    needs_cells = needs_terrain or given is None
    grid = plan_grid(cloud, cloud.boxes(), given, polygons)
    if not wanted.pixel and grid.pixel < least:
        grid = plan_grid(cloud, cloud.boxes(), given := least, polygons)
    for file in cloud.files:
        if isinstance(file, RasterFile):
            file.fill_pixels_of(grid.pixel / cloud.frame.units[0])
    read = cloud
    if polygons is not None:
        if needs_cells:
            read = nodes_around(cloud, polygons, has_terrain=bool(ground.terrain))
        else:
            read = nodes_near(cloud, polygons)

    fields = EVERYTHING if intensity else read.terrain_fields if needs_terrain else GEOMETRY
    for last_try in (False, True):
        view = BirdsEye(grid, counts="density" in bands, means=intensity)
        cells = Cells.of(read)
        for chunk in read.chunks(part(progress, 0, 0.8), fields):
            view.add(chunk, index, chunk.records.intensity if intensity else None)
            if needs_cells:
                cells.add(chunk)
        if not np.isfinite(view.seen).all():
            if plots:
                raise missed(plots, cloud)
            raise PhytomassError(f"Every point of {cloud.name} is noise or has no value.")
        # The header may be stale, or its box mostly empty. Then the pass shows the true grid.
        pixel = given or max(usual_pixel(cells.scanned_area(), read.count, np.zeros(2)), least)
        if last_try or not (view.missed_points() or pixel < grid.pixel / 2):
            break
        grid = plan_grid(cloud, view.seen[None], pixel, polygons)
    terrain = build_terrain(cloud, cells, ground) if needs_terrain else None
    if terrain and terrain.is_guess.any() and {"height", "terrain"} & set(bands):
        log.warning(
            "Over %.0f%% of the scan no bare soil was seen near enough, so height and terrain are "
            "nodata there. Give TERRAIN, or GROUND=zero if Z is already height.",
            np.ceil(100 * terrain.is_guess.mean()),
        )
    log.info("%d by %d pixels of %g m.", grid.columns, grid.rows, grid.pixel)
    return view.geotiff(
        cloud, bands, terrain, provenance, part(progress, 0.8, 1), index
    ), grid.pixel
