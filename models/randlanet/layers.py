"""RandLA-Net's building blocks. Inference takes rows in blocks that fit the cache or the GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...compute.threads import for_blocks
from .attention import attend, attend_fused, padded, pool, position_codes
from .fused import SLOPE
from .position_codes import POSITION_CODE, absolute_code
from .pyramid import NEIGHBOURS, Level

_CACHED_NUMBERS = 262_144
_CHANNEL_BYTES, _CODE_BYTES = 16, 160  # the most that torch holds for each neighbour as it pools


class Unit(nn.Module):
    """A linear layer, batch normalisation and a leaky ReLU; one product once its statistics are set."""

    def __init__(self, inputs: int, outputs: int, *, activate: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs, eps=1e-6, momentum=0.05)
        self.activate = activate

    def train(self, mode: bool = True) -> "Unit":
        if not mode:
            with torch.no_grad():
                self.folded = self._fold()
        return super().train(mode)

    def _fold(self) -> tuple[Tensor, Tensor]:
        norm: Any = self.norm
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return norm.bias - norm.running_mean * gain, (self.linear.weight.T * gain).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        if self.norm.training and len(x) > 1:  # a small batch may thin to one point
            x = self.norm(self.linear(x))
        else:
            bias, weight = self._fold() if self.training else self.folded
            x = bias.addmm(x, weight)
        return functional.leaky_relu_(x, SLOPE) if self.activate else x


class RelativePooling(nn.Module):
    """The compact preset's: the position code is scaled to each neighbourhood."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(POSITION_CODE, width // 2) * 0.4)
        self.scorer = nn.Parameter(torch.randn(width, width) * 0.5 / width**0.5)
        self.mlp = Unit(width, outputs)

    def prepare(self, features: Tensor, level: Level) -> Tensor:
        return features

    def forward(self, features: Tensor, level: Level, rows: slice) -> Tensor:
        return self.mlp.forward(attend(features, self.embedding, self.scorer, level, rows))


class AbsolutePooling(nn.Module):
    """The paper's: the code holds coordinates, and the second round embeds the first's further."""

    def __init__(self, width: int, outputs: int, earlier: "AbsolutePooling | None" = None) -> None:
        super().__init__()
        self.lse = Unit(width // 2 if earlier else 10, width // 2)
        self.scorer = nn.Parameter(torch.randn(width, width) * 0.5 / width**0.5)
        self.mlp = Unit(width, outputs)
        self._units = [earlier.lse, self.lse] if earlier else [self.lse]  # a list is not saved

    def _is_fused(self, level: Level) -> bool:
        # Training needs the statistics of the embedded code, which the kernel never holds.
        return level.backend.uses_kernels and not self.training

    def prepare(self, features: Tensor, level: Level) -> Tensor:
        """The features as `forward` takes them: for the kernel, with their share of the scores."""
        if not self._is_fused(level):
            return features
        return torch.cat([features, features @ self.scorer[: features.shape[1]]], dim=1)

    def forward(self, features: Tensor, level: Level, rows: slice) -> Tensor:
        if self._is_fused(level):
            first, *further = (padded(torch.vstack(unit.folded)) for unit in self._units)
            first = functional.pad(first, (0, 0, 0, POSITION_CODE - len(first)))
            return self.mlp.forward(
                attend_fused(features, first, self.scorer, level, rows, True, *further)
            )
        code, neighbours = position_codes(absolute_code, level, rows), level.neighbours[rows]
        for unit in self._units:
            code = unit(code.flatten(0, 1)).unflatten(0, neighbours.shape)
        return self.mlp.forward(pool(features, code, self.scorer, neighbours))


def by_blocks(
    owner: nn.Module, level: Level, compute: Callable[[slice], Tensor], count: int, width: int
) -> Tensor:
    """`compute` over `count` rows, each of which may hold `width` channels for every neighbour.

    Training takes them at once, for the batch statistics.
    """
    uses_kernels, row_bytes = level.backend.uses_kernels, _CHANNEL_BYTES * width + _CODE_BYTES
    if uses_kernels:
        size = max(_CACHED_NUMBERS // width, 256)
    else:
        size = max(level.backend.memory_budget // (NEIGHBOURS * row_bytes), 1)
    if owner.training or count <= size:
        return compute(slice(0, count))
    first = compute(slice(0, 1))
    shape = count, first.shape[1]
    # numpy asks for huge pages, which take far fewer faults to fill.
    result = (
        torch.from_numpy(np.empty(shape, np.float32)) if uses_kernels else first.new_empty(shape)
    )

    @torch.no_grad()  # each thread has its own gradient mode
    def fill(start: int, stop: int) -> None:
        result[start:stop] = compute(slice(start, stop))

    for_blocks(fill, count, size, threads=uses_kernels)
    return result
