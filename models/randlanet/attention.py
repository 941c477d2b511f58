"""RandLA-Net's local spatial encoding and attentive pooling, as one differentiable operation.

`features` is (n, half), `embedding` (POSITION_CODE, half) and `scorer` (2·half, 2·half).
The result is (rows, 2·half).
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .fused import SLOPE, attend_backward, attend_forward
from .pyramid import Level
from .shape import position_codes


def attend(
    features: Tensor, embedding: Tensor, scorer: Tensor, level: Level, rows: slice
) -> Tensor:
    if features.device.type != "cpu":
        return attend_with_torch(features, embedding, scorer, level, rows)
    padded = functional.pad(embedding, (features.shape[1], 0))
    pooled: Tensor = _Fused.apply(features.contiguous(), padded, scorer, level, rows)
    return pooled


def attend_with_torch(
    features: Tensor, embedding: Tensor, scorer: Tensor, level: Level, rows: slice
) -> Tensor:
    codes = position_codes(level.frames, level.neighbours, rows.start, rows.stop)
    embedded = functional.leaky_relu(torch.from_numpy(codes).to(features) @ embedding, SLOPE)
    return pool(features, embedded, scorer, neighbours_of(level, rows, features))


def neighbours_of(level: Level, rows: slice, beside: Tensor) -> Tensor:
    return torch.from_numpy(level.neighbours[rows]).to(beside.device)


def pool(features: Tensor, embedded: Tensor, scorer: Tensor, neighbours: Tensor) -> Tensor:
    """A softmax over the neighbours for each channel of [their features, their embedded code]."""
    values = torch.cat([functional.embedding(neighbours, features), embedded], dim=2)
    return ((values @ scorer).softmax(dim=1) * values).sum(dim=1)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, features: Tensor, embedding: Tensor, scorer: Tensor, level: Level, rows: slice
    ) -> Tensor:
        arrays = [tensor.detach().numpy() for tensor in (features, embedding, scorer)]
        context.arguments = (*arrays, level.frames, level.neighbours, rows.start)
        pooled = torch.empty(rows.stop - rows.start, len(scorer))
        attend_forward(*context.arguments, pooled.numpy())
        return pooled

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = attend_backward(*context.arguments, upstream[0].contiguous().numpy())
        return *map(torch.from_numpy, gradients), None, None
