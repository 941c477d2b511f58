"""RandLA-Net's layers as CPU kernels, for inference. Rows go through in blocks that fit the cache."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...compute.array_types import Array32, Integers
from ...compute.lanes import LANES, kernel, load, maximum, splat, store
from ...compute.products import multiply
from .architecture import NEIGHBOURS, POSITION_CODE, SLOPE, Architecture, code_units, layers_of
from .fused import attend_forward
from .network import Network, folded
from .pyramid import Level

_CACHED_NUMBERS = 65_536
_NO_BIAS = np.empty(0, np.float32)
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class CpuNetwork(Network):
    def __init__(self, architecture: Architecture, weights: Mapping[str, Any]) -> None:
        """The kernels do not check their bounds, so `weights` must have the layers' shapes."""
        self.architecture, self._layers = architecture, layers_of(architecture)
        lines = {}
        for name, layer in self._layers.items():
            if layer.kind == "output":
                lines[name] = np.vstack([weights[f"{name}.bias"], weights[f"{name}.weight"].T])
            elif layer.kind == "unit":
                norm = (weights[f"{name}.norm.{part}"] for part in NORM_PARTS)
                lines[name] = np.vstack(folded(weights[f"{name}.linear.weight"], *norm))
        self._lines = {
            name: _in_lanes(line) for name, line in lines.items()
        }  # the bias comes first
        self._poolings, self._scorings = {}, {}
        for name, (kind, half, width) in self._layers.items():
            if kind != "pooling":
                continue
            scorer = _in_lanes(weights[f"{name}.scorer"])
            first, *further = (
                [lines[unit] for unit in code_units(name)]
                if architecture.patch
                else [weights[f"{name}.embedding"]]
            )
            first = np.pad(first, ((0, POSITION_CODE - len(first)), (half, 0)))
            second = np.pad(further[0], ((0, 0), (half, 0))) if further else scorer[:0]
            self._poolings[name] = _in_lanes(first), scorer, _in_lanes(second)
            if width > LANES:  # for a narrow one, reading the longer rows costs what it saves
                self._scorings[name] = _in_lanes(np.c_[np.eye(half), scorer[:half]])

    def layer(
        self, name: str, *parts: Array32, slope: float = SLOPE, plus: Array32 | None = None
    ) -> Array32:
        line, start = self._lines[name], 1
        sums = _room(len(parts[0]), line) if plus is None else _in_fours(plus)
        for turn, part in enumerate(parts):
            weight = line[start : (start := start + part.shape[1])]
            bias, last = _NO_BIAS if turn else line[0], slope if start == len(line) else 1.0
            _add_product(_in_fours(part), weight, bias, turn > 0 or plus is not None, last, sums)
        return np.ascontiguousarray(sums[: len(parts[0]), : self._layers[name].outputs])

    def prepared(self, name: str, features: Array32) -> Array32:
        """With their share of the scores, which then need not be worked out for each neighbour."""
        if (scoring := self._scorings.get(name)) is None:
            return features
        scored = _room(len(features), scoring)
        _add_product(_in_fours(features), scoring, _NO_BIAS, False, 1.0, scored)
        return scored[: len(features)]

    def attend(self, name: str, features: Array32, level: Level, rows: slice) -> Array32:
        embedding, scorer, further = self._poolings[name]
        pooled = np.empty((rows.stop - rows.start, len(scorer)), np.float32)
        inputs = features, embedding, scorer, level.frames, level.neighbours
        attend_forward(*inputs, rows.start, pooled, bool(self.architecture.patch), further)
        return pooled

    def take(self, x: Any, indices: Integers) -> Any:
        return x.take(indices, axis=0)

    def strongest(self, x: Array32, neighbours: Integers) -> Array32:
        peaks = self.empty_like(x, len(neighbours))
        _strongest(x, neighbours, peaks)
        return peaks

    def block_size(self, level: Level, width: int) -> int:
        return max(_CACHED_NUMBERS // width // 4 * 4, 256)

    def empty_like(self, x: Array32, count: int) -> Array32:
        return np.empty((count, x.shape[1]), np.float32)


def _in_lanes(matrix: Any) -> Array32:
    return np.ascontiguousarray(np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % LANES))), np.float32)


def _in_fours(x: Array32) -> Array32:
    if not len(x) % 4:
        return np.ascontiguousarray(x)
    return np.concatenate([x, np.zeros((-len(x) % 4, x.shape[1]), np.float32)])


def _room(rows: int, weight: Array32) -> Array32:
    return np.empty((rows + -rows % 4, weight.shape[1]), np.float32)


@kernel
def _add_product(
    x: Array32, weight: Array32, bias: Array32, add: bool, slope: float, sums: Array32
) -> None:
    """Set `sums` to `x @ weight`, or `add` that. Then add any `bias`, and apply the leaky ReLU."""
    for start in range(0, len(x), 32):  # so that the rows stay in the nearest cache
        some = sums[start : start + 32]
        multiply(x[start : start + 32], weight, some, 0, add)
        for column in range(0, sums.shape[1], LANES):
            shift = load(bias, column) if len(bias) else splat(0.0)
            for at in range(column, some.size, sums.shape[1]):
                value = load(some, at) + shift
                store(some, at, maximum(value, value * splat(slope)))


@kernel
def _strongest(x: Array32, neighbours: Integers, peaks: Array32) -> None:
    width = x.shape[1]
    for row in range(len(peaks)):
        for column in range(0, width, LANES):
            peak = load(x, neighbours[row, 0] * width + column)
            for rank in range(1, NEIGHBOURS):
                peak = maximum(peak, load(x, neighbours[row, rank] * width + column))
            store(peaks, row * width + column, peak)
