"""Parts of a large area that are like a model's training plots: as large, scanned, and not cleared."""

from dataclasses import replace

import numpy as np
import shapely

from ..compute.array_types import Array32, Mask
from ..lidar.plot_clouds import Extent, PlotCloud
from ..lidar.plots import parts_within
from ..lidar.survey import convex_hull
from .traits import column_tops, coverage

_BLOCKS = np.array([16, 16])  # in a cell, for finding its clearings
_NEIGHBOURS = np.ones((3, 3), bool)


def cut_into_cells(plot: PlotCloud, area: float) -> list[PlotCloud]:
    """Cells of about `area`, which fit the plot's box exactly."""
    narrow = int(plot.size.argmin())
    shape = np.full(2, max(round(plot.size[narrow] / np.sqrt(area)), 1))
    shape[1 - narrow] = max(round(plot.size.prod() / area / shape[narrow]), 1)
    step = plot.size / shape
    places = np.minimum(plot.points[:, :2] // step, shape - 1).clip(0).astype(int) @ [shape[1], 1]
    ends = np.bincount(places, minlength=shape.prod()).cumsum()
    points = np.split(plot.points.take(np.argsort(places, kind="stable"), axis=0), ends[:-1])
    low = np.indices(shape.tolist()).reshape(2, -1).T * step
    outlines = parts_within(plot.outline, np.c_[low, low + step])
    return [_part(plot, *each) for each in zip(outlines, points, strict=True) if each[0].area]


def scanned_part(cell: PlotCloud) -> PlotCloud:
    """Without what lies beyond the scan's edge."""
    if len(cell.points) < 10 or coverage(cell) > 0.97:
        return cell
    hull = convex_hull(cell.points[:, :2].astype(float))
    scanned = hull.buffer(0.5 * np.sqrt(hull.area / len(cell.points)), join_style="mitre")
    outline = scanned.intersection(cell.outline)
    return _part(cell, outline, cell.points) if outline.area else cell


def bare_share(plot: PlotCloud, cutoff: float) -> float:
    is_scanned, is_clearing = _clearings(plot, cutoff)
    return float(is_clearing[is_scanned].mean())


def without_clearings(cell: PlotCloud, cutoff: float) -> tuple[PlotCloud, float]:
    """What stands clear of them, and the share of the cell that it represents.

    The blocks at a clearing's edge are half bare, so they are left out and count by half.
    """
    from scipy import ndimage

    (is_scanned, is_clearing), step = _clearings(cell, cutoff), cell.size / _BLOCKS
    is_standing = is_scanned & ~is_clearing
    is_inner = is_standing & ~ndimage.binary_dilation(is_clearing, _NEIGHBOURS)
    is_inner = is_inner if is_inner.sum() > 0.4 * is_standing.sum() else is_standing
    low = np.argwhere(is_inner)
    inner = shapely.union_all(shapely.box(*(low * step).T, *((low + 1) * step).T))
    places = np.minimum(cell.points[:, :2] // step, _BLOCKS - 1).clip(0).astype(int)
    part = _part(cell, inner.intersection(cell.outline), cell.points[is_inner[*places.T]])
    return part, (is_inner.sum() + is_standing.sum()) / 2 / is_scanned.sum()


def _clearings(plot: PlotCloud, cutoff: float) -> tuple[Mask, Mask]:
    """For each block. A clearing is three blocks wide, or may be so beyond the plot's edge."""
    from scipy import ndimage  # slow to import, and most jobs need none

    tops = column_tops(plot.points, *plot.extent.grid(*_BLOCKS.tolist()))
    is_bare = np.pad(tops < cutoff, 2, mode="edge")
    is_clearing = ndimage.binary_opening(is_bare, _NEIGHBOURS)[2:-2, 2:-2]
    return np.isfinite(tops), is_clearing & np.isfinite(tops)


def _part(plot: PlotCloud, outline: shapely.Geometry, points: Array32) -> PlotCloud:
    low = np.nan_to_num(outline.bounds[:2])
    outline = shapely.transform(outline, lambda xy: xy - low)
    return replace(
        plot,
        points=points - np.array([*low, 0], np.float32),
        outline=outline,
        known_extent=Extent.of(outline),
        count=len(points),
        corner=plot.corner + low @ plot.axes,
    )
