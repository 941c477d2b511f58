from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..messages import PhytomassError
from .framework.base import Results, Run
from .framework.options import BIOMASS, MeasuresFlights, device_option
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..models.files import ModelFile


@dataclass(frozen=True)
class Biomass(MeasuresFlights):
    """Predicts the above-ground biomass of each plot, with a 90% interval, beside its traits.

    A mass (`agb`) is written only by a model that was fitted to measured masses, and only for
    plots like those it was fitted to. A much larger polygon is predicted in cells of their size.
    With no model, the bundled BioNet, which has seen only simulated crops, fills `agb_rel`: an
    index on which a dense wheat crop at flowering is 100.

    A folder of flights with dates in their names gives a row for each plot and `date`.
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
        "A model from `trainbiomass`. Without one you get an index, but no mass. For a folder of "
        "flights, it may be a folder of models with the same dates in their names.",
        or_folder=True,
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
        from ..trials.flights import dated_files
        from .framework.flight_inputs import Flights
        from .framework.outputs import deliver
        from .framework.plot_inputs import trait_settings

        flights = Flights.of(self, run)
        if self.raster and len(flights.sources) > 1:
            raise PhytomassError("RASTER maps one flight, and INPUT has several. Leave it out.")
        if isinstance(self.model, Path) and self.model.is_dir():
            files = dated_files(self.model, ".safetensors", list(flights.sources))
            run.protect(files.values())
            models = {day: BiomassModel.load(file) for day, file in files.items()}
        else:
            models = dict.fromkeys(flights.sources, BiomassModel.load(self.model))
        borders = self.buffer, self.buffer_ends
        settings = {
            day: (model.measurer(trait_settings(self), self.device), model.borders(*borders))
            for day, model in models.items()
        }
        checksums = dict.fromkeys(model.file.checksum for model in models.values())
        provenance = run.provenance | {"phytomass_model": ",".join(checksums)}
        columns, count = [], 0
        scans = flights.measure(settings.__getitem__, run.part(0, 0.9 if self.raster else 1))
        for (day, source), measured in zip(flights.sources.items(), scans):
            model = models[day]
            plots = model.predict(measured.plots, source.name)
            columns.append(model.columns(plots))
            count += sum(plot.is_ok for plot in plots)
        if self.raster:
            from ..canopy.mass_map import write_mass_map

            unit = model.predictor.unit if model.predictor else None
            write_mass_map(self.raster, plots, measured.frames, unit, provenance)
        layer = flights.stacked(measured.layer, columns)
        return deliver(layer, self.output, provenance) | {"predicted": count}
