"""RandLA-Net's two presets."""

from dataclasses import dataclass

LEAF, WOOD, UNLABELLED = 0, 1, 255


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


# It takes a whole tile at once.
COMPACT = Architecture((16, 32, 48, 64, 64), (4, 4, 4, 4, 4), knows_noise=True, least_size=8.0)
PAPER = Architecture((16, 64, 128, 256, 512), (4, 4, 4, 4, 2), stem=3, patch=65536)
