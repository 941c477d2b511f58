"""The work of `birdseye`."""

import numpy as np

from ... import PhytomassError
from ...lidar.birds_eye import BirdsEye, plan_grid, usual_pixel
from ...lidar.cells import Cells
from ...lidar.common import log
from ...lidar.las import EVERYTHING, GEOMETRY
from ...lidar.membership import PlotIndex
from ...lidar.raster_files import RasterFile
from ...lidar.terrain.choice import build_terrain
from .. import birdseye
from ..base import Run
from .inputs import ground_of, input_paths, open_as_told

_LEAST_PIXELS = {"auto": 0.0, "crop": 0.05, "forest": 1.0}  # metres, for each CANOPY


def rasterise(job: birdseye.BirdsEye, run: Run) -> float:
    plots = polygons = index = None
    if job.plots:
        # Slow to import.
        from ...lidar.plots import local_polygons, missed, nodes_around, nodes_near, read_plots

        plots = read_plots(job.plots)
    cloud = open_as_told(job, input_paths(job, run), plots_crs=plots.crs if plots else None)
    if plots:
        polygons = local_polygons(plots, cloud, job.buffer, job.buffer_ends)
        index = PlotIndex(polygons)
    bands, intensity = list(dict.fromkeys(job.bands)), "intensity" in job.bands
    needs_terrain = bool({"height", "terrain"} & set(bands)) or cloud.frame.assumed
    given = job.resolution or cloud.pixel
    least = _LEAST_PIXELS[job.canopy]
    needs_cells = needs_terrain or given is None
    grid = plan_grid(cloud, cloud.boxes(), given, polygons)
    if not job.resolution and grid.pixel < least:
        grid = plan_grid(cloud, cloud.boxes(), given := least, polygons)
    for file in cloud.files:
        if isinstance(file, RasterFile):
            file.fill_pixels_of(grid.pixel / cloud.frame.units[0])
    read = cloud
    if polygons is not None:
        read = (
            nodes_around(cloud, polygons, job.terrain)
            if needs_cells
            else nodes_near(cloud, polygons)
        )
    fields = EVERYTHING if intensity else read.terrain_fields if needs_terrain else GEOMETRY
    for last_try in (False, True):
        view = BirdsEye(grid, counts="density" in bands, means=intensity)
        cells = Cells.of(read)
        for chunk in read.chunks(run.part(0, 0.8).progress, fields):
            view.add(chunk, index, chunk.records.intensity if intensity else None)
            if needs_cells:
                cells.add(chunk)
        if not np.isfinite(view.seen).all():
            raise (
                missed(plots, cloud)
                if plots
                else PhytomassError(f"Every point of {cloud.name} is noise or has no value.")
            )
        # The header may be stale, or its box mostly empty. Then the pass shows the true grid.
        pixel = given or max(usual_pixel(cells.scanned_area(), read.count, np.zeros(2)), least)
        if last_try or not (view.missed_points() or pixel < grid.pixel / 2):
            break
        grid = plan_grid(cloud, view.seen[None], pixel, polygons)
    terrain = build_terrain(cloud, cells, ground_of(job, run)) if needs_terrain else None
    if terrain and terrain.is_guess.any() and {"height", "terrain"} & set(bands):
        log.warning(
            "Over %.0f%% of the scan no bare soil was seen near enough, so height and terrain are "
            "nodata there. Give TERRAIN, or GROUND=zero if Z is already height.",
            np.ceil(100 * terrain.is_guess.mean()),
        )
    log.info("%d by %d pixels of %g m.", grid.columns, grid.rows, grid.pixel)
    view.write(job.output, cloud, bands, terrain, run.provenance, run.part(0.8, 1).progress, index)
    return grid.pixel
