"""In a surface model, soil is what runs straight: an alley, a furrow or a headland has a line along
which it is smooth to a few millimetres for metres on end, and a canopy has none.
"""

import numpy as np

from ...compute.array_types import Array, Integers
from ...compute.kernels import kernel
from .pyramid import SELF, Indices
from .scan import Scan

_LENGTH, _PIECES, _BEARINGS = 3.0, 6, 16  # a line's metres, its pieces, and the lines tried


def line_misfits(scan: Scan, values: Array, cells: Indices) -> Array:
    """For each of `cells`, the least standard deviation of `values` about a straight line, along
    any line through it. Each piece of a line is averaged first, so that mere noise counts little.
    """
    length = min(max(_LENGTH, _PIECES * scan.size), 0.8 * scan.pyramid.span)
    steps = max(round(length / _PIECES / scan.size), 1)
    return np.asarray(_misfits(scan.pyramid.levels[0].neighbours, values, cells, steps))


@kernel
def _misfits(neighbours: Integers, values: Array, cells: Integers, steps: int) -> Array:
    least, means = np.full(len(cells), np.inf), np.empty(_PIECES)
    places = np.arange(_PIECES) - (_PIECES - 1) / 2
    for bearing in range(_BEARINGS):
        east, north = np.cos(np.pi * bearing / _BEARINGS), np.sin(np.pi * bearing / _BEARINGS)
        along = np.arange(_PIECES // 2 * steps + 1)
        columns, rows = np.rint(along * east), np.rint(along * north)
        moves = (3 * np.diff(columns) + np.diff(rows)).astype(np.int64)
        for index in range(len(cells)):
            means[:] = 0
            for way in (-1, 1):
                cell = cells[index]
                for step in range(len(moves)):
                    cell = neighbours[cell, SELF + way * moves[step]] if cell >= 0 else -1
                    piece = _PIECES // 2 + (step // steps if way > 0 else -1 - step // steps)
                    means[piece] += values[cell] - values[cells[index]] if cell >= 0 else np.nan
            total = tilt = squares = spread = 0.0
            for piece in range(_PIECES):
                mean = means[piece] / steps
                total, tilt = total + mean, tilt + mean * places[piece]
                squares, spread = squares + mean * mean, spread + places[piece] ** 2
            misfit = (squares - total**2 / _PIECES - tilt**2 / spread) / (_PIECES - 2)
            if misfit < least[index]:
                least[index] = misfit
    return np.sqrt(np.maximum(least, 0.0))
