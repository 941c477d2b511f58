"""RandLA-Net's local spatial encoding and attentive pooling: in torch, with the gradient.

`features` is (n, half), `embedding` (POSITION_CODE, half) and `scorer` (2·half, 2·half).
The result is (rows, 2·half).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .architecture import SLOPE
from .fused import attend_backward, attend_forward
from .position_codes import relative_code
from .pyramid import Level


def attend(
    features: Tensor, embedding: Tensor, scorer: Tensor, level: Level, rows: slice
) -> Tensor:
    """The compact preset's, differentiable on any device."""
    if level.backend.uses_kernels:
        padded = functional.pad(embedding, (embedding.shape[1], 0))
        pooled: Tensor = _Fused.apply(features, padded, scorer, level, rows)
        return pooled
    code = position_codes(relative_code, level, rows)
    embedded = functional.linear(code, embedding[1:].T, embedding[0])
    return pool(features, functional.leaky_relu(embedded, SLOPE), scorer, level.neighbours[rows])


def position_codes(code: Callable[[Any, Any], Any], level: Level, rows: slice) -> Tensor:
    """(rows, neighbours, columns of the code)."""
    others = functional.embedding(level.neighbours[rows], level.frames)
    own = level.frames[rows, None].expand_as(others)
    return torch.stack(code(own.unbind(dim=2), others.unbind(dim=2)), dim=2)


def pool(features: Tensor, embedded: Tensor, scorer: Tensor, neighbours: Tensor) -> Tensor:
    """A softmax over the neighbours for each channel of [their features, their embedded code]."""
    values = torch.cat([functional.embedding(neighbours, features), embedded], dim=2)
    # Naming the type keeps mixed precision from widening the two largest arrays.
    weights = (values @ scorer).softmax(dim=1, dtype=values.dtype)
    return (weights * values).sum(dim=1, dtype=values.dtype)


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, features: Tensor, embedding: Tensor, scorer: Tensor, level: Level, rows: slice
    ) -> Tensor:
        context.inputs = (features, embedding, scorer, level.frames, level.neighbours)
        context.start = rows.start
        arrays = _arrays(*context.inputs)
        pooled = scorer.new_empty(rows.stop - rows.start, len(scorer))
        attend_forward(*arrays, rows.start, pooled.numpy(), False, arrays[2][:0])
        return pooled

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = attend_backward(*_arrays(*context.inputs), context.start, *_arrays(*upstream))
        return *map(torch.from_numpy, gradients), None, None
