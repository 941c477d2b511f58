"""Where a network runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .. import PhytomassError


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available.get(name, True):
        raise PhytomassError(f"This torch finds no {name} device. Set DEVICE to cpu.")
    return torch.device(name)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For work that has threads of its own: torch's idle ones spin, and would take their cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
