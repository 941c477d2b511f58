"""Write cylinder models tree by tree: as a table with TreeQSM's columns, and as a mesh."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..compute.directions import frames_along, unit
from ..lidar.frame import Frame
from ..lidar.io.csv_files import as_text
from .cylinders import Cylinders

_SIDES = 8


def write_table(stream: BinaryIO, model: Cylinders, frame: Frame, file: str, tree: float) -> None:
    """In metres. Cylinders and branches count from 1, and 0 stands for none."""
    count = len(model.radii)
    rows, axes = np.arange(count), unit(model.ends - model.starts)
    goes_on = (model.branches == model.branches[model.parents]) & (rows > 0)
    extension, position = np.zeros((2, count), int)
    extension[model.parents[goes_on]] = rows[goes_on] + 1
    order = np.argsort(model.branches, kind="stable")
    position[order] = 1 + rows - np.searchsorted(model.branches[order], model.branches[order])
    starts = model.starts + frame.origin * frame.units
    columns: dict[str, Any] = {
        "file": [as_text(file)] * count,
        "tree": np.full(count, tree),
        "id": rows + 1,
        "radius": model.radii.round(5),
        "length": model.lengths.round(4),
        **{f"start.{name}": column.round(4) for name, column in zip("xyz", starts.T, strict=True)},
        **{f"axis.{name}": column.round(5) for name, column in zip("xyz", axes.T, strict=True)},
        "parent": model.parents + 1,
        "extension": extension,
        "added": 1 * ~model.is_measured,
        "UnmodRadius": model.radii.round(5),
        "branch": model.branches + 1,
        "BranchOrder": model.orders,
        "PositionInBranch": position,
    }
    csv.write_csv(pa.table(columns), stream, csv.WriteOptions(include_header=not stream.tell()))


def write_mesh(stream: BinaryIO, model: Cylinders, frame: Frame, name: str) -> None:
    """One object of a Wavefront OBJ file, in the cloud's own coordinates."""
    angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
    across = frames_along(unit(model.ends - model.starts + [0, 0, 1e-9]))[:, :2]
    rings = np.c_[np.cos(angles), np.sin(angles)] @ across * model.radii[:, None, None]
    corners = np.stack([model.starts, model.ends], axis=1)[:, :, None] + rings[:, None]
    corners = corners.reshape(-1, 3) / frame.units + frame.origin
    side, following = np.arange(_SIDES), np.arange(1, _SIDES + 1) % _SIDES
    tube = np.c_[side, following, following + _SIDES, side + _SIDES]
    # Negative numbers count back from the last corner, so each object stands by itself.
    faces = (np.arange(-len(corners), 0, 2 * _SIDES)[:, None, None] + tube).reshape(-1, 4)
    stream.write(f"o {'_'.join(name.split())}\n".encode())
    plain = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    for letter, rows in (("v", corners.round(4)), ("f", faces)):
        columns = [pa.repeat(letter, len(rows)), *rows.T]
        csv.write_csv(pa.table(columns, [""] * len(columns)), stream, plain)
