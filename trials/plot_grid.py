"""Draw and number a trial's plots between its four corners."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely

from ..compute.array_types import Array
from ..compute.progress import Progress
from ..lidar.cloud import CloudSource
from ..lidar.frame import frame_around, parse_crs
from ..lidar.io.vectors import Layer, new_layer, read_layer
from ..lidar.plots import MOST_PLOTS
from ..lidar.terrain.choice import read_terrain
from ..messages import PhytomassError, log
from .grid_geometry import grid_corners, in_ring_order, numbering
from .snapping import moved, snap
from .table_files import read_sheets


@dataclass(frozen=True)
class GridPlan:
    """Each pair is for the ranges, then the rows."""

    shape: tuple[int, int]
    alleys: tuple[float, float]  # metres
    sizes: tuple[float | None, float | None]  # the plots' length and width, in place of the alleys
    start: int  # the corner of the first plot, from 1
    order: str
    first: int  # its number
    step: int | None  # from the first number of one range, or row, to that of the next
    plot_map: Path | None  # a sheet of ids, in place of the numbers


def lay_out(
    corners: Array,
    crs: pyproj.CRS | None,
    plan: GridPlan,
    scan: CloudSource | None,
    progress: Progress,
) -> tuple[Layer, dict[str, float]]:
    """The plots in the order of their numbers and, if they were snapped to a `scan`, how that went."""
    shape, snapping = plan.shape, dict[str, float]()
    if shape[0] * shape[1] > MOST_PLOTS:
        raise PhytomassError(
            f"{shape[0]} ranges by {shape[1]} rows is over the limit of {MOST_PLOTS:,} plots."
        )
    frame = frame_around(corners, crs)
    grid = grid_corners(in_ring_order(frame.from_map(corners, crs)), shape, plan.alleys, plan.sizes)
    turns_back, by_row = plan.order.startswith("serpentine"), plan.order.endswith("by-row")
    place = numbering(shape, serpentine=turns_back, by_row=by_row).ravel()
    ranges, rows = np.indices(shape).reshape(2, -1) + 1
    in_line = shape[0] if by_row else shape[1]
    if (step := plan.step or in_line) < in_line:
        raise PhytomassError(f"STEP is {step}, too few numbers for a line of {in_line} plots.")
    numbers = plan.first + place // in_line * step + place % in_line
    ids = _plot_map(plan.plot_map, shape) if plan.plot_map else numbers
    on_map = frame.to_map(grid.reshape(-1, 2), crs)
    if scan:
        on_map, snapping = _snapped(scan, progress, on_map, crs, shape)
    range_step, row_step = -1 if plan.start > 2 else 1, -1 if plan.start in (2, 3) else 1
    from_start = on_map.reshape(*shape, 4, 2)[::range_step, ::row_step].reshape(-1, 4, 2)
    columns = {"plot": ids, "range": ranges, "row": rows}
    plots = new_layer("plots", shapely.polygons(from_start), crs, columns)
    return plots.take(np.argsort(place)), snapping


def read_corners(
    source: Path | Layer | None, text: str | None, given_crs: str | None
) -> tuple[Array, pyproj.CRS | None]:
    """Four corners, from a layer or from text, and their CRS."""
    if bool(source) == bool(text):
        raise PhytomassError("Give the trial's corners as either CORNERS or COORDINATES.")
    crs = parse_crs(given_crs)
    if source:
        layer = read_layer(source)
        xy, crs = shapely.get_coordinates(layer.geometry), layer.crs or crs
        xy = xy[:-1] if len(xy) == 5 and (xy[0] == xy[-1]).all() else xy
    else:
        numbers = re.findall(r"[-+]?\d+\.?\d*", text or "")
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
    scan: CloudSource,
    progress: Progress,
    on_map: Array,
    crs: pyproj.CRS | None,
    shape: tuple[int, int],
) -> tuple[Array, dict[str, float]]:
    cloud = scan.open(plots_crs=crs)
    terrain = read_terrain(cloud, 3_000_000, progress)
    xy, sample = cloud.frame.from_map(on_map, crs, report=True), terrain.cells.sample
    move, fit = snap(xy.reshape(*shape, 4, 2), sample[:, :2], terrain.heights(sample))
    results = {"shift": float(np.hypot(*move[:2])), "turn": float(np.degrees(move[2])), "fit": fit}
    log.info(
        "The grid was moved by %.2f m and turned by %.2f°. Its fit is %.2f.", *results.values()
    )
    return cloud.frame.to_map(moved(xy, xy.mean(axis=0), move), crs), results
