"""A plot's points in its own frame, which follows its sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array, Array32
from ..compute.kernels import kernel
from .plots import Polygons, plot_axes
from .terrain.model import Support


class Extent(NamedTuple):
    """Of an outline in its own frame: the sides of its box, and its own area."""

    width: float
    length: float
    area: float

    @classmethod
    def of(cls, outline: shapely.Geometry) -> "Extent":
        _, _, width, length = outline.bounds
        return cls(width, length, outline.area)

    def grid(self, columns: int, rows: int) -> "PlotCells":
        return self.width / columns, self.length / rows, columns, rows


PlotCells = tuple[float, float, int, int]  # the sides of a cell, and how many there are each way


@dataclass(frozen=True)
class PlotCloud:
    """A plot in its own frame: metres along its sides, from the corner of the box that holds it."""

    points: NDArray[np.float32]  # (n, 3): two coordinates and the height; no noise classes
    outline: shapely.Geometry
    count: int  # noise included
    axes: Array  # (2, 2): local metres are corner + coordinates @ axes
    corner: Array
    support: Support = Support()
    is_surface: bool | None = None  # the scan shows only the canopy's top; None if it cannot tell
    canopy_around: float = 0.0  # the usual height of the plants near it
    colours: NDArray[np.uint16] | None = None  # (n, 3), of the points as they were first cut out
    known_extent: Extent | None = None  # that of `outline`, where many were measured at once

    @property
    def extent(self) -> Extent:
        return self.known_extent or Extent.of(self.outline)

    @property
    def size(self) -> Array:
        return np.array(self.extent[:2])

    @property
    def fills_its_box(self) -> bool:
        width, length, area = self.extent
        return area >= 0.999 * width * length

    def holds_centres(self, grid: PlotCells) -> NDArray[np.bool_]:
        """Which cells have their centres within the outline."""
        x, y = (np.indices(grid[2:]) + 0.5) * np.array(grid[:2])[:, None, None]
        shapely.prepare(self.outline)
        return np.asarray(shapely.contains_xy(self.outline, x, y))


def empty_plot() -> PlotCloud:
    return PlotCloud(np.empty((0, 3), np.float32), shapely.Polygon(), 0, np.eye(2), np.zeros(2))


class PlotFrame(NamedTuple):
    outline: shapely.Geometry  # in the plot's own frame
    extent: Extent
    axes: Array
    corner: Array  # along the axes, from the plot's origin
    local_corner: Array

    def holding(self, points: NDArray[np.float32], count: int, **more: Any) -> PlotCloud:
        """`points` count from the plot's origin, and are turned in place."""
        _turn(points, self.axes, self.corner)
        place = self.axes, self.local_corner
        return PlotCloud(points, self.outline, count, *place, known_extent=self.extent, **more)


def plot_frames(polygons: Polygons, origins: Array) -> Iterator[PlotFrame]:
    """All at once, since for a small plot shapely's calls take longer than its points."""
    polygons = np.where(shapely.area(polygons) > 0, polygons, shapely.Polygon())
    xy, plots = shapely.get_coordinates(polygons, return_index=True)
    xy -= origins[plots]
    axes = plot_axes(shapely.set_coordinates(polygons, xy))
    xy = np.einsum("nij,nj->ni", axes[plots], xy)
    corners = np.nan_to_num(shapely.bounds(shapely.set_coordinates(polygons, xy))[:, :2])
    outlines = shapely.set_coordinates(polygons, xy - corners[plots])
    sizes = np.c_[shapely.bounds(outlines)[:, 2:], shapely.area(outlines)].tolist()
    local_corners = origins + np.einsum("ni,nij->nj", corners, axes)
    return map(PlotFrame, outlines, starmap(Extent, sizes), axes, corners, local_corners)


@kernel
def _turn(points: Array32, axes: Array, corner: Array) -> None:
    """Move points (n, 3) into the frame of `axes` (2, 2), counting from `corner` (2,)."""
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        points[point, 0] = x * axes[0, 0] + y * axes[0, 1] - corner[0]
        points[point, 1] = x * axes[1, 0] + y * axes[1, 1] - corner[1]
