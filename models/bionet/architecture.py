"""BioNet's sizes and switches. It imports no torch, so that windows can be cut without it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """The defaults are the compact preset."""

    side: float = 1.0  # of a window, in metres
    points: int = 128  # in a window; completion doubles them
    pixels: int = 16
    k: int = 64
    hidden: int = 32
    completion: bool = True
    regularization: bool = True
    projection: bool = True
    fusion: str = "rpc"  # query, key and value, by the modules' initials; or "concatenate"


PAPER = Architecture(points=1024, pixels=64, k=1024, hidden=128)
