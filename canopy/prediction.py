"""Give measured plots their biomass, from a calibrated model or the bundled BioNet."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..messages import PhytomassError, log
from ..models.files import BUNDLED, ModelFile, interpreting, load_model_file
from .bionet_readings import BIONET_MASS, TALLEST_CROP
from .calibration.predictor import Predictor
from .measuring import MeasuredPlot, Measurer, trait_columns, value_table
from .traits import Settings

_MASSES = ("agb", "agb_lo", "agb_hi")


@dataclass(frozen=True)
class BiomassModel:
    file: ModelFile
    predictor: Predictor | None  # the bundled network has none, and gives only an index

    @classmethod
    def load(cls, source: Path | ModelFile | None) -> "BiomassModel":
        file = load_model_file(source or BUNDLED / "biomass.safetensors", "biomass")
        if "predictor" not in file.about:
            log.warning(
                "Without a calibrated MODEL there is no mass: `agb` is NULL, and `agb_rel` is an "
                "index."
            )
            return cls(file, None)
        with interpreting(file.name):
            return cls(file, Predictor(**file.about["predictor"]))

    def measurer(self, settings: Settings, device: str) -> Measurer:
        """It measures plots as those of the model's training were measured."""
        if self.predictor:
            if settings.is_forest not in (None, self.predictor.trees):
                kinds = ("crop", "forest")
                raise PhytomassError(
                    f"CANOPY is {kinds[not self.predictor.trees]}, but {self.file.name} was fitted "
                    f"to plots measured as {kinds[self.predictor.trees]}. Leave CANOPY at auto."
                )
            settings = replace(settings, is_forest=self.predictor.trees)
        bionet = self.file if self.file.arrays else None
        return Measurer(settings, bool(self.predictor), bionet=bionet, device=device)

    def predict(self, plots: list[MeasuredPlot], scan_name: str) -> list[MeasuredPlot]:
        """The plots with their masses among their values, or with a status that says why not."""
        mismatches = [self._other_kind(plot) for plot in plots if plot.is_ok]
        if self.predictor and mismatches and all(mismatches):
            raise PhytomassError(
                f"{self.file.name} cannot be used on {scan_name}: {mismatches[0]}. The two give "
                "different heights and indices for one canopy, so train a model on this kind of scan."
            )
        predicted = [self._predict(plot) if plot.is_ok else plot for plot in plots]
        if refused := len(mismatches) - sum(plot.is_ok for plot in predicted):
            log.warning(
                "%d plots are too unlike the model's training plots and are left NULL; see `status`.",
                refused,
            )
        return predicted

    def columns(self, plots: list[MeasuredPlot]) -> dict[str, Any]:
        """The traits and masses of plots that `predict` gave."""
        unit = self.predictor.unit if self.predictor else None
        return {
            **trait_columns(plots),
            **dict(zip(_MASSES, value_table(plots, _MASSES).T, strict=True)),
            "agb_unit": [unit if plot.is_ok else None for plot in plots],
            "agb_rel": value_table(plots, ["agb_rel"])[:, 0],
        }

    def _other_kind(self, plot: MeasuredPlot) -> str | None:
        """Why the model does not suit this kind of scan. One that records no kind is for LiDAR."""
        for_surfaces = self.file.about.get("scan") == "surface"
        if plot.is_surface in (None, for_surfaces):
            return None
        kinds = ("LiDAR", "a surface model")
        fitted, scanned = kinds[for_surfaces], kinds[not for_surfaces]
        return f"the model was fitted to {fitted}, and the scan is {scanned}"

    def _predict(self, plot: MeasuredPlot) -> MeasuredPlot:
        if mismatch := self._other_kind(plot):
            return replace(plot, status=f"another kind of scan: {mismatch}")
        predictor, values, height = self.predictor, dict(plot.values), plot.values["h_p95"]
        if self.file.about.get("pretrained") and not plot.is_surface and height < TALLEST_CROP:
            values["agb_rel"] = 100 * values[BIONET_MASS]
        refusal = predictor.refusal(values) if predictor else None
        if not refusal and (predictor.needs() if predictor else {"agb_rel"}) - values.keys():
            refusal = f"outside the training range: h_p95 {height:.3g} is too tall for this BioNet"
        if predictor and not refusal:
            values |= dict(zip(_MASSES, predictor.predict(values), strict=True))
        return replace(plot, status=refusal or plot.status, values=values)
