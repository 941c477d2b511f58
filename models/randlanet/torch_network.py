"""RandLA-Net's layers in torch, for training and for a GPU."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .architecture import NEIGHBOURS, POSITION_CODE, SLOPE, Architecture, code_units, layers_of
from .attention import attend, pool, position_codes
from .network import NORM_EPSILON, Network, folded
from .position_codes import absolute_code
from .pyramid import Level

_CHANNEL_BYTES, _CODE_BYTES = 16, 160  # the most that torch holds for each neighbour as it pools


class Unit(nn.Module):
    """A linear layer and batch normalisation: one product, once its statistics are set."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs, eps=NORM_EPSILON, momentum=0.05)

    def train(self, mode: bool = True) -> "Unit":
        if not mode:
            with torch.no_grad():
                self._folded = self._fold()
        return super().train(mode)

    def _fold(self) -> tuple[Tensor, Tensor]:
        norm = self.norm
        statistics = norm.running_mean, norm.running_var
        bias, weight = folded(self.linear.weight, norm.weight, norm.bias, *statistics)
        return bias, weight.contiguous()

    def forward(self, x: Tensor) -> Any:
        if self.norm.training and len(x) > 1:  # a small batch may thin to one point
            return self.norm(self.linear(x))
        bias, weight = self._fold() if self.training else self._folded
        return bias.addmm(x, weight)


class Pooling(nn.Module):
    """The weights of attention. The paper's preset embeds its code with units instead."""

    def __init__(self, half: int, width: int, *, embeds: bool) -> None:
        super().__init__()
        if embeds:
            self.embedding = nn.Parameter(torch.randn(POSITION_CODE, half) * 0.4)
        self.scorer = nn.Parameter(torch.randn(width, width) * 0.5 / width**0.5)


class RandLANet(nn.Module, Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        for name, (kind, *sizes) in layers_of(architecture).items():
            *path, last = name.split(".")
            holder: nn.Module = self
            for step in path:
                if not hasattr(holder, step):
                    holder.add_module(step, nn.Module())
                holder = holder.get_submodule(step)
            if kind == "pooling":
                holder.add_module(last, Pooling(*sizes, embeds=not architecture.patch))
            else:
                holder.add_module(last, (Unit if kind == "unit" else nn.Linear)(sizes[0], sizes[1]))

    @classmethod
    def with_weights(cls, architecture: Architecture, weights: Mapping[str, Any]) -> "RandLANet":
        network = cls(architecture)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def layer(
        self, name: str, *parts: Tensor, slope: float = SLOPE, plus: Tensor | None = None
    ) -> Tensor:
        x: Tensor = self.get_submodule(name)(torch.cat(parts, dim=1) if parts[1:] else parts[0])
        x = x if plus is None else plus.add_(x)
        return x if slope == 1 else functional.leaky_relu_(x, slope)

    def attend(self, name: str, features: Tensor, level: Level, rows: slice) -> Tensor:
        pooling: Any = self.get_submodule(name)
        if not self.architecture.patch:
            return attend(features, pooling.embedding, pooling.scorer, level, rows)
        code, neighbours = position_codes(absolute_code, level, rows), level.neighbours[rows]
        for unit in code_units(name):
            code = self.layer(unit, code.flatten(0, 1)).unflatten(0, neighbours.shape)
        return pool(features, code, pooling.scorer, neighbours)

    def dropout(self, x: Tensor) -> Tensor:
        return functional.dropout(x, 0.5, self.training)

    def take(self, x: Tensor, indices: Tensor) -> Tensor:
        return x.index_select(0, indices)

    def strongest(self, x: Tensor, neighbours: Tensor) -> Tensor:
        if self.training:  # slower, but its gradient is much faster
            return functional.embedding_bag(neighbours.long(), x, mode="max")
        return functional.embedding(neighbours.T, x).amax(dim=0)

    def block_size(self, level: Level, width: int) -> int:
        row_bytes = NEIGHBOURS * (_CHANNEL_BYTES * width + _CODE_BYTES)
        return max(level.backend.memory_budget // row_bytes, 1)

    def empty_like(self, x: Tensor, count: int) -> Tensor:
        return x.new_empty(count, x.shape[1])
