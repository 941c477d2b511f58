from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import PhytomassError
from .framework.base import Algorithm, Results, Run
from .framework.options import BIOMASS, FindsHeights, device_option, scheduler_option
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer
    from ..models.files import ModelFile


@dataclass(frozen=True)
class BiomassMap(FindsHeights):
    """Maps biomass over a whole survey, and adds it up within polygons.

    It predicts cells as large as the plots that the model was trained on. Bare ground is zero. A
    total's interval includes the model's own error, which does not average away over the cells.
    The files of a folder are tiles of one survey, of any size.
    """

    title = "Biomass map"
    group = BIOMASS
    figures = {"predicted": "Cells with a mass"}

    model: Path | ModelFile = declare(
        Kind.MODEL, "Model", "A model from `trainbiomass`.", required=True
    )
    areas: Path | Layer | None = declare(
        Kind.LAYER, "Areas", "Polygons to add the mass up in, such as stands or paddocks."
    )
    cell: float | None = declare(
        Kind.NUMBER,
        "Cell size",
        "By default, a cell has the area of a training plot.",
        unit="m",
        bounds=(0.1, 1000),
        advanced=True,
    )
    device: str = device_option()
    scheduler: str | None = scheduler_option()
    output: Path = declare(
        Kind.NEW_RASTER,
        "Biomass map",
        "The mass, the two ends of its 90% interval, and a code for each cell's status.",
        required=True,
        style="mass",
    )
    totals: Path | None = declare(
        Kind.NEW_LAYER,
        "Totals",
        "AREAS, each with its total mass and the share of it that was predicted.",
        style="agb",
    )

    def completed(self) -> Algorithm:
        if self.totals and self.areas is None:
            raise PhytomassError("TOTALS needs AREAS: the polygons to add the mass up in.")
        if self.areas is not None and not self.totals:
            raise PhytomassError("AREAS is for TOTALS. Give a path for that too.")
        return super().completed()

    def run(self, run: Run) -> Results:
        import numpy as np

        from ..canopy.area_map import cell_side, map_area
        from ..canopy.prediction import BiomassModel
        from ..canopy.traits import Settings
        from ..canopy.units import AreaUnit
        from ..lidar.io.vectors import write_layer
        from ..lidar.plots import local_polygons, read_plots
        from .framework.inputs import ground_of, one_cloud

        model = BiomassModel.load(self.model)
        side, areas = cell_side(model, self.cell), read_plots(self.areas) if self.areas else None
        cloud = one_cloud(self, run).open(plots_crs=areas.crs if areas else None)
        if areas:  # a fault in either should not wait for the map
            AreaUnit.parse(model.calibrated.unit)
            polygons = local_polygons(areas, cloud)
        measurer = model.measurer(Settings.for_canopy(self.canopy), self.device)
        mapped = map_area(
            cloud, model, measurer, ground_of(self, run), side, self.scheduler, run.part(0, 1)
        )
        provenance = run.provenance | {"phytomass_model": model.file.checksum}
        mapped.write(self.output, provenance)
        if areas and self.totals:
            write_layer(areas.with_columns(mapped.totals(polygons)), self.totals, provenance)
        return {"predicted": int(np.isfinite(mapped.cells.masses).sum())}
