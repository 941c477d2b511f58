"""Phytomass on arrays alone. Every cloud here is an (n, 3) array of x, y and z in metres, with Z up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .algorithms.biomass import Biomass
from .algorithms.framework.python_api import hosted
from .algorithms.trainbiomass import TrainBiomass
from .canopy.calibration import training
from .canopy.measuring import MeasuredPlot, Measurer, trait_columns
from .canopy.plot_sets import PlotSet
from .canopy.prediction import BiomassModel
from .canopy.traits import Settings
from .compute.array_types import Array, Array32
from .lidar.cloud import CloudSource
from .lidar.io.in_memory import as_cloud_file
from .lidar.terrain.choice import Ground, read_terrain
from .messages import PhytomassError
from .models.files import ModelFile
from .trees.classifier import Classifier, loading

__all__ = [
    "ModelFile",
    "PointHeights",
    "calibrate",
    "classify_points",
    "find_terrain",
    "measure_canopy",
    "predict",
]


@dataclass(frozen=True)
class PointHeights:
    """Each array has a value in metres for each point. The first two are NaN where the terrain is a guess."""

    height: Array  # above the terrain
    terrain: Array  # its elevation under the point
    error: Array  # the standard error of that elevation


@hosted
def classify_points(
    xyz: ArrayLike, *, model: str | Path | ModelFile | None = None, device: str = "auto"
) -> Array32:
    """Each point's probability of being wood, or NaN for the ground. `leafwood` calls 0.5 or more wood."""
    device = Biomass.parse("device", device)
    with loading(Biomass.parse("model", model), device) as loaded:
        return Classifier(loaded, device).classify(_source("xyz", xyz).open()).probabilities()


@hosted
def find_terrain(xyz: ArrayLike) -> PointHeights:
    """The terrain under a scan, from the bare soil that the scan itself shows."""
    cloud = _source("xyz", xyz).open()
    terrain, base = read_terrain(cloud), cloud.frame.origin[2]
    local = np.asarray(xyz, float)[:, :3] - cloud.frame.origin
    rows = terrain.rows_at(local)
    under = terrain.elevations(local, rows)
    return PointHeights(local[:, 2] - under, under + base, terrain.support.error[rows])


@hosted
def measure_canopy(plot: ArrayLike, *, canopy: str = "auto") -> dict[str, Any]:
    """The `status` and traits of one plot, whose z is height above the terrain.

    The plot's outline is the convex hull of its points. `canopy` is "auto", "crop" or "forest".
    """
    measurer = Measurer(Settings.for_canopy(Biomass.parse("canopy", canopy)))
    columns = trait_columns(_measure([plot], measurer))
    return {name: np.asarray(column).item() for name, column in columns.items()}


@hosted
def calibrate(
    plots: Sequence[ArrayLike],
    masses: ArrayLike,
    *,
    unit: str = "g/m2",
    groups: Sequence[Any] | None = None,
    predictor: str = "auto",
    seed: int = 0,
    device: str = "auto",
) -> ModelFile:
    """A biomass model, from plots as `measure_canopy` takes them and their masses for each unit of area.

    A mass of NaN means that the plot was not cut. Plots that share a value of `groups`, such as a
    site, stay in one fold of the cross-validation. Its errors are in `model.about["scores"]`, and
    `model.save(path)` writes a file for `biomass`. The other keys are those of `trainbiomass`.
    """
    weighed = np.asarray(masses, float)
    if weighed.shape != (len(plots),) or (groups is not None and len(groups) != len(plots)):
        raise PhytomassError(f"There are {len(plots)} plots, and each needs one mass and group.")
    if (weighed < 0).any() or np.isinf(weighed).any():
        raise PhytomassError(
            "A mass is negative or infinite. Give NaN for a plot that was not cut."
        )
    keys = {"unit": unit, "predictor": predictor, "seed": seed, "device": device}
    method = training.Method(**{key: TrainBiomass.parse(key, value) for key, value in keys.items()})
    cut, clouds = np.flatnonzero(np.isfinite(weighed)), list(plots)
    measured = _measure([clouds[row] for row in cut], training.training_measurer(Settings()))
    of_cuts = None if groups is None else list(np.asarray(groups)[cut])
    design = training.Design([str(row) for row in cut], of_cuts)
    return training.calibrate(measured, weighed[cut], method, design).model_file((0, None), {})


@hosted
def predict(
    model: str | Path | ModelFile, plots: Sequence[ArrayLike], *, device: str = "auto"
) -> dict[str, Any]:
    """The columns of `biomass`, such as `status`, `agb`, `agb_lo` and `agb_hi`, with a row for each plot."""
    loaded = BiomassModel.load(Biomass.parse("model", model))
    measured = _measure(plots, loaded.measurer(Settings(), Biomass.parse("device", device)))
    return loaded.columns(loaded.predict(measured, "these plots"))


def _source(name: str, xyz: ArrayLike) -> CloudSource:
    return CloudSource(name, [as_cloud_file(name, np.asanyarray(xyz))], units="m")


def _measure(plots: Sequence[ArrayLike], measurer: Measurer) -> list[MeasuredPlot]:
    sources = [_source(f"plot {number}", xyz) for number, xyz in enumerate(plots)]
    return PlotSet(None, sources, Ground(source="zero")).measure(measurer).plots
