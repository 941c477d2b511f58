"""Give measured plots their biomass, from a calibrated model or the bundled BioNet."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..messages import PhytomassError, log
from ..models.files import BUNDLED, ModelFile, interpreting, load_model_file
from .bionet_readings import BIONET_MASS, TALLEST_CROP
from .calibration.predictor import Predictor
from .measuring import Cell, MeasuredPlot, Measurer, trait_columns, value_table
from .sums import (
    BARE,
    LEAST_PREDICTED,
    NO_TERRAIN,
    OTHER_KIND,
    PREDICTED,
    SCALED,
    UNLIKE,
    UNSCANNED,
    CellMasses,
    mean_mass,
)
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

    @property
    def calibrated(self) -> Predictor:
        if self.predictor is None:
            raise PhytomassError(
                f"{self.file.name} gives no mass. Make a model with `trainbiomass`."
            )
        return self.predictor

    def borders(self, sides: float | None, ends: float | None) -> tuple[float, float | None]:
        """Those that the user gave, or else those of the model's training."""
        own_sides, own_ends = self.file.about.get("borders", (0.0, None))
        if sides is None:
            if own_sides or own_ends:
                log.info(
                    "The plots lose the border that the model was trained with: %g m.", own_sides
                )
            return own_sides, own_ends if ends is None else ends
        if "borders" in self.file.about and abs(sides) != own_sides:
            log.warning("BUFFER is %g m, but the model was trained with %g m.", sides, own_sides)
        return sides, ends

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
        predictor = self.predictor
        measurer = Measurer(settings, bool(predictor), bionet=bionet, device=device)
        if not (predictor and predictor.area and predictor.most_area):
            return measurer
        most_area = max(3 * predictor.area, 1.2 * predictor.most_area)
        return replace(
            measurer, cell_area=predictor.area, most_area=most_area, most_bare=predictor.most_bare
        )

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
            "agb_model": [self.file.checksum[:12]] * len(plots),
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
        if predictor is None:
            too_tall = f"outside the training range: h_p95 {height:.3g} is too tall for this BioNet"
            return replace(
                plot, status=plot.status if "agb_rel" in values else too_tall, values=values
            )
        if plot.cells:
            mass, margin, share = self._sum(plot.cells)
            missing = f"outside the training range: only {share:.0%} of its cells can be predicted"
            refusal = missing if share < LEAST_PREDICTED else None
        elif not (refusal := predictor.refusal(values)):
            mass, margin = predictor.predict(values)
        if not refusal:
            values |= {"agb": mass, "agb_lo": max(mass - margin, 0), "agb_hi": mass + margin}
        return replace(plot, status=refusal or plot.status, values=values)

    def weigh_cells(self, cells: list[Cell]) -> CellMasses:
        masses, margins, causes = np.array(list(map(self._weigh_cell, cells))).T
        planted = np.array([cell.planted for cell in cells])
        outlines = np.array([cell.outline for cell in cells])
        standing = np.array([cell.standing for cell in cells])
        return CellMasses(
            outlines, standing, planted * masses, planted * margins, causes.astype(int)
        )

    def _sum(self, cells: list[Cell]) -> tuple[float, float, float]:
        weighed = self.weigh_cells(cells)
        areas = shapely.area(weighed.outlines)
        return mean_mass(weighed, areas, areas.sum(), self.calibrated)

    def _weigh_cell(self, cell: Cell) -> tuple[float, float, int]:
        plot, predictor = cell.plot, self.calibrated
        if not cell.planted:
            return 0, 0, BARE
        if not plot.is_ok:
            is_scanned = plot.status not in ("too few points", "partly scanned", "no points")
            return np.nan, np.nan, NO_TERRAIN if is_scanned else UNSCANNED
        if self._other_kind(plot):
            return np.nan, np.nan, OTHER_KIND
        if plot.cells:
            mass, margin, share = self._sum(plot.cells)
            return (
                (mass, margin, PREDICTED) if share >= LEAST_PREDICTED else (np.nan, np.nan, UNLIKE)
            )
        height, (lowest, highest) = plot.values["h_canopy"], predictor.ranges["h_canopy"]
        refusal = predictor.refusal(plot.values)
        # Such as regrowth, or a forest's edge. Without them, few areas would have a total.
        if predictor.mass_by_height and (height < 0.7 * lowest or (refusal and height < highest)):
            slopes = predictor.low_mass_by_height, predictor.mass_by_height
            mass = height * float(np.interp(height, [lowest, (lowest + highest) / 2], slopes))
            return mass, mass, SCALED
        return (np.nan, np.nan, UNLIKE) if refusal else (*predictor.predict(plot.values), PREDICTED)
