"""Each plot's row and column in its trial, from its fields or else from its polygon."""

import re

import numpy as np
import shapely

from ..compute.array_types import Array
from ..lidar.frame import frame_around
from ..lidar.io.vectors import Layer
from ..lidar.plots import plot_axes
from ..messages import PhytomassError
from .field_books import levels, numbers


def counted(table: Layer, field: str) -> Array:
    """Positions as numbers, though they may be written R1, R2 or A, B. NaN where there is none."""
    names, codes = levels(table, field)
    labelled = [re.fullmatch(r"([^\W\d]+)[ _-]?(\d+)", name) for name in names]
    if names and all(re.fullmatch("[A-Za-z]{1,2}", name) for name in names):
        letters = ([ord(letter) - ord("@") for letter in name.upper()] for name in names)
        places = [26 * sum(each[:-1]) + each[-1] for each in letters]
    elif all(labelled) and len({match[1].lower() for match in labelled if match}) == 1:
        places = [int(match[2]) for match in labelled if match]
    else:
        return numbers(table, field)
    return np.array([*places, np.nan])[codes]


def grid_positions(plots: Layer) -> tuple[Array, Array]:
    """Rows from the south and columns from the west, along the plots' own sides, from 1."""
    has_area = shapely.area(plots.geometry) > 0
    shapes = shapely.force_2d(plots.geometry[has_area])
    frame = frame_around(shapely.get_coordinates(shapes[:1]), plots.crs)
    shapes = shapely.transform(shapes, lambda xy: frame.from_map(xy, plots.crs))
    cosines, sines = plot_axes(shapes)[:, 0].T
    turn = np.angle(np.sum((cosines + 1j * sines) ** 4)) / 4  # sides repeat every quarter turn
    axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    low, high = np.hsplit(shapely.bounds(shapely.transform(shapes, lambda xy: xy @ axes)), 2)
    positions = np.full((2, len(plots)), np.nan)
    for axis, size in enumerate(np.median(high - low, axis=0)):
        positions[axis, has_area] = _lines((low + high)[:, axis] / 2, size, plots.name)
    return positions[1], positions[0]


def _lines(centres: Array, size: float, name: str) -> Array:
    """The number of the line that each centre is in. A line with no plots keeps its number."""
    rising = np.sort(centres)
    firsts = np.flatnonzero(np.diff(rising, prepend=-np.inf) > size / 3)
    starts, ends = rising[firsts], rising[np.r_[firsts[1:], 0] - 1]
    if (ends - starts > 0.75 * size).any():
        raise PhytomassError(
            f"The plots of {name} do not lie in rows and columns. Set ROW_FIELD and COLUMN_FIELD."
        )
    steps = np.diff(starts + ends)
    steps = np.maximum(np.round(steps / np.median(steps)), 1) if len(steps) else steps
    return np.r_[1, steps].cumsum()[np.searchsorted(starts, centres, "right") - 1]
