"""RandLA-Net's two presets, and the layers that each has."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

LEAF, WOOD, UNLABELLED = 0, 1, 255
NEIGHBOURS = 16
SLOPE = 0.2  # of the leaky ReLU
SHAPE_FEATURES, NOISE_FEATURES = 8, 2
ABSOLUTE_CODE = 10  # numbers in the paper's position code
POSITION_CODE = 12  # a one that carries the bias, and the compact preset's code


@dataclass(frozen=True)
class Architecture:
    """A model file that lacks a field has its default."""

    widths: tuple[int, ...] = (16, 32, 48, 64)  # multiples of 16, for the kernels
    ratios: tuple[int, ...] = (4, 4, 4, 4)
    stem: int = 16
    grid: float = 0.02  # metres
    patch: int = 0  # if set, the paper's design: patches of so many points, in absolute coordinates
    knows_noise: bool = False  # the scan's noise is one of its inputs
    least_size: float = 0.0  # metres: a smaller plant is magnified to this

    @property
    def features(self) -> int:
        return 3 if self.patch else SHAPE_FEATURES + NOISE_FEATURES * self.knows_noise


# It takes a whole tile at once.
COMPACT = Architecture((16, 32, 48, 64, 64), (4, 4, 4, 4, 4), knows_noise=True, least_size=8.0)
PAPER = Architecture((16, 64, 128, 256, 512), (4, 4, 4, 4, 2), stem=3, patch=65536)


class Layer(NamedTuple):
    """A "unit" is a linear layer with batch normalisation, and the "output" is one without.

    A "pooling" has the weights of attention, and takes half the channels that it gives.
    """

    kind: Literal["unit", "output", "pooling"]
    inputs: int
    outputs: int


def layers_of(architecture: Architecture) -> dict[str, Layer]:
    """Every layer, by the name that its weights have in a model file."""
    is_paper, layers, finer = bool(architecture.patch), dict[str, Layer](), 0
    for level, width in enumerate(architecture.widths):
        block, half = f"encoder.{level}", width // 2
        if not (is_paper and level):  # the paper's network has features at the first level only
            layers[f"{block}.stem"] = Layer("unit", architecture.features, architecture.stem)
            finer += architecture.stem
        layers[f"{block}.mlp1"] = Layer("unit", finer, half)
        for turn, code, outputs in ((1, ABSOLUTE_CODE, half), (2, half, width)):
            layers[f"{block}.pool{turn}"] = Layer("pooling", half, width)
            if is_paper:
                layers[f"{block}.pool{turn}.lse"] = Layer("unit", code, half)
            layers[f"{block}.pool{turn}.mlp"] = Layer("unit", width, outputs)
        layers[f"{block}.mlp2"] = Layer("unit", width, 2 * width)
        layers[f"{block}.shortcut"] = Layer("unit", finer, 2 * width)
        finer = 2 * width
    layers["middle"] = Layer("unit", finer, finer)
    encoded = [2 * width for width in architecture.widths]
    decoded = [encoded[0], *encoded]
    for level, skip in enumerate(decoded[:-1] if is_paper else encoded):
        layers[f"decoder.{level}"] = Layer("unit", skip + decoded[level + 1], decoded[level])
    layers["head.0"] = Layer("unit", encoded[0], 64 if is_paper else 32)
    if is_paper:
        return layers | {"head.1": Layer("unit", 64, 32), "head.3": Layer("output", 32, 2)}
    return layers | {"head.1": Layer("output", 32, 1)}


def code_units(pooling: str) -> list[str]:
    """The units that embed the paper's position code. The second round takes the first's further."""
    return [f"{pooling[:-1]}{turn}.lse" for turn in range(1, int(pooling[-1]) + 1)]
