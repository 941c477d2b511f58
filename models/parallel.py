"""Blocks of rows on every core, for work that releases the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def core_count() -> int:
    # A cluster job may use only the cores that it was given.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_blocks(work: Callable[[int, int], object], count: int, size: int) -> None:
    """Call `work(start, stop)` for each block of `size` rows out of `count`."""
    if count <= size:
        work(0, count)
        return
    with ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(lambda start: work(start, min(start + size, count)), range(0, count, size)))
