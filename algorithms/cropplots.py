from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .framework.base import Results, Run
from .framework.options import PLOTS, ReadsPlots, required_plots
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class CropPlots(ReadsPlots):
    """Cuts a cloud into one LAZ file for each plot, in a single pass.

    Every point keeps its coordinates and attributes. A point in two plots goes into both, and a
    plot with no points gets no file.
    """

    title = "Crop the cloud to plots"
    group = PLOTS
    figures = {"files": "Files written"}

    plots: Path | Layer = required_plots()
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The field that names the files. By default it is `plot`, `plot_id` or `id`; with none of "
        "those, the plots are numbered.",
    )
    output: Path | None = declare(
        Kind.NEW_FOLDER, "Plot clouds", "The folder to write the files to.", required=True
    )

    def run(self, run: Run) -> Results:
        from ..lidar.cropping import crop
        from ..lidar.io.writing import CloudOutput, file_names
        from ..lidar.output_layout import output_header
        from ..lidar.plots import local_polygons, read_plots
        from ..trials.plot_ids import ids_for_files
        from .framework.inputs import one_cloud

        plots = read_plots(self.plots)
        ids = ids_for_files(plots, self.id_field)
        names, cloud = file_names(ids), one_cloud(self, run).open(plots_crs=plots.crs)
        polygons = local_polygons(plots, cloud, self.buffer, self.buffer_ends)
        if self.output:
            run.outputs["output"].will_hold((f"{name}.laz" for name in names), outdates="*.laz")
        header, count = output_header(cloud, run.provenance), 0
        output = CloudOutput(self.output, is_folder=True)
        for plot, records in crop(cloud, plots, polygons, ids, header, run.progress):
            with output.writer(names[plot], header) as write:
                write(records)
            count += 1
        return {"files": count} | ({} if self.output else {"output": output.kept})
