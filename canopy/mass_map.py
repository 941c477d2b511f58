"""A raster of how each plot's mass is spread within it."""

from functools import partial
from pathlib import Path

import numpy as np
import shapely

from ..compute.array_types import Array
from ..lidar.frame import Frame
from ..lidar.rasters import write_patches
from ..messages import PhytomassError
from .bionet_readings import BIONET_MASS
from .measuring import MeasuredPlot


def write_mass_map(
    path: Path,
    plots: list[MeasuredPlot],
    frames: list[Frame],
    unit: str | None,
    provenance: dict[str, str],
) -> None:
    """Each plot's mass is shared among its windows as BioNet weighs them. With no `unit`, it is the index."""
    field, shapes, values = "agb" if unit is not None else "agb_rel", [], []
    for plot, own in zip(plots, frames, strict=True):
        if not plot.is_ok:
            continue
        pieces, shares = np.array([plot.outline]), np.ones(1)
        if plot.windows:
            boxes = shapely.box(*plot.windows.boxes.T)
            pieces = np.r_[pieces, shapely.intersection(boxes, plot.outline)]
            shares = np.r_[shares, plot.windows.masses / plot.values[BIONET_MASS]]
        shapes += list(shapely.transform(plot.to_local(pieces), partial(_moved, own, frames[0])))
        values += list(shares * plot.values[field])
    if not shapes:
        raise PhytomassError(
            "No plot has a value, so there is no map. Run without RASTER and read `status`."
        )
    band = field, unit or "index"
    write_patches(path, frames[0], np.array(shapes), np.array(values), band, provenance)


def _moved(source: Frame, target: Frame, xy: Array) -> Array:
    return target.from_map(source.to_map(xy, source.crs), source.crs)
