"""RandLA-Net's building blocks. Outside training they work on blocks of rows that fit the cache."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..parallel import for_blocks
from .attention import attend, part_of, pool
from .fused import SLOPE
from .pyramid import Level
from .shape import POSITION_CODE


class Unit(nn.Module):
    """A linear layer, batch normalisation and a leaky ReLU; one product when not training."""

    def __init__(self, inputs: int, outputs: int, *, activate: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs, eps=1e-6, momentum=0.05)
        self.activate = activate

    def train(self, mode: bool = True) -> "Unit":
        if not mode:
            norm: Any = self.norm
            with torch.no_grad():
                gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
                weight = (self.linear.weight.T * gain).contiguous()
                self.folded = (norm.bias - norm.running_mean * gain, weight)
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.linear(x)) if self.training else self.folded[0].addmm(x, self.folded[1])
        return functional.leaky_relu_(x, SLOPE) if self.activate else x


class RelativePooling(nn.Module):
    """The compact preset's: the position code is scaled to each neighbourhood."""

    block = 4096

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(POSITION_CODE, width // 2) * 0.4)
        self.scorer = nn.Parameter(torch.randn(width, width) * 0.5 / width**0.5)
        self.mlp = Unit(width, outputs)

    def forward(self, features: Tensor, level: Level, rows: slice) -> Tensor:
        return self.mlp.forward(attend(features, self.embedding, self.scorer, level, rows))


class AbsolutePooling(nn.Module):
    """The paper's: the code holds coordinates, and the second round embeds the first's further."""

    def __init__(self, width: int, outputs: int, earlier: "AbsolutePooling | None" = None) -> None:
        super().__init__()
        self.lse = Unit(width // 2 if earlier else 10, width // 2)
        self.scorer = nn.Parameter(torch.randn(width, width) * 0.5 / width**0.5)
        self.mlp = Unit(width, outputs)
        self._units = (
            [earlier.lse, self.lse] if earlier else [self.lse]
        )  # a list is not saved twice
        self.block = max(16384 // width, 64)

    def forward(self, features: Tensor, level: Level, rows: slice) -> Tensor:
        neighbours = part_of(level, "neighbours", features)[rows]
        xyz = part_of(level, "frames", features)
        others = functional.embedding(neighbours, xyz)
        centres = xyz[rows, None].expand_as(others)
        offsets = centres - others
        code = torch.cat(
            [offsets.norm(dim=2, keepdim=True), offsets, centres, others], dim=2
        ).flatten(0, 1)
        for unit in self._units:
            code = unit(code)
        return self.mlp.forward(
            pool(features, code.unflatten(0, neighbours.shape), self.scorer, neighbours)
        )


def by_blocks(
    owner: nn.Module, compute: Callable[[slice], Tensor], count: int, size: int = 4096
) -> Tensor:
    """`compute` over `count` rows. Training takes them at once, for the batch statistics."""
    if owner.training or count <= size:
        return compute(slice(0, count))
    first = compute(slice(0, 1))
    result = first.new_empty(count, first.shape[1])

    @torch.no_grad()  # each thread has its own gradient mode
    def fill(start: int, stop: int) -> None:
        result[start:stop] = compute(slice(start, stop))

    for_blocks(fill, count, size if first.is_cpu else 8 * size)
    return result
