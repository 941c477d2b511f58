"""One pass over a cloud that gives each plot its points, as heights above the terrain."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..compute.array_types import Array, Array32, Bytes, Integers
from ..compute.buckets import Buckets
from ..compute.kernels import kernel
from ..compute.progress import Progress, no_progress
from ..compute.threads import second_core
from ..messages import PhytomassError, log
from .cells import Cells
from .cloud import NOISE, Chunk, Cloud
from .io.las import Fields
from .membership import PlotIndex
from .plot_clouds import PlotCloud, PlotFrame, empty_plot, plot_frames
from .plots import Polygons, trim
from .terrain.choice import Ground, build_terrain

_POINT = np.dtype((np.void, 12))  # three float32, moved as one
_COLOUR = np.dtype((np.void, 6))
MOST_PLOT_POINTS = 50_000_000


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
        colours: bool = False,
    ) -> None:
        formats = (file.header.point_format for file in cloud.files)
        self._keeps_colours = colours and all("red" in each.dimension_names for each in formats)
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
        self._colours = Buckets(_COLOUR)
        wanted = cloud.terrain_fields | (Fields.RGB if self._keeps_colours else 0)
        is_placed = False
        with second_core() as beside:
            for chunk in cloud.chunks(progress, wanted):
                beside(cells.add, chunk)
                if not is_placed:  # the header's corner may be far off: stale, or set by a stray
                    near = np.round(np.median(chunk.xyz[:101], axis=0) / 256) * 256
                    self._origins[:, 2 if index else 0 :] = near[2 if index else 0 :]
                    is_placed = bool((chunk.kinds != NOISE).any())
                self._share_out(chunk, index)
        _refuse_vast(int(self.counts.max()), f"Plot {self.counts.argmax() + 1}")
        return cells

    def _share_out(self, chunk: Chunk, index: PlotIndex | None) -> None:
        if index:
            points, plots = index.pairs(chunk.xyz)
        else:
            points = np.arange(len(chunk.xyz), dtype=np.int32)
            plots = np.zeros_like(points)
        rows, plots = _pack(chunk.xyz, chunk.kinds, points, plots, self._origins, self.counts)
        self._points.add(plots, rows.view(_POINT).ravel())
        if self._keeps_colours:
            kept, records = points[chunk.kinds[points] != NOISE], chunk.records.array
            colours = np.column_stack([records[name] for name in ("red", "green", "blue")])
            self._colours.add(plots, colours.view(_COLOUR).ravel(), kept)

    def _try_without_unclassified(
        self, cloud: Cloud, polygons: Polygons | None, ground: Ground
    ) -> None:
        """A second survey, in another datum, may have been merged in without being classified."""
        whole = self._points, self._colours, self._origins
        cloud = replace(cloud, classified_only=True)
        terrain = build_terrain(
            cloud, self._read(cloud, polygons, no_progress), ground, report=False
        )
        if terrain.is_buried or terrain.top < 0.5 * self.terrain.top:
            self._points, self._colours, self._origins = whole
            return
        self.terrain = terrain
        log.warning(
            "The unclassified points of %s reach far under its ground, as a second survey in "
            "another datum would. Only the classified points are measured.",
            cloud.name,
        )

    def _contents(self) -> Iterator[tuple[Array32, NDArray[np.uint16] | None]]:
        """Each plot's points, and their colours if those are kept."""
        count = len(self.counts)
        colours = self._colours.each(count) if self._keeps_colours else repeat(None, count)
        for points, own in zip(self._points.each(count), colours, strict=True):
            points = points.view(np.float32).reshape(-1, 3)
            yield points, None if own is None else own.view(np.uint16).reshape(-1, 3)

    def _measured(
        self, plot: int, points: Array32, frame: PlotFrame, count: int, **more: Any
    ) -> PlotCloud:
        points[:, 2], support = self.terrain.under_plot(points, self._origins[plot])
        is_surface = self.terrain.is_surface
        return frame.holding(points, count, support=support, is_surface=is_surface, **more)

    def __iter__(self) -> Iterator[PlotCloud]:
        around, is_scanned = np.zeros(len(self.counts)), self.counts > 0
        centres = shapely.get_coordinates(shapely.centroid(self._polygons[is_scanned]))
        around[is_scanned] = self.terrain.canopy_around[self.terrain.rows_at(centres)]
        frames = plot_frames(self._polygons, self._origins[:, :2])
        plots = zip(frames, self._contents(), self.counts.tolist(), around.tolist(), strict=True)
        for plot, (frame, (points, colours), count, height) in enumerate(plots):
            yield self._measured(plot, points, frame, count, canopy_around=height, colours=colours)

    def whole(self, border: float, ends: float | None) -> PlotCloud:
        """The cloud as one plot, less a border."""
        if not self.counts.any():
            return empty_plot()
        [(points, colours)], count = self._contents(), int(self.counts[0])
        outline = _hull(points)
        if border or ends:
            outline = trim(outline, border, ends)
            inside = shapely.intersects_xy(outline, points[:, 0], points[:, 1])
            points, count = points[inside], int(inside.sum())
            colours = None if colours is None else colours[inside]
        origin = self._origins[0, :2]
        [frame] = plot_frames(shapely.transform([outline], lambda xy: xy + origin), origin[None])
        return self._measured(0, points, frame, count, colours=colours)


def _refuse_vast(count: int, name: str) -> None:
    if count > MOST_PLOT_POINTS:
        raise PhytomassError(
            f"{name} has {count:,} points; one plot may have {MOST_PLOT_POINTS:,}. Divide it with "
            "PLOTS."
        )


def _hull(points: NDArray[np.float32]) -> shapely.Geometry:
    """The convex hull of the ground that is scanned in earnest: a few far strays do not stretch it."""
    xy = points[:, :2].astype(float)
    low, high = np.percentile(points[:: len(xy) // 20_000 + 1, :2], [0.5, 99.5], axis=0)
    near = np.abs(xy - (low + high) / 2) <= 0.75 * (high - low)
    return convex_hull(xy.compress(near[:, 0] & near[:, 1], axis=0))


def convex_hull(xy: Array) -> shapely.Geometry:
    # As one line, GEOS takes the coordinates without making an object of each.
    return shapely.convex_hull(shapely.linestrings(np.r_[xy, xy[:1]]))


@kernel
def _pack(
    xyz: Array, kinds: Bytes, points: Integers, plots: Integers, origins: Array, counts: Integers
) -> tuple[Array32, Integers]:
    """For each pair of a point and a plot, less noise: the point from the plot's origin, and the plot."""
    rows, owners, kept = np.empty((len(points), 3), np.float32), np.empty_like(plots), 0
    for pair in range(len(points)):
        point, plot = points[pair], plots[pair]
        counts[plot] += 1
        for axis in range(3):
            rows[kept, axis] = xyz[point, axis] - origins[plot, axis]
        owners[kept] = plot
        kept += kinds[point] != NOISE
    return rows[:kept], owners[:kept]
