from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .framework.base import Results, Run
from .framework.options import BIOMASS, MeasuresPlots, device_option
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..models.files import ModelFile


@dataclass(frozen=True)
class Biomass(MeasuresPlots):
    """Predicts the above-ground biomass of each plot, with a 90% interval, beside its traits.

    A mass (`agb`) is written only by a model that was fitted to measured masses, and only for
    plots like those it was fitted to. A much larger polygon is predicted in cells of their size.
    With no model, the bundled BioNet, which has seen only simulated crops, fills `agb_rel`: an
    index on which a dense wheat crop at flowering is 100.
    """

    title = "Biomass"
    group = BIOMASS
    figures = {"predicted": "Plots with a mass or an index"}

    buffer: float | None = declare(  # type: ignore[assignment]
        Kind.NUMBER,
        "Border to leave out",
        "Each plot is shrunk by this much on every side. By default it is the border that the "
        "model was trained with.",
        unit="m",
        bounds=(-1000, 1000),
    )
    model: Path | ModelFile | None = declare(
        Kind.MODEL,
        "Model",
        "A model from `trainbiomass`. Without one you get an index, but no mass.",
    )
    device: str = device_option()
    output: Path | None = declare(
        Kind.NEW_LAYER,
        "Biomass",
        "The plots with their traits and biomass.",
        required=True,
        style="agb",
    )
    raster: Path | None = declare(
        Kind.NEW_RASTER,
        "Biomass map",
        "A raster that shows how each plot's mass, or index, is spread within it.",
        style="mass",
    )

    def run(self, run: Run) -> Results:
        from ..canopy.prediction import BiomassModel
        from .framework.outputs import deliver
        from .framework.plot_inputs import plot_set, trait_settings

        model = BiomassModel.load(self.model)
        measurer = model.measurer(trait_settings(self), self.device)
        border, ends = model.borders(self.buffer, self.buffer_ends)
        plot_source = plot_set(replace(self, buffer=border, buffer_ends=ends), run)
        measured = plot_source.measure(measurer, run.part(0, 0.9 if self.raster else 1))
        plots = model.predict(measured.plots, self.input.name)
        provenance = run.provenance | {"phytomass_model": model.file.checksum}
        if self.raster:
            from ..canopy.mass_map import write_mass_map

            unit = model.predictor.unit if model.predictor else None
            write_mass_map(self.raster, plots, measured.frames, unit, provenance)
        layer = measured.layer.with_columns(model.columns(plots))
        count = sum(plot.is_ok for plot in plots)
        return deliver(layer, self.output, provenance) | {"predicted": count}
