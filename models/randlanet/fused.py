"""Attentive pooling and its gradient as CPU kernels, one point at a time within the cache.

`attention.pool` is the definition that these are tested against. Embeddings are padded here to the
full width, with zeros where the neighbours' features go.
"""

import numpy as np

from ...compute.array_types import Array32, Integers
from ...compute.formulas import formula
from ...compute.lanes import (
    LANES,
    Lanes,
    aligned,
    copy_eight,
    exp_of_negative,
    gather_rows,
    kernel,
    load,
    maximum,
    splat,
    splat_row,
    store,
    where_less,
)
from ...compute.products import multiply
from .architecture import NEIGHBOURS, POSITION_CODE, SLOPE
from .position_codes import absolute_code, relative_code


@formula
def _fill_code(
    frames: Array32, neighbours: Integers, point: int, absolute: bool, code: Array32
) -> None:
    """`code` is (POSITION_CODE, NEIGHBOURS), and keeps the ones in its first row."""
    own, others = splat_row(frames, point), gather_rows(frames, neighbours, point * NEIGHBOURS)
    rows = (*absolute_code(own, others), splat(0.0)) if absolute else relative_code(own, others)
    for row in range(POSITION_CODE - 1):
        store(code, (row + 1) * NEIGHBOURS, rows[row])


@formula
def _activate(source: Array32, target: Array32, half: int) -> None:
    width = source.shape[1]
    for column in range(half // LANES * LANES, width, LANES):
        for rank in range(NEIGHBOURS):
            value = load(source, rank * width + column)
            store(target, rank * width + column, maximum(value, value * splat(SLOPE)))


@formula
def _gather(
    source: Array32, neighbours: Integers, point: int, start: int, count: int, target: Array32
) -> None:
    """`count` columns from `start` of each neighbour's row, into the first columns of `target`."""
    for column in range(0, count, 8):
        for rank in range(NEIGHBOURS):
            at = neighbours[np.uint64(point), rank] * source.shape[1] + start + column
            copy_eight(target, rank * target.shape[1] + column, source, at)


@formula
def _softmax_pool(scores: Array32, values: Array32, column: int) -> tuple[Lanes, Lanes]:
    """Sixteen pooled channels and their softmax's divisor. `scores` is left as its numerators."""
    width = scores.shape[1]
    peak = load(scores, column)
    for rank in range(1, NEIGHBOURS):
        peak = maximum(peak, load(scores, rank * width + column))
    total = pooled = splat(0.0)
    for rank in range(NEIGHBOURS):
        at = rank * width + column
        weight = exp_of_negative(load(scores, at) - peak)
        store(scores, at, weight)
        total, pooled = total + weight, pooled + weight * load(values, at)
    return pooled / total, total


@kernel
def attend_forward(
    features: Array32,
    embedding: Array32,
    scorer: Array32,
    frames: Array32,
    neighbours: Integers,
    start: int,
    out: Array32,
    absolute: bool,
    further: Array32,
) -> None:
    """`further` is a second embedding, with its bias as the first row; or it has no rows.

    A row of `features` may go on with its product with the scorer's first half, which is then not
    worked out again for each point that has it as a neighbour.
    """
    width, half = len(scorer), len(scorer) // 2
    code = np.ones((POSITION_CODE, NEIGHBOURS), np.float32)
    values, scores = aligned(NEIGHBOURS, width), aligned(NEIGHBOURS, width)
    is_scored = features.shape[1] > half
    by_neighbour, weights = code.T, further[1:]
    rest = scorer[half if is_scored else 0 :]
    for row in range(len(out)):
        _fill_code(frames, neighbours, start + row, absolute, code)
        multiply(by_neighbour, embedding, values, half, False)
        _activate(values, values, half)
        if len(further):
            for column in range(half // LANES * LANES, width, LANES):
                for rank in range(NEIGHBOURS):
                    store(scores, rank * width + column, load(further, column))
            multiply(values, weights, scores, half, True)
            _activate(scores, values, half)
        _gather(features, neighbours, start + row, 0, half, values)
        if is_scored:
            _gather(features, neighbours, start + row, half, width, scores)
        multiply(values, rest, scores, 0, is_scored)
        for column in range(0, width, LANES):
            store(out, row * width + column, _softmax_pool(scores, values, column)[0])


@kernel
def attend_backward(
    features: Array32,
    embedding: Array32,
    scorer: Array32,
    frames: Array32,
    neighbours: Integers,
    start: int,
    d_out: Array32,
) -> tuple[Array32, Array32, Array32]:
    """Gradients of the first three arguments, for the compact preset.

    The forward pass is redone: cheaper than storing.
    """
    width, half = len(scorer), features.shape[1]
    code = np.ones((POSITION_CODE, NEIGHBOURS), np.float32)
    values, scores = aligned(NEIGHBOURS, width), aligned(NEIGHBOURS, width)
    d_values = aligned(NEIGHBOURS, width)
    d_features = np.zeros(features.shape, np.float32)
    d_embedding, d_scorer = aligned(POSITION_CODE, width), aligned(width, width)
    by_neighbour, by_channel, transposed = code.T, values.T, scorer.T.copy()
    for row in range(len(d_out)):
        _fill_code(frames, neighbours, start + row, False, code)
        multiply(by_neighbour, embedding, values, half, False)
        _activate(values, values, half)
        _gather(features, neighbours, start + row, 0, half, values)
        multiply(values, scorer, scores, 0, False)
        for column in range(0, width, LANES):
            pooled, total = _softmax_pool(scores, values, column)
            upstream = load(d_out, row * width + column) / total
            for at in range(column, values.size, width):
                direct = load(scores, at) * upstream
                store(d_values, at, direct)
                store(scores, at, direct * (load(values, at) - pooled))  # now their gradient
        multiply(scores, transposed, d_values, 0, True)
        multiply(by_channel, scores, d_scorer, 0, True)
        for rank in range(NEIGHBOURS):
            other = np.uint32(neighbours[start + row, rank])
            for column in range(half):
                d_features[other, column] += d_values[rank, column]
        for at in range(0, values.size, LANES):
            slope = where_less(load(values, at), splat(0.0), splat(SLOPE), splat(1.0))
            store(d_values, at, load(d_values, at) * slope)
        multiply(code, d_values, d_embedding, half, True)
    return d_features, d_embedding, d_scorer
