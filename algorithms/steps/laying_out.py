"""The work of `plotgrid`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from ... import PhytomassError
from ...lidar.cells import Cells
from ...lidar.cloud import open_cloud
from ...lidar.common import Array, listed, log
from ...lidar.field_books import match_ids, read_rows, read_table, text_of, warn_unmatched
from ...lidar.frame import frame_around, parse_crs
from ...lidar.layout import grid_corners, in_ring_order, moved, numbering, snap
from ...lidar.plots import MOST_PLOTS
from ...lidar.sources import cloud_paths
from ...lidar.terrain.choice import Ground, build_terrain
from ...lidar.vectors import Layer, new_layer, read_layer, write_layer
from ..base import Results, Run
from ..plotgrid import PlotGrid
from .plot_ids import USUAL_IDS, id_field_of

# Pairs of a book's columns that mean our range and row.
_POSITIONS = (
    ("range", "row"),
    ("range_number", "row_number"),
    ("row", "column"),
    ("row", "col"),
    ("row_number", "col_number"),
)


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
    corners = corners[:: -1 if job.start > 2 else 1, :: -1 if job.start in (2, 3) else 1]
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
        on_map, results = _snapped(job.input, run, on_map, crs)
    plots = new_layer("plots", shapely.polygons(on_map.reshape(-1, 4, 2)), crs, columns).take(
        np.argsort(place)
    )
    write_layer(_joined(job, job.table, plots) if job.table else plots, job.output, run.provenance)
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
    lines = read_rows(path)[0]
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
    source: Path, run: Run, on_map: Array, crs: pyproj.CRS | None
) -> tuple[Array, dict[str, float]]:
    run.protect(paths := cloud_paths(source))
    cloud = open_cloud(paths, plots_crs=crs)
    cells = Cells.of(cloud, sample=3_000_000)
    for chunk in cloud.chunks(run.part(0, 0.8).progress):
        cells.add(chunk)
    terrain = build_terrain(cloud, cells, Ground())
    xy, sample = cloud.frame.from_map(on_map, crs), cells.sample
    move = snap(xy.reshape(-1, 4, 2), sample[:, :2], terrain.heights(sample))
    results = {"shift": float(np.hypot(*move[:2])), "turn": float(np.degrees(move[2]))}
    log.info("The grid was moved by %.2f m and turned by %.2f°.", *results.values())
    return cloud.frame.to_map(moved(xy, xy.mean(axis=0), move), crs), results


def _joined(job: PlotGrid, table: Path, plots: Layer) -> Layer:
    book = read_table(table, [job.id_field] if job.id_field else [*USUAL_IDS, "range", "row"])
    pair = next((pair for pair in _POSITIONS if all(map(book.find, pair))), None)
    keys = id_field_of(book, given=job.id_field)
    if pair and not job.id_field and not job.plot_map:
        wanted, offered = (
            [
                " ".join(text_of(part).lstrip("0") for part in parts)
                for parts in zip(*map(layer.values, names), strict=True)
            ]
            for layer, names in ((plots, ("range", "row")), (book, pair))
        )
        log.info(
            "The field book is joined by position: its %s is the range, and its %s the row.", *pair
        )
    elif keys:
        wanted, offered = plots.values("plot"), book.values(keys)
    else:
        raise PhytomassError(
            f"Set ID_FIELD to the column of {book.name} that holds the plots' numbers: "
            f"{listed(book.fields.column_names)}."
        )
    found = match_ids(wanted, offered)
    if all(row is None for row in found):
        raise PhytomassError(
            f"No row of {book.name} ({listed(offered, 4)}) matches a plot ({listed(wanted, 4)})."
        )
    taken = set(found)
    warn_unmatched(
        [name for name, row in zip(wanted, found, strict=True) if row is None],
        "plots have no row in the field book",
    )
    warn_unmatched(
        [name for row, name in enumerate(offered) if row not in taken],
        "rows of the field book match no plot",
    )
    fields = book.fields.take(pa.array(found, pa.int64()))
    ours: dict[str, Any] = {name: plots.fields[name] for name in plots.fields.column_names}
    if (own := book.find("plot")) and not job.id_field and not job.plot_map:
        ours["plot"] = fields[own]  # joined by position, the book says what each plot is called
    for name, column in ours.items():
        own = book.find(name)
        if own and all(
            row is None or text_of(a) == text_of(b)
            for row, a, b in zip(found, column.to_pylist(), fields[own].to_pylist(), strict=True)
        ):
            fields = fields.drop_columns(own)
    joined = Layer(book.name, fields, plots.geometry, plots.crs).with_columns(ours)
    return Layer(
        joined.name,
        joined.fields.select([*ours, *joined.fields.column_names[: -len(ours)]]),
        plots.geometry,
        plots.crs,
    )
