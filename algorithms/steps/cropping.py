"""One pass over a cloud, then one file for each plot."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...lidar.buckets import Buckets
from ...lidar.common import listed, log
from ...lidar.field_books import text_of, warn_unmatched
from ...lidar.las import EVERYTHING
from ...lidar.membership import PlotIndex
from ...lidar.plots import local_polygons, missed, nodes_near, read_plots
from ...lidar.small_clouds import Named, write_laz_files
from ...lidar.writing import conform, file_names, output_header
from ..base import Run
from ..cropplots import CropPlots
from .inputs import input_paths, open_as_told
from .plot_ids import id_field_of


def crop_plots(job: CropPlots, run: Run) -> int:
    plots = read_plots(job.plots)
    field = id_field_of(plots, given=job.id_field)
    ids = [text_of(value) for value in (plots.values(field) if field else range(1, len(plots) + 1))]
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        log.warning(
            "These ids occur more than once, so later files end in _rowN: %s.", listed(twice)
        )
    cloud = open_as_told(job, input_paths(job, run), plots_crs=plots.crs)
    names = [f"{name}.laz" for name in file_names(ids)]
    run.outputs["output"].will_hold(names, outdates="*.laz")
    polygons = local_polygons(plots, cloud, job.buffer, job.buffer_ends)
    index, header = PlotIndex(polygons), output_header(cloud, run.provenance)
    layout = header.point_format.dtype()
    raw = np.dtype((np.void, layout.itemsize))
    buckets = Buckets(raw)
    for chunk in nodes_near(cloud, polygons).chunks(run.part(0, 0.55).progress, EVERYTHING):
        points, owners = index.pairs(chunk.xyz)
        buckets.add(owners, conform(chunk.records, header).view(raw), points)
    filled = buckets.counts()[0]
    if not len(filled):
        raise missed(plots, cloud)
    warn_unmatched(
        [ids[plot] for plot in np.setdiff1d(np.arange(len(ids)), filled)],
        "plots have no points and no file",
    )
    job.output.mkdir()

    def crops() -> Iterator[Named]:
        for done, plot in enumerate(filled):
            run.progress(0.55 + 0.45 * done / len(filled))
            yield job.output / names[plot], buckets.fetch(plot).view(layout)

    write_laz_files(header, crops())
    return len(filled)
