"""RandLA-Net: an encoder and a decoder over the levels of a randomly sampled cloud.

The layers are joined here, once. `cpu_network` works them out with kernels, which needs no torch.
`torch_network` does so for training and for a GPU.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ...compute.threads import for_blocks
from .architecture import SLOPE, Architecture
from .pyramid import Level

Rows = Any  # (points, channels): an array for the kernels, and a tensor for torch
NORM_EPSILON = 1e-6


class Network(ABC):
    architecture: Architecture
    training: bool = False

    @abstractmethod
    def layer(self, name: str, *parts: Rows, slope: float = SLOPE, plus: Rows = None) -> Rows:
        """The layer on the `parts` side by side, and then `plus`, through a leaky ReLU.

        A `slope` of 1 leaves the ReLU out. `plus` may be overwritten.
        """

    @abstractmethod
    def attend(self, name: str, features: Rows, level: Level, rows: slice) -> Rows:
        """Attentive pooling over each row's neighbours, whose `features` have been `prepared`."""

    def prepared(self, name: str, features: Rows) -> Rows:
        return features

    def dropout(self, x: Rows) -> Rows:
        return x

    @abstractmethod
    def take(self, x: Rows, indices: Rows) -> Rows: ...

    @abstractmethod
    def strongest(self, x: Rows, neighbours: Rows) -> Rows:
        """Each channel's greatest value among each row of `neighbours`."""

    @abstractmethod
    def block_size(self, level: Level, width: int) -> int:
        """How many rows to take at once, if each may hold `width` channels for every neighbour."""

    @abstractmethod
    def empty_like(self, x: Rows, count: int) -> Rows: ...

    def logits(self, levels: Iterable[Level]) -> Rows:
        """For each point of the first level, the logit of wood; in the paper's preset, leaf's first."""
        skips: list[tuple[Rows, Level]] = []
        x = None
        for level in levels:
            encoded = self._encode(len(skips), x, level)
            # The decoder needs only the parents, so the rest can be freed before the next is made.
            rest = replace(level, neighbours=None, frames=None, features=None)
            skips.append((x if self.architecture.patch and x is not None else encoded, rest))
            x = self._down(encoded, level)
            del encoded, level
        x = self.layer("middle", x)
        while skips:
            x = self._up(len(skips) - 1, x, *skips.pop())
        return x

    def wood_logits(self, levels: Iterable[Level]) -> Rows:
        logits = self.logits(levels)
        return logits[:, 1] - logits[:, 0] if self.architecture.patch else logits[:, 0]

    def _encode(self, index: int, finer: Rows, level: Level) -> Rows:
        """A dilated residual block: two rounds of pooling, so each point hears its neighbours' too."""
        block, count = f"encoder.{index}", len(level.features)

        def inputs(rows: slice) -> list[Rows]:
            parts = [] if finer is None else [finer[rows]]
            if self.architecture.patch and parts:
                return parts
            return [*parts, self.layer(f"{block}.stem", level.features[rows])]

        def pooled(pooling: str, rows: slice) -> Rows:
            return self.layer(f"{pooling}.mlp", self.attend(pooling, features, level, rows))

        def begin(rows: slice) -> Rows:
            mixed = self.layer(f"{block}.mlp1", *(whole or inputs(rows)))
            return self.prepared(f"{block}.pool1", mixed)

        def go_on(rows: slice) -> Rows:
            return self.prepared(f"{block}.pool2", pooled(f"{block}.pool1", rows))

        def finish(rows: slice) -> Rows:
            main = self.layer(f"{block}.mlp2", pooled(f"{block}.pool2", rows), slope=1.0)
            return self.layer(f"{block}.shortcut", *(whole or inputs(rows)), slope=0.01, plus=main)

        # Inference makes the inputs twice, to save their memory. Training's statistics need one go.
        whole = inputs(slice(None)) if self.training else None
        for step in (begin, go_on, finish):
            features = self._by_blocks(step, level, count, self.architecture.widths[index])
        return features

    def _down(self, x: Rows, level: Level) -> Rows:
        def sample(rows: slice) -> Rows:
            return self.strongest(x, self.take(level.neighbours, level.kept[rows]))

        return self._by_blocks(sample, level, len(level.kept), x.shape[1])

    def _up(self, index: int, coarser: Rows, skip: Rows, level: Level) -> Rows:
        def decode(rows: slice) -> Rows:
            x = self.layer(f"decoder.{index}", skip[rows], self.take(coarser, level.parent[rows]))
            return x if index else self._head(x)

        return self._by_blocks(decode, level, len(skip), skip.shape[1] // 2)

    def _head(self, x: Rows) -> Rows:
        x = self.layer("head.0", x)
        if self.architecture.patch:
            return self.layer("head.3", self.dropout(self.layer("head.1", x)), slope=1.0)
        return self.layer("head.1", x, slope=1.0)

    def _by_blocks(
        self, compute: Callable[[slice], Rows], level: Level, count: int, width: int
    ) -> Rows:
        """`compute` over `count` rows. Training takes them at once, for the batch statistics."""
        if self.training or count <= (size := self.block_size(level, width)):
            return compute(slice(0, count))
        result = self.empty_like(compute(slice(0, 1)), count)

        def fill(start: int, stop: int) -> None:
            result[start:stop] = compute(slice(start, stop))

        for_blocks(fill, count, size, threads=level.backend.uses_kernels)
        return result


def folded(weight: Any, gain: Any, bias: Any, mean: Any, variance: Any) -> tuple[Any, Any]:
    """A unit whose statistics are set, as a bias and a matrix (inputs, outputs)."""
    gain = gain / (variance + NORM_EPSILON) ** 0.5
    return bias - mean * gain, weight.T * gain
