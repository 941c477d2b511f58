"""Threads that keep every core busy, for work that releases the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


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


def read_ahead(items: Generator[Item, None, None]) -> Iterator[Item]:
    """The same items, made in another thread while the last is in use. None of them may be None."""
    with ThreadPoolExecutor(1) as pool:
        waiting = deque(pool.submit(next, items, None) for _ in range(2))
        try:
            while (item := waiting.popleft().result()) is not None:
                waiting.append(pool.submit(next, items, None))
                yield item
        finally:
            for future in waiting:
                future.cancel()
            pool.submit(items.close)


def batches(items: Iterable[Item], size: Callable[[Item], int], most: int) -> Iterator[list[Item]]:
    """Runs of items, each ending with the one that takes their total `size` past `most`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total > most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
