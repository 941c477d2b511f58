"""The work of `plotgrid`."""

import re
from pathlib import Path

import numpy as np
import pyproj
import shapely

from ... import PhytomassError
from ...lidar.cells import Cells
from ...lidar.cloud import open_cloud
from ...lidar.common import Array, log
from ...lidar.frame import frame_around, parse_crs
from ...lidar.layout import grid_corners, in_ring_order, numbering
from ...lidar.plots import MOST_PLOTS
from ...lidar.snapping import moved, snap
from ...lidar.sources import cloud_paths
from ...lidar.table_files import read_sheets
from ...lidar.terrain.choice import Ground, build_terrain
from ...lidar.vectors import new_layer, read_layer, write_layer
from ..base import Results, Run
from ..plotgrid import PlotGrid
from .book_joining import joined


def lay_out(job: PlotGrid, run: Run) -> Results:
    shape, results = (job.ranges, job.rows), dict[str, float]()
    if job.ranges * job.rows > MOST_PLOTS:
        raise PhytomassError(
            f"{job.ranges} ranges by {job.rows} rows is over the limit of {MOST_PLOTS:,} plots."
        )
    given, crs = _corners(job)
    frame = frame_around(given, crs)
    corners = grid_corners(
        in_ring_order(frame.from_map(given, crs)),
        shape,
        (job.range_alley, job.row_alley),
        (job.length, job.width),
    )
    place = numbering(
        shape, serpentine=job.order.startswith("serpentine"), by_row=job.order.endswith("by-row")
    ).ravel()
    ranges, rows = np.indices(shape).reshape(2, -1) + 1
    columns = {
        "plot": _plot_map(job.plot_map, shape) if job.plot_map else place + job.first,
        "range": ranges,
        "row": rows,
    }
    on_map = frame.to_map(corners.reshape(-1, 2), crs)
    if job.input:
        on_map, results = _snapped(job.input, run, on_map, crs, shape)
    from_start = on_map.reshape(*shape, 4, 2)[
        :: -1 if job.start > 2 else 1, :: -1 if job.start in (2, 3) else 1
    ]
    plots = new_layer("plots", shapely.polygons(from_start.reshape(-1, 4, 2)), crs, columns).take(
        np.argsort(place)
    )
    if job.table:
        plots = joined(plots, job.table, job.id_field, has_ids=bool(job.plot_map))
    write_layer(plots, job.output, run.provenance)
    return results


def _corners(job: PlotGrid) -> tuple[Array, pyproj.CRS | None]:
    if bool(job.corners) == bool(job.coordinates):
        raise PhytomassError("Give the trial's corners as either CORNERS or COORDINATES.")
    crs = parse_crs(job.crs)
    if job.corners:
        layer = read_layer(job.corners)
        xy, crs = shapely.get_coordinates(layer.geometry), layer.crs or crs
        xy = xy[:-1] if len(xy) == 5 and (xy[0] == xy[-1]).all() else xy
    else:
        numbers = re.findall(r"[-+]?\d+\.?\d*", job.coordinates or "")
        xy = np.array(numbers[: len(numbers) // 2 * 2], float).reshape(-1, 2)
    if len(xy) != 4:
        raise PhytomassError(f"A trial has four corners, and {len(xy)} were given.")
    return xy, crs


def _plot_map(path: Path, shape: tuple[int, int]) -> list[str | None]:
    lines = next(iter(read_sheets(path)[0].values()))
    width = max(
        (column + 1 for line in lines for column, cell in enumerate(line) if cell), default=0
    )
    if (len(lines), width) != shape:
        raise PhytomassError(
            f"{path.name} has {len(lines)} lines of {width} ids, not {shape[0]} ranges of "
            f"{shape[1]} rows."
        )
    cells = [cell for line in lines for cell in (line + [""] * width)[:width]]
    return [None if cell.upper() in ("", "NA") else cell for cell in cells]


def _snapped(
    source: Path, run: Run, on_map: Array, crs: pyproj.CRS | None, shape: tuple[int, int]
) -> tuple[Array, dict[str, float]]:
    run.protect(paths := cloud_paths(source))
    cloud = open_cloud(paths, plots_crs=crs)
    cells = Cells.of(cloud, sample=3_000_000)
    for chunk in cloud.chunks(run.part(0, 0.8).progress):
        cells.add(chunk)
    terrain = build_terrain(cloud, cells, Ground())
    xy, sample = cloud.frame.from_map(on_map, crs, report=True), cells.sample
    move, fit = snap(xy.reshape(*shape, 4, 2), sample[:, :2], terrain.heights(sample))
    results = {"shift": float(np.hypot(*move[:2])), "turn": float(np.degrees(move[2])), "fit": fit}
    log.info(
        "The grid was moved by %.2f m and turned by %.2f°. Its fit is %.2f.", *results.values()
    )
    return cloud.frame.to_map(moved(xy, xy.mean(axis=0), move), crs), results
