"""Products of small matrices within a kernel, where a call to BLAS would cost more than the work."""

import numpy as np

from .array_types import Array32
from .formulas import formula
from .lanes import LANES, MANY_REGISTERS, Lanes, load, splat, store

Four = tuple[Lanes, Lanes, Lanes, Lanes]


@formula
def multiply(left: Array32, right: Array32, out: Array32, first_column: int, add: bool) -> None:
    """The last columns of `left` times `right`, for rows in fours and columns in sixteens."""
    column = first_column // LANES * LANES
    while MANY_REGISTERS and column + LANES < out.shape[1]:
        _multiply_strip(left, right, out, column, add, True)
        column += 2 * LANES
    while column < out.shape[1]:
        _multiply_strip(left, right, out, column, add, False)
        column += LANES


@formula
def _multiply_strip(
    left: Array32, right: Array32, out: Array32, column: int, add: bool, two: bool
) -> None:
    width, skipped = out.shape[1], left.shape[1] - len(right)
    for row in range(0, len(left), 4):
        at = row * width + column
        first, second = _load_four(out, at, add), _load_four(out, at + LANES, add and two)
        for inner in range(len(right)):
            place = np.uint64(skipped + inner)
            factors = (
                splat(left[np.uint64(row), place]),
                splat(left[np.uint64(row + 1), place]),
                splat(left[np.uint64(row + 2), place]),
                splat(left[np.uint64(row + 3), place]),
            )
            first = _add_products(first, factors, load(right, inner * width + column))
            if two:
                second = _add_products(second, factors, load(right, inner * width + column + LANES))
        for offset in range(4):
            store(out, at + offset * width, first[offset])
            if two:
                store(out, at + offset * width + LANES, second[offset])


@formula
def _load_four(rows: Array32, at: int, wanted: bool) -> Four:
    if not wanted:
        return splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    step = rows.shape[1]
    return (
        load(rows, at),
        load(rows, at + step),
        load(rows, at + 2 * step),
        load(rows, at + 3 * step),
    )


@formula
def _add_products(sums: Four, factors: Four, weight: Lanes) -> Four:
    a, b, c, d = sums
    return (
        a + factors[0] * weight,
        b + factors[1] * weight,
        c + factors[2] * weight,
        d + factors[3] * weight,
    )
