"""BioNet's sizes and switches. It imports no torch, so that windows can be cut without it."""

from dataclasses import dataclass

FEATURE_PENALTY = 0.05  # of the ridge that the features were learnt for


@dataclass(frozen=True)
class Architecture:
    """A model file that lacks a field has its default."""

    side: float = 1.0  # of a window, in metres
    points: int = 128  # in a window; completion doubles them
    pixels: int = 16
    k: int = 64
    hidden: int = 32
    completion: bool = True
    regularization: bool = True
    projection: bool = True
    fusion: str = "rpc"  # query, key and value, by the modules' initials; or "concatenate"

    bands: int = 4  # of the bird's-eye image
    anchored: bool = False  # completion moves scanned points, and attention is sharpened
    features: int = 0  # that were learnt for a ridge on a few cuts; 0 offers the hidden layers


COMPACT = Architecture(bands=7, anchored=True, features=32)
PAPER = Architecture(points=1024, pixels=64, k=1024, hidden=128)
