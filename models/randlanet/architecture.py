"""RandLA-Net's two presets."""

from dataclasses import dataclass

LEAF, WOOD, UNLABELLED = 0, 1, 255


@dataclass(frozen=True)
class Architecture:
    """The defaults are the compact preset, which takes a whole tile at once."""

    widths: tuple[int, ...] = (16, 32, 48, 64)  # multiples of 16, for the kernels
    ratios: tuple[int, ...] = (4, 4, 4, 4)
    stem: int = 16
    grid: float = 0.02  # metres
    patch: int = 0  # if set, the paper's design: patches of so many points, in absolute coordinates


PAPER = Architecture((16, 64, 128, 256, 512), (4, 4, 4, 4, 2), stem=3, patch=65536)
