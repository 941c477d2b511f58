"""The work of `biomass` and `choosecuts`."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ... import PhytomassError
from ...lidar.common import log
from ...lidar.predictors import predictors_for
from ...lidar.traits import Settings
from ...models.calibration.predictor import Predictor
from ...models.calibration.selection import most_informative
from ...models.files import BUNDLED, interpreting, load_model_file
from ..base import Run
from ..biomass import Biomass
from ..choosecuts import ChooseCuts
from .describing import BIONET, TALLEST_CROP, Describe, torch_threads
from .measuring import PlotSet, Row, are_surfaces, require_plots, trait_columns, value_table

_MASSES = ("agb", "agb_lo", "agb_hi")


def predict_biomass(job: Biomass, run: Run) -> int:
    path = job.model or BUNDLED / "biomass.safetensors"
    model = load_model_file(path, "biomass")
    with interpreting(path):
        predictor = Predictor(**model.about["predictor"]) if "predictor" in model.about else None
    if predictor is None:
        log.warning(
            "Without a calibrated MODEL there is no mass: `agb` is NULL, and `agb_rel` is an index."
        )
    elif job.trees not in (None, predictor.trees):
        raise PhytomassError(
            f"CANOPY is {job.canopy}, but {path.name} was fitted to plots measured as "
            f"{'forest' if predictor.trees else 'crop'}. Leave CANOPY at auto."
        )
    plots = PlotSet(job, run)
    settings = Settings(
        min_coverage=job.min_coverage, trees=predictor.trees if predictor else job.trees
    )
    describe = Describe(
        settings, predictor is not None, model if model.arrays else None, job.device
    )
    with torch_threads(job.device if model.arrays else None, job.scheduler):
        rows = plots.measure(settings, describe, run.part(0, 0.9 if job.raster else 1))
    measured = sum(row.is_ok for row in rows)
    others = [_other_kind(row, model.about) for row in rows if row.is_ok]
    if predictor and others and all(others):
        raise PhytomassError(
            f"{path.name} cannot be used on {job.input.name}: {others[0]}. The two give different "
            "heights and indices for one canopy, so train a model on this kind of scan."
        )
    for row in rows:
        if row.is_ok:
            _estimate(row, predictor, model.about)
    predicted = sum(row.is_ok for row in rows)
    if predicted < measured:
        log.warning(
            "%d plots are too unlike the model's training plots and are left NULL; see `status`.",
            measured - predicted,
        )
    columns = trait_columns(rows) | dict(zip(_MASSES, value_table(rows, _MASSES).T, strict=True))
    columns["agb_unit"] = [predictor.unit if predictor and row.is_ok else None for row in rows]
    columns["agb_rel"] = value_table(rows, ["agb_rel"])[:, 0]
    plots.write(columns, job.output, phytomass_model=model.checksum)
    if job.raster:
        band = ("agb", predictor.unit) if predictor else ("agb_rel", "index")
        _write_map(
            job.raster, plots, rows, band, run.provenance | {"phytomass_model": model.checksum}
        )
    return predicted


def _other_kind(row: Row, about: dict[str, Any]) -> str | None:
    """Why the model does not suit this kind of scan. One that records no kind was fitted to LiDAR."""
    for_surfaces = about.get("scan") == "surface"
    if row.is_surface in (None, for_surfaces):
        return None
    kinds = ("LiDAR", "a surface model")
    return (
        f"the model was fitted to {kinds[for_surfaces]}, and the scan is {kinds[not for_surfaces]}"
    )


def _estimate(row: Row, predictor: Predictor | None, about: dict[str, Any]) -> None:
    values = row.values
    if mismatch := _other_kind(row, about):
        row.status = f"another kind of scan: {mismatch}"
        return
    if about.get("pretrained") and not row.is_surface and values["h_p95"] < TALLEST_CROP:
        values["agb_rel"] = 100 * values[BIONET]
    refusal = predictor.refusal(values) if predictor else None
    if refusal is None and (
        "agb_rel" not in values if predictor is None else predictor.needs() - values.keys()
    ):
        refusal = (
            f"outside the training range: h_p95 {values['h_p95']:.3g} is too tall for this BioNet"
        )
    if refusal:
        row.status = refusal
    elif predictor:
        values |= dict(zip(_MASSES, predictor.predict(values), strict=True))


def _write_map(
    path: Path, plots: PlotSet, rows: list[Row], band: tuple[str, str], provenance: dict[str, str]
) -> None:
    """Each plot's value, shared among its windows as BioNet weighs them."""
    from ...lidar.rasters import write_patches

    frame, shapes, values = plots.frames[0], [], []
    for row, own in zip(rows, plots.frames, strict=True):
        if not row.is_ok:
            continue
        pieces, shares = np.array([row.outline]), np.ones(1)
        if row.extra:
            pieces = np.r_[pieces, shapely.intersection(shapely.box(*row.extra[0].T), row.outline)]
            shares = np.r_[shares, row.extra[1] / row.values[BIONET]]
        shapes += list(
            shapely.transform(
                row.to_local(pieces),
                lambda xy, own=own: frame.from_map(own.to_map(xy, own.crs), own.crs),
            )
        )
        values += list(shares * row.values[band[0]])
    if not shapes:
        raise PhytomassError(
            "No plot has a value, so there is no map. Run without RASTER and read `status`."
        )
    write_patches(path, frame, np.array(shapes), np.array(values), band, provenance)


def choose_cuts(job: ChooseCuts, run: Run) -> None:
    plots, settings = PlotSet(job, run), Settings(min_coverage=job.min_coverage, trees=job.trees)
    rows = plots.measure(settings, Describe(settings))
    require_plots(rows, job.count, f"COUNT={job.count}")
    usable, names = np.flatnonzero([row.is_ok for row in rows]), predictors_for(are_surfaces(rows))
    chosen = usable[most_informative(value_table(rows, names)[usable], job.count)]
    plots.keep(np.sort(chosen))
    columns = trait_columns([rows[index] for index in np.sort(chosen)])
    plots.write(columns | {"cut_rank": np.argsort(chosen) + 1}, job.output)
