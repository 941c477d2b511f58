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
from .shape import AXIS, NORMAL, SCALE, SPREAD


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
    neighbours = part_of(level, "neighbours", features)[rows]
    codes = _position_codes(part_of(level, "frames", features), neighbours, rows)
    return pool(features, functional.leaky_relu(codes @ embedding, SLOPE), scorer, neighbours)


def part_of(level: Level, name: str, beside: Tensor) -> Tensor:
    """One of the level's arrays, sent once to the device of `beside`."""
    key = f"{name} {beside.device}"
    if key not in level.on_device:
        level.on_device[key] = torch.from_numpy(getattr(level, name)).to(beside.device)
    tensor: Tensor = level.on_device[key]
    return tensor


def _position_codes(frames: Tensor, neighbours: Tensor, rows: slice) -> Tensor:
    own, others = frames[rows, None], functional.embedding(neighbours, frames)
    offsets = (others[..., :3] - own[..., :3]) * own[..., SCALE, None]
    columns = [torch.ones_like(offsets[..., 0]), *offsets.unbind(dim=2), offsets.norm(dim=2)]
    columns.append(others[..., SPREAD] - own[..., SPREAD])
    for start in (AXIS, NORMAL):
        mine, theirs = own[..., start : start + 3], others[..., start : start + 3]
        pairs = ((mine, offsets), (theirs, offsets), (mine, theirs))
        columns += [(first * second).sum(dim=2).abs() for first, second in pairs]
    return torch.stack(columns, dim=2)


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
