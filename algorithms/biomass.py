from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import BIOMASS, MeasuresPlots, device_option
from .parameters import Kind, declare


@dataclass(frozen=True)
class Biomass(MeasuresPlots):
    """Predicts the above-ground biomass of each plot, with a 90% interval, beside its traits.

    A mass (`agb`) is written only by a model that was fitted to measured masses, and only for
    plots like those it was fitted to. With no model, the bundled BioNet, which has seen only
    simulated cereals, fills `agb_rel`: an index on which a dense wheat crop at flowering is 100.
    """

    title = "Biomass"
    group = BIOMASS
    figures = {"predicted": "Plots with a mass or an index"}

    model: Path | None = declare(
        Kind.FILE, "Model", "From `trainbiomass`. Without it there is an index but no mass."
    )
    device: str = device_option()
    output: Path = declare(
        Kind.NEW_LAYER,
        "Biomass",
        "The plots with their traits and biomass.",
        required=True,
        style="agb",
    )
    raster: Path | None = declare(
        Kind.NEW_RASTER,
        "Biomass map",
        "How each plot's mass, or index, is spread within it.",
        style="mass",
    )

    def run(self, run: Run) -> Results:
        from .steps.predicting import predict_biomass

        return {"predicted": predict_biomass(self, run)}
