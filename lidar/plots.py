"""Plot polygons: checked, repaired, moved into a cloud's frame and trimmed."""

from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..messages import PhytomassError
from .cloud import Cloud
from .frame import Frame, crs_name
from .io.copc import window
from .io.vectors import Layer, read_layer

MOST_PLOTS = 500_000
TERRAIN_REACH = 100.0  # metres
NO_POLYGON = shapely.Polygon()
Polygons = NDArray[Any]


def read_plots(source: Path | Layer, radius: float | None = None) -> Layer:
    """With a `radius` they are points."""
    plots = read_layer(source)
    if not 0 < len(plots) <= MOST_PLOTS:
        raise PhytomassError(
            f"{plots.name} has {len(plots):,} plots; it needs 1 to {MOST_PLOTS:,}."
        )
    dimension = shapely.get_dimensions(plots.geometry).max()
    holds = ("no geometry", "points", "lines", "polygons")[dimension + 1]
    if radius and dimension:
        raise PhytomassError(f"RADIUS is for points, and {plots.name} holds {holds}.")
    if not radius and dimension < 2:
        raise PhytomassError(
            f"{plots.name} holds {holds}, not polygons. Buffer plot centres into polygons first or, "
            "where the job has one, set RADIUS."
        )
    return plots


def local_polygons(
    plots: Layer,
    cloud: Cloud,
    border: float = 0,
    ends: float | None = None,
    radius: float | None = None,
) -> Polygons:
    """In local metres, less `border` at the sides and `ends` at the ends. Empty where none is left."""

    def move(xy: Array) -> Array:
        moved = cloud.frame.from_map(xy, plots.crs, report=True)
        return np.nan_to_num(moved, nan=1e9, posinf=1e9, neginf=-1e9)

    # GeoJSON that names no CRS is read as degrees even where it holds local metres; its areas tell.
    in_degrees = (
        plots.crs
        and plots.crs.is_geographic
        and not radius
        and np.nanmedian(shapely.area(plots.geometry)) < 0.01
    )
    if in_degrees and cloud.frame.crs is None:
        raise missed(plots, cloud)
    polygons = shapely.transform(shapely.force_2d(plots.geometry), move)
    if radius:
        polygons = shapely.buffer(polygons, radius, quad_segs=32)
    invalid = ~shapely.is_valid(polygons)
    polygons[invalid] = shapely.make_valid(
        polygons[invalid], method="structure", keep_collapsed=False
    )
    polygons[shapely.get_dimensions(polygons) < 2] = NO_POLYGON
    mixed = shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION
    polygons[mixed] = shapely.buffer(polygons[mixed], 0)
    boxes = cloud.boxes()[..., :2]
    margin = (boxes[:, 1] - boxes[:, 0]).max(axis=1, keepdims=True) + 1  # headers may be stale
    if boxes[:, 1].any() and not _touch(boxes, shapely.STRtree(polygons), margin).any():
        raise missed(plots, cloud)
    if border or ends:
        polygons[:] = [trim(polygon, border, ends) for polygon in polygons]
    if shapely.is_empty(polygons).all():
        raise PhytomassError(f"Nothing is left of any plot of {plots.name}. Is BUFFER too wide?")
    return np.asarray(polygons)


def surroundings(cloud: Cloud, polygons: Polygons, *, has_terrain: bool) -> Cloud:
    """Without the tiles and COPC nodes that are too far from every plot to bear on its terrain."""
    boxes, plots = cloud.boxes(), shapely.STRtree(polygons)
    near = _touch(boxes, plots, TERRAIN_REACH) | (boxes[:, 0] == boxes[:, 1]).all(axis=1)
    files = list(compress(cloud.files, near)) or cloud.files
    return nodes_around(replace(cloud, files=files), polygons, has_terrain=has_terrain)


def nodes_around(cloud: Cloud, polygons: Polygons, *, has_terrain: bool) -> Cloud:
    """Enough for heights. Ground that must be found depends a little on all of the cloud."""
    return nodes_near(cloud, polygons, TERRAIN_REACH, needs_ground=not has_terrain)


def nodes_near(
    cloud: Cloud, polygons: Polygons, reach: float = 0, *, needs_ground: bool = False
) -> Cloud:
    """Without the COPC nodes that are over `reach` metres from every plot."""
    plots = shapely.STRtree(polygons)

    def is_near(boxes: Array) -> NDArray[np.bool_]:
        return _touch((boxes - cloud.frame.origin) * cloud.frame.units, plots, reach)

    return replace(
        cloud, files=[window(file, is_near, needs_ground=needs_ground) for file in cloud.files]
    )


def _touch(boxes: Array, plots: shapely.STRtree, reach: float | Array) -> NDArray[np.bool_]:
    """Which boxes come within `reach` of a plot's. It is one distance, or a column with one for each."""
    wider = boxes[..., :2].reshape(-1, 4) + np.array([-1, -1, 1, 1]) * reach
    # In batches, since each of thousands of small tiles may be near thousands of plots.
    shapes, touches = shapely.box(*wider.T), np.zeros(len(boxes), bool)
    for start in range(0, len(boxes), 256):
        touches[start + plots.query(shapes[start : start + 256])[0]] = True
    return touches


def missed(plots: Layer, cloud: Cloud) -> PhytomassError:
    def span(box: Any) -> str:
        return f"x {box[0]:.9g}..{box[2]:.9g}, y {box[1]:.9g}..{box[3]:.9g}"

    boxes = cloud.boxes()[..., :2]
    extent = cloud.frame.to_map(np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)]), None)
    advice = (
        "Check both CRSs."
        if cloud.frame.crs and not cloud.frame.assumed
        else 'Set CRS ("Cloud CRS").'
    )
    if (
        plots.crs == cloud.frame.crs
        and shapely.intersects(shapely.box(*extent.ravel()), plots.geometry).any()
    ):
        advice = f"It has no {'value' if cloud.pixel else 'point'} where the plots are."
    own = "no CRS" if cloud.frame.assumed else crs_name(cloud.frame.crs)
    return PhytomassError(
        f"No plot overlaps the cloud: the plots span {span(shapely.total_bounds(plots.geometry))} "
        f"({crs_name(plots.crs)}), the cloud {span(extent.ravel())} ({own}). {advice}"
    )


def on_one_map(shapes: list[Any], frames: list[Frame]) -> tuple[Polygons, pyproj.CRS | None]:
    """Shapes in their own clouds' local metres, in the first CRS that any of the clouds has."""
    crs = next((frame.crs for frame in frames if frame.crs), None)
    moved = [
        shapely.transform(shape, partial(frame.to_map, crs=crs if frame.crs else None))
        for shape, frame in zip(shapes, frames, strict=True)
    ]
    return np.array(moved, object), crs


def plot_axes(polygons: Polygons) -> Array:
    """(plots, 2, 2): unit vectors along each one's sides, as rows; the first is the nearer to east."""
    rectangles, angles = shapely.oriented_envelope(polygons), np.zeros(len(polygons))
    # A disc has no sides, and its smallest rectangle would turn with the rounding.
    turned = shapely.area(rectangles) <= 0.99 * shapely.area(shapely.envelope(polygons))
    turned &= shapely.area(polygons) > 0
    corners = shapely.get_coordinates(rectangles[turned]).reshape(-1, 5, 2)
    dx, dy = (corners[:, 1] - corners[:, 0]).T
    angles[turned] = (np.arctan2(dy, dx) + 0.785) % (np.pi / 2) - 0.785
    cosines, sines = np.cos(angles), np.sin(angles)
    return np.stack([cosines, sines, -sines, cosines], axis=1).reshape(-1, 2, 2)


def parts_within(outline: shapely.Geometry, boxes: Array) -> Polygons:
    """The outline's part in each of the boxes (n, 4). One of many vertices is quartered first."""
    if len(boxes) <= 4 or shapely.get_num_coordinates(outline) < 200:
        return np.asarray(shapely.intersection(shapely.box(*boxes.T), outline))
    parts, order = (
        np.empty(len(boxes), object),
        np.argsort(boxes[:, np.ptp(boxes[:, :2], axis=0).argmax()]),
    )
    for some in np.array_split(order, 4):
        around = shapely.box(*boxes[some, :2].min(axis=0), *boxes[some, 2:].max(axis=0))
        piece = shapely.intersection(around, outline)
        is_polygonal = piece.geom_type.endswith("Polygon")  # a touch leaves a line or a point
        parts[some] = parts_within(piece if is_polygonal else piece.buffer(0), boxes[some])
    return parts


def trim(polygon: shapely.Geometry, sides: float, ends: float | None) -> shapely.Geometry:
    """An inward buffer; one for the long sides and another for the ends, if `ends` is given."""
    if ends is None or not polygon.area:
        return polygon.buffer(-abs(sides), join_style="mitre")
    [axes] = plot_axes(np.array([polygon]))
    lengths = np.ptp(shapely.get_coordinates(polygon) @ axes.T, axis=0)
    for axis, distance in zip(axes[np.argsort(lengths)], (sides, ends), strict=True):
        ahead, behind = (
            shapely.transform(polygon, lambda xy, s=shift: xy + s)
            for shift in (axis * distance, -axis * distance)
        )
        polygon = shapely.intersection_all([polygon, ahead, behind]).buffer(0)
    return polygon
