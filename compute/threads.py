"""Threads that keep every core busy, for work that releases the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from itertools import repeat, takewhile
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_thread = threading.local()
_forks: list[None] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _forks.append(None))


def was_forked() -> bool:
    """Then the threads that libraries started in the parent are gone, and waiting on them hangs."""
    return bool(_forks)


def core_count() -> int:
    # A cluster job may use only the cores that it was given.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_blocks(
    work: Callable[[int, int], object], count: int, size: int, *, threads: bool = True
) -> None:
    """Call `work(start, stop)` for each block of `size` rows out of `count`."""
    starts = range(0, count, size)
    stops = [min(start + size, count) for start in starts]
    if not threads or count <= size or hasattr(_thread, "has_one_core"):
        list(map(work, starts, stops))
        return
    with _pool() as pool:
        list(pool.map(work, starts, stops))


def map_on_threads(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    on_error: Callable[[], None] = lambda: None,
) -> Iterator[Result]:
    """A core for each task. A thread cannot be killed, so `on_error` should tell long ones to stop."""
    with _pool() as pool:
        try:
            yield from in_order(lambda item: pool.submit(task, item), items, core_count() + 1)
        except BaseException:
            on_error()
            raise


def two_at_a_time(task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """For tasks that are mostly on one core, but take too much memory for every core to have one."""
    with ThreadPoolExecutor(2) as pool:
        yield from in_order(lambda item: pool.submit(task, item), items, 1)


def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        core_count(), initializer=lambda: setattr(_thread, "has_one_core", True)
    )


def in_order(
    submit: Callable[[Item], Any], items: Iterable[Item], ahead: int
) -> Generator[Any, None, None]:
    """The results of the futures that `submit` gives. Only a few wait, so memory stays flat."""
    waiting: deque[Any] = deque()
    try:
        for item in items:
            waiting.append(submit(item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def read_ahead(items: Generator[Item, None, None]) -> Iterator[Item]:
    """The same items, made in another thread while the last is in use. None of them may be None."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        made = in_order(lambda _: pool.submit(next, items, None), repeat(None), 2)
        with closing(made):
            yield from takewhile(lambda item: item is not None, made)


@contextmanager
def second_core() -> Iterator[Callable[..., Future[Any]]]:
    """Gives a function that starts a call on another thread, once the call before has ended.

    Leaving waits for the last, and raises its error. Where every core is in use, calls run at once.
    """
    last: Future[Any] = Future()
    last.set_result(None)
    with ThreadPoolExecutor(1) as pool:

        def start(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
            nonlocal last
            last.result()
            if hasattr(_thread, "has_one_core"):
                last = Future()
                last.set_result(work(*arguments))
            else:
                last = pool.submit(work, *arguments)
            return last

        yield start
        last.result()


def interruptible(work: Callable[[], Result]) -> Result:
    """Wait for a long call into a library, so that a cancel is heard. The call itself then runs on."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], 0.1).done:
        pass
    return outcome.result()


def batches(
    items: Iterable[Item], size: Callable[[Item], int], most: int
) -> Generator[list[Item], None, None]:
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
