"""The work of `birdseye`."""

import numpy as np

from ... import PhytomassError
from ...lidar.birds_eye import BirdsEye, plan_grid, usual_pixel
from ...lidar.cells import Cells
from ...lidar.common import log
from ...lidar.las import EVERYTHING, GEOMETRY
from ...lidar.membership import PlotIndex
from ...lidar.terrain import build_terrain, canopy_height
from .. import birdseye
from ..base import Run
from .inputs import input_paths, open_as_told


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
    needs_cells = needs_terrain or job.resolution is None
    grid = plan_grid(cloud, cloud.boxes(), job.resolution, polygons)
    read = cloud
    if polygons is not None:
        read = (
            nodes_around(cloud, polygons, job.terrain)
            if needs_cells
            else nodes_near(cloud, polygons)
        )
    for last_try in (False, True):
        view = BirdsEye(grid, counts="density" in bands, means=intensity)
        cells = Cells(read.count)
        for chunk in read.chunks(run.part(0, 0.8).progress, EVERYTHING if intensity else GEOMETRY):
            view.add(chunk, index, chunk.records.intensity if intensity else None)
            if needs_cells:
                cells.add(chunk)
        if not np.isfinite(view.seen).all():
            raise (
                missed(plots, cloud)
                if plots
                else PhytomassError(f"Every point of {cloud.name} is noise.")
            )
        # The header may be stale, or stretched by a stray point. Then the pass shows the true grid.
        pixel = job.resolution or usual_pixel(cells.scanned_area(), read.count, np.zeros(2))
        if last_try or not (view.missed_points() or pixel < grid.pixel / 10):
            break
        grid = plan_grid(cloud, view.seen[None], pixel, polygons)
    terrain = build_terrain(cloud, cells, job.terrain) if needs_terrain else None
    if terrain:
        canopy_height(cloud, terrain)
    log.info("%d by %d pixels of %g m.", grid.columns, grid.rows, grid.pixel)
    view.write(job.output, cloud, bands, terrain, run.provenance, run.part(0.8, 1).progress, index)
    return grid.pixel
