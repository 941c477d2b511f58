"""One pass over a cloud that gives each plot its points, as heights above the terrain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from .. import PhytomassError
from ..models.kernels import kernel
from .buckets import Buckets
from .cells import Cells
from .cloud import NOISE, Cloud
from .common import Array, Progress, log, no_progress
from .membership import PlotIndex
from .plots import Polygons, plot_axes, trim
from .terrain.choice import Ground, build_terrain
from .terrain.model import Support

_POINT = np.dtype((np.void, 12))  # three float32, moved as one
MOST_PLOT_POINTS = 50_000_000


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

    @cached_property
    def size(self) -> Array:
        return np.array(self.outline.bounds[2:])

    @property
    def fills_its_box(self) -> bool:
        return bool(self.outline.area >= 0.999 * self.size.prod())


class Survey:
    """With no `polygons`, the whole cloud is one plot, outlined by its convex hull."""

    def __init__(
        self,
        cloud: Cloud,
        polygons: Polygons | None,
        ground: Ground,
        progress: Progress = no_progress,
        *,
        report: bool = True,
    ) -> None:
        if polygons is None:
            _refuse_vast(cloud.count, cloud.name)
        self._polygons = np.array([]) if polygons is None else polygons
        cells = self._read(cloud, polygons, progress)
        if not self.counts.any():
            return
        self.terrain = build_terrain(cloud, cells, ground, report=report)
        if len(cells.classified_ground[0]) and self.terrain.is_buried:
            self._try_without_unclassified(cloud, polygons, ground)

    def _read(self, cloud: Cloud, polygons: Polygons | None, progress: Progress) -> Cells:
        index = None if polygons is None else PlotIndex(polygons)
        # float32 is exact enough only near an origin, so each plot has its own.
        self._origins = np.zeros((1 if polygons is None else len(polygons), 3))
        if polygons is not None:
            self._origins[:, :2] = np.nan_to_num(shapely.bounds(polygons)[:, :2])
        self.counts = np.zeros(len(self._origins), np.int64)
        self._points, cells = Buckets(_POINT), Cells.of(cloud)
        for chunk in cloud.chunks(progress, cloud.terrain_fields):
            if not cells.count:  # the header's corner may be far off: stale, or set by a stray
                near = np.round(np.median(chunk.xyz[:101], axis=0) / 256) * 256
                self._origins[:, 2 if index else 0 :] = near[2 if index else 0 :]
            cells.add(chunk)
            every = np.arange(len(chunk.xyz), dtype=np.int32)
            points, plots = index.pairs(chunk.xyz) if index else (every, np.zeros_like(every))
            rows, plots = _pack(chunk.xyz, chunk.kinds, points, plots, self._origins, self.counts)
            self._points.add(plots, rows.view(_POINT).ravel())
        _refuse_vast(int(self.counts.max()), f"Plot {self.counts.argmax() + 1}")
        return cells

    def _try_without_unclassified(
        self, cloud: Cloud, polygons: Polygons | None, ground: Ground
    ) -> None:
        """A second survey, in another datum, may have been merged in without being classified."""
        whole = self._points, self._origins
        cloud = replace(cloud, classified_only=True)
        terrain = build_terrain(
            cloud, self._read(cloud, polygons, no_progress), ground, report=False
        )
        if terrain.is_buried or terrain.top < 0.5 * self.terrain.top:
            self._points, self._origins = whole
            return
        self.terrain = terrain
        log.warning(
            "The unclassified points of %s reach far under its ground, as a second survey in "
            "another datum would. Only the classified points are measured.",
            cloud.name,
        )

    def _fetch(self, plot: int) -> NDArray[np.float32]:
        return self._points.fetch(plot).view(np.float32).reshape(-1, 3)

    def _measured(
        self, plot: int, points: NDArray[np.float32], outline: shapely.Geometry, count: int
    ) -> PlotCloud:
        terrain, origin = self.terrain, self._origins[plot]
        points[:, 2], support = terrain.under_plot(points, origin)
        return replace(
            to_plot_frame(points, outline, count, origin[:2]),
            support=support,
            is_surface=terrain.is_surface,
        )

    def __iter__(self) -> Iterator[PlotCloud]:
        for plot, origin in enumerate(self._origins[:, :2]):
            outline = shapely.transform(self._polygons[plot], lambda xy, at=origin: xy - at)
            yield self._measured(plot, self._fetch(plot), outline, int(self.counts[plot]))

    def whole(self, border: float, ends: float | None) -> PlotCloud:
        """The cloud as one plot, less a border."""
        if not self.counts.any():
            return empty_plot()
        points, count = self._fetch(0), int(self.counts[0])
        outline = _hull(points)
        if border or ends:
            outline = trim(outline, border, ends)
            points = points[shapely.intersects_xy(outline, points[:, 0], points[:, 1])]
            count = len(points)
        return self._measured(0, points, outline, count)


def _refuse_vast(count: int, name: str) -> None:
    if count > MOST_PLOT_POINTS:
        raise PhytomassError(
            f"{name} has {count:,} points; one plot may have {MOST_PLOT_POINTS:,}. Divide it with "
            "PLOTS."
        )


def empty_plot() -> PlotCloud:
    return PlotCloud(np.empty((0, 3), np.float32), shapely.Polygon(), 0, np.eye(2), np.zeros(2))


def to_plot_frame(
    points: NDArray[np.float32], outline: shapely.Geometry, count: int, origin: Array
) -> PlotCloud:
    """Turns `points` in place."""
    if not outline.area:
        return PlotCloud(points, shapely.Polygon(), count, np.eye(2), origin)
    axes = plot_axes(outline)
    corner = (shapely.get_coordinates(outline) @ axes.T).min(axis=0)
    _turn(points, axes, corner)
    outline = shapely.transform(outline, lambda xy: xy @ axes.T - corner)
    return PlotCloud(points, outline, count, axes, origin + corner @ axes)


def _hull(points: NDArray[np.float32]) -> shapely.Geometry:
    """The convex hull of the ground that is scanned in earnest: a few far strays do not stretch it."""
    xy = points[:, :2].astype(float)
    low, high = np.percentile(xy, [0.5, 99.5], axis=0)
    near = (np.abs(xy - (low + high) / 2) <= 0.75 * (high - low)).all(axis=1)
    return convex_hull(xy[near])


def convex_hull(xy: Array) -> shapely.Geometry:
    # As one line, GEOS takes the coordinates without making an object of each.
    return shapely.convex_hull(shapely.linestrings(np.r_[xy, xy[:1]]))


@kernel
def _pack(xyz: Any, kinds: Any, points: Any, plots: Any, origins: Any, counts: Any) -> Any:
    rows, owners, kept = np.empty((len(points), 3), np.float32), np.empty_like(plots), 0
    for pair in range(len(points)):
        point, plot = points[pair], plots[pair]
        counts[plot] += 1
        for axis in range(3):
            rows[kept, axis] = xyz[point, axis] - origins[plot, axis]
        owners[kept] = plot
        kept += kinds[point] != NOISE
    return rows[:kept], owners[:kept]


@kernel
def _turn(points: Any, axes: Any, corner: Any) -> None:
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        points[point, 0] = x * axes[0, 0] + y * axes[0, 1] - corner[0]
        points[point, 1] = x * axes[1, 0] + y * axes[1, 1] - corner[1]
