"""One pass over a cloud that sorts its whole records by plot."""

from collections.abc import Iterator
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ..compute.buckets import Buckets
from ..compute.progress import Progress, part
from ..messages import warn_unmatched
from .cloud import Cloud
from .io.las import EVERYTHING
from .io.vectors import Layer
from .membership import PlotIndex
from .output_layout import conform
from .plots import Polygons, missed, nodes_near


def crop(
    cloud: Cloud,
    plots: Layer,
    polygons: Polygons,
    ids: list[str],
    header: laspy.LasHeader,
    progress: Progress,
) -> Iterator[tuple[int, NDArray[Any]]]:
    """The place of each plot that has points, and its records in the layout of `header`."""
    index, layout = PlotIndex(polygons), header.point_format.dtype()
    raw = np.dtype((np.void, layout.itemsize))
    buckets = Buckets(raw)
    for chunk in nodes_near(cloud, polygons).chunks(part(progress, 0, 0.55), EVERYTHING):
        points, owners = index.pairs(chunk.xyz)
        buckets.add(owners, conform(chunk.records, header).view(raw), points)
    filled = buckets.counts()[0]
    if not len(filled):
        raise missed(plots, cloud)
    empty = [ids[plot] for plot in np.setdiff1d(np.arange(len(ids)), filled)]
    warn_unmatched(empty, "plots have no points and no file")
    for done, plot in enumerate(filled):
        progress(0.55 + 0.45 * done / len(filled))
        yield plot, buckets.fetch(plot).view(layout)
