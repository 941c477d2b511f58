"""Names that the whole package shares."""

import logging
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Progress = Callable[[float], None]

log = logging.getLogger("phytomass")


def no_progress(share: float) -> None:
    pass


def part(progress: Progress, start: float, stop: float) -> Progress:
    """The progress of a step that takes up `start` to `stop` of a job."""
    return lambda share: progress(start + share * (stop - start))


def listed(items: Iterable[object], most: int = 10) -> str:
    """Items for a message, cut short."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
