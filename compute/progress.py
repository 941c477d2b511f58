"""Progress is a callback that is given the share of the work that is done, from 0 to 1."""

from collections.abc import Callable

Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    pass


def part(progress: Progress, start: float, stop: float) -> Progress:
    """The progress of a step that takes up `start` to `stop` of a job."""
    return lambda share: progress(start + share * (stop - start))
