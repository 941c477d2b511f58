"""A plot's points in its own frame, which follows its sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array, Array32
from ..compute.kernels import kernel
from .plots import Polygons, plot_axes
from .terrain.model import Support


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

    @cached_property
    def size(self) -> Array:
        return np.array(self.outline.bounds[2:])

    @property
    def fills_its_box(self) -> bool:
        return bool(self.outline.area >= 0.999 * self.size.prod())


def empty_plot() -> PlotCloud:
    return PlotCloud(np.empty((0, 3), np.float32), shapely.Polygon(), 0, np.eye(2), np.zeros(2))


@dataclass(frozen=True)
class PlotFrame:
    outline: shapely.Geometry  # in the plot's own frame
    axes: Array
    corner: Array  # along the axes, from `origin`
    origin: Array

    def holding(self, points: NDArray[np.float32], count: int) -> PlotCloud:
        """`points` count from `origin`, and are turned in place."""
        _turn(points, self.axes, self.corner)
        return PlotCloud(
            points, self.outline, count, self.axes, self.origin + self.corner @ self.axes
        )


def plot_frames(polygons: Polygons, origins: Array) -> Iterator[PlotFrame]:
    """All at once, since for a small plot shapely's calls take longer than its points."""
    polygons = np.where(shapely.area(polygons) > 0, polygons, shapely.Polygon())
    xy, plots = shapely.get_coordinates(polygons, return_index=True)
    xy -= origins[plots]
    axes = plot_axes(shapely.set_coordinates(polygons, xy))
    xy = np.einsum("nij,nj->ni", axes[plots], xy)
    corners = np.nan_to_num(shapely.bounds(shapely.set_coordinates(polygons, xy))[:, :2])
    return map(
        PlotFrame, shapely.set_coordinates(polygons, xy - corners[plots]), axes, corners, origins
    )


@kernel
def _turn(points: Array32, axes: Array, corner: Array) -> None:
    """Move points (n, 3) into the frame of `axes` (2, 2), counting from `corner` (2,)."""
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        points[point, 0] = x * axes[0, 0] + y * axes[0, 1] - corner[0]
        points[point, 1] = x * axes[1, 0] + y * axes[1, 1] - corner[1]
