"""Attentive pooling and its gradient as CPU kernels, one point at a time within the L1 cache.

`attention.attend_with_torch` is the definition that these are tested against. `embedding` is
padded here to the full width, with zeros where the neighbours' features go.
"""

from typing import Any

import numpy as np

from .lanes import (
    LANES,
    copy_eight,
    exp_of_negative,
    kernel,
    load,
    maximum,
    splat,
    store,
    where_less,
)
from .pyramid import NEIGHBOURS
from .shape import POSITION_CODE, fill_position_code

SLOPE = 0.2


@kernel
def _multiply(left: Any, right: Any, out: Any, keep: float) -> None:
    """out = keep·out + left @ right, for rows in fours and columns in sixteens."""
    width, kept = right.shape[1], splat(keep)
    for row in range(0, left.shape[0], 4):
        for column in range(0, width, LANES):
            at = row * width + column
            a = b = c = d = splat(0.0)
            for inner in range(left.shape[1]):
                factor = load(right, inner * width + column)
                a = a + splat(left[np.uint64(row), inner]) * factor
                b = b + splat(left[np.uint64(row + 1), inner]) * factor
                c = c + splat(left[np.uint64(row + 2), inner]) * factor
                d = d + splat(left[np.uint64(row + 3), inner]) * factor
            store(out, at, a + kept * load(out, at))
            store(out, at + width, b + kept * load(out, at + width))
            store(out, at + 2 * width, c + kept * load(out, at + 2 * width))
            store(out, at + 3 * width, d + kept * load(out, at + 3 * width))


@kernel
def _fill_values(features: Any, neighbours: Any, point: int, values: Any) -> None:
    """Activate the embedded code in `values`, and put each neighbour's features before it."""
    half = features.shape[1]
    for at in range(0, values.size, LANES):
        store(values, at, maximum(load(values, at), load(values, at) * splat(SLOPE)))
    for rank in range(NEIGHBOURS):
        for column in range(0, half, 8):
            source = neighbours[point, rank] * half + column
            copy_eight(values, rank * 2 * half + column, features, source)


@kernel
def _softmax_pool(scores: Any, values: Any, column: int) -> tuple[Any, Any]:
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
    features: Any, embedding: Any, scorer: Any, frames: Any, neighbours: Any, start: int, out: Any
) -> None:
    width = len(scorer)
    code = np.zeros((NEIGHBOURS, POSITION_CODE), np.float32)
    values = np.zeros((NEIGHBOURS, width), np.float32)
    scores = np.zeros((NEIGHBOURS, width), np.float32)
    for row in range(len(out)):
        fill_position_code(frames, neighbours, start + row, code)
        _multiply(code, embedding, values, 0.0)
        _fill_values(features, neighbours, start + row, values)
        _multiply(values, scorer, scores, 0.0)
        for column in range(0, width, LANES):
            store(out, row * width + column, _softmax_pool(scores, values, column)[0])


@kernel
def attend_backward(
    features: Any, embedding: Any, scorer: Any, frames: Any, neighbours: Any, start: int, d_out: Any
) -> tuple[Any, Any, Any]:
    """Gradients of the first three arguments. The forward pass is redone: cheaper than storing."""
    width, half = len(scorer), features.shape[1]
    code = np.zeros((NEIGHBOURS, POSITION_CODE), np.float32)
    values = np.zeros((NEIGHBOURS, width), np.float32)
    scores = np.zeros((NEIGHBOURS, width), np.float32)
    d_values = np.zeros((NEIGHBOURS, width), np.float32)
    d_features = np.zeros(features.shape, np.float32)
    d_embedding = np.zeros(embedding.shape, np.float32)
    d_scorer = np.zeros(scorer.shape, np.float32)
    transposed = scorer.T.copy()
    for row in range(len(d_out)):
        fill_position_code(frames, neighbours, start + row, code)
        _multiply(code, embedding, values, 0.0)
        _fill_values(features, neighbours, start + row, values)
        _multiply(values, scorer, scores, 0.0)
        for column in range(0, width, LANES):
            pooled, total = _softmax_pool(scores, values, column)
            upstream = load(d_out, row * width + column) / total
            for at in range(column, values.size, width):
                direct = load(scores, at) * upstream
                store(d_values, at, direct)
                store(scores, at, direct * (load(values, at) - pooled))  # now their gradient
        _multiply(scores, transposed, d_values, 1.0)
        _multiply(values.T, scores, d_scorer, 1.0)
        for rank in range(NEIGHBOURS):
            other = np.uint32(neighbours[start + row, rank])
            for column in range(half):
                d_features[other, column] += d_values[rank, column]
        for at in range(0, values.size, LANES):
            slope = where_less(load(values, at), splat(0.0), splat(SLOPE), splat(1.0))
            store(d_values, at, load(d_values, at) * slope)
        _multiply(code.T, d_values, d_embedding, 1.0)
    return d_features, d_embedding, d_scorer
