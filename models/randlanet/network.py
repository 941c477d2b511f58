"""RandLA-Net: an encoder and a decoder over the levels of a randomly sampled cloud."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from .architecture import Architecture
from .layers import AbsolutePooling, RelativePooling, Unit, by_blocks
from .pyramid import NOISE_FEATURES, Level
from .shape import SHAPE_FEATURES


class Encoder(nn.Module):
    """A dilated residual block: two rounds of pooling, so each point hears its neighbours' too."""

    def __init__(self, architecture: Architecture, inputs: int, width: int) -> None:
        super().__init__()
        self.stem: Unit | None = None
        self.pool1: AbsolutePooling | RelativePooling
        self.pool2: AbsolutePooling | RelativePooling
        # The paper's network has features at the first level only.
        if not (architecture.patch and inputs):
            features = SHAPE_FEATURES + NOISE_FEATURES * architecture.knows_noise
            self.stem = Unit(3 if architecture.patch else features, architecture.stem)
            inputs += architecture.stem
        self.mlp1 = Unit(inputs, width // 2)
        if architecture.patch:
            self.pool1 = AbsolutePooling(width, width // 2)
            self.pool2 = AbsolutePooling(width, width, self.pool1)
        else:
            self.pool1 = RelativePooling(width, width // 2)
            self.pool2 = RelativePooling(width, width)
        self.mlp2 = Unit(width, 2 * width, activate=False)
        self.shortcut = Unit(inputs, 2 * width, activate=False)

    def forward(self, finer: Tensor | None, level: Level) -> Tensor:
        def blocks(compute: Callable[[slice], Tensor]) -> Tensor:
            return by_blocks(self, level, compute, len(level.features), len(self.pool1.scorer))

        def inputs(rows: slice) -> Tensor:
            parts = [] if finer is None else [finer[rows]]
            parts += [self.stem(level.features[rows])] if self.stem else []
            return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]

        def finish(rows: slice) -> Tensor:
            summed = self.mlp2(self.pool2(features, level, rows)).add_(self.shortcut(x(rows)))
            return functional.leaky_relu_(summed, 0.01)

        # Inference makes the inputs twice, to save their memory. Training's statistics need one go.
        x = inputs(slice(None)).__getitem__ if self.training else inputs
        features = blocks(lambda rows: self.pool1.prepare(self.mlp1(x(rows)), level))
        features = blocks(lambda rows: self.pool2.prepare(self.pool1(features, level, rows), level))
        return blocks(finish)


class RandLANet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        outputs = [2 * width for width in architecture.widths]
        self.encoder = nn.ModuleList(
            Encoder(architecture, inputs, width)
            for inputs, width in zip([0, *outputs], architecture.widths, strict=False)
        )
        self.middle = Unit(outputs[-1], outputs[-1])
        decoded = [outputs[0], *outputs[:-1]]
        skips, coarser = decoded if architecture.patch else outputs, [*decoded[1:], outputs[-1]]
        self.decoder = nn.ModuleList(
            Unit(skip + below, out)
            for skip, below, out in zip(skips, coarser, decoded, strict=True)
        )
        if architecture.patch:
            self.head = nn.Sequential(
                Unit(outputs[0], 64), Unit(64, 32), nn.Dropout(0.5), nn.Linear(32, 2)
            )
        else:
            self.head = nn.Sequential(Unit(outputs[0], 32), nn.Linear(32, 1))

    @property
    def device(self) -> torch.device:
        return self.middle.linear.weight.device

    def forward(self, levels: list[Level]) -> Tensor:
        """For each point of the first level, the logit of wood; in the paper's preset, leaf's first."""
        skips: list[Tensor] = []
        x = None
        for encoder, level in zip(self.encoder, levels, strict=True):
            encoded = encoder(x, level)
            skips.append(x if self.architecture.patch and x is not None else encoded)
            x = self._down(encoded, level)
        del encoded
        logits: Tensor = self.middle(x)
        for index in reversed(range(len(levels))):
            logits = self._up(index, skips.pop(), logits, levels[index])
        return logits

    def wood_logits(self, levels: list[Level]) -> Tensor:
        logits = self.forward(levels)
        return logits[:, 1] - logits[:, 0] if self.architecture.patch else logits[:, 0]

    def _down(self, x: Tensor, level: Level) -> Tensor:
        def strongest(rows: slice) -> Tensor:
            neighbours = level.neighbours.index_select(0, level.kept[rows])
            if self.training:  # slower, but its gradient is much faster
                return functional.embedding_bag(neighbours.long(), x, mode="max")
            return functional.embedding(neighbours.T, x).amax(dim=0)

        return by_blocks(self, level, strongest, len(level.kept), 4 * x.shape[1])

    def _up(self, index: int, skip: Tensor, coarser: Tensor, level: Level) -> Tensor:
        def decode(rows: slice) -> Tensor:
            above = coarser.index_select(0, level.parent[rows])
            x: Tensor = self.decoder[index](torch.cat([skip[rows], above], dim=1))
            return x if index else self.head(x)

        return by_blocks(self, level, decode, len(skip), skip.shape[1] // 2)
