"""Run independent tasks in order: here, or on a Dask cluster. The tasks are the same either way."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ... import PhytomassError
from ...models.parallel import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_tasks(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    scheduler: str | None = None,
    *,
    threads: bool = False,
    on_error: Callable[[], None] = lambda: None,
) -> Iterator[Result]:
    """Only a few items are taken ahead, so memory stays flat. `threads` is for one-core tasks.

    A thread cannot be killed, so `on_error` should tell long ones to stop.
    """
    if scheduler:
        with _connect(scheduler) as client:
            # Sent with the task, not scattered: the scheduler can then rerun it if a worker dies.
            ahead = 2 * max(len(client.nthreads()), 1)
            yield from _ordered(lambda item: client.submit(task, item, pure=False), items, ahead)
    elif threads:
        with ThreadPoolExecutor(core_count()) as pool:
            try:
                yield from _ordered(lambda item: pool.submit(task, item), items, core_count() + 1)
            except BaseException:
                on_error()
                raise
    else:
        yield from map(task, items)


def _ordered(submit: Callable[[Item], Any], items: Iterable[Item], ahead: int) -> Iterator[Any]:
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


def _connect(address: str) -> Any:
    try:
        import dask
        import distributed
    except ImportError:
        raise PhytomassError("SCHEDULER needs Dask. Install the package `distributed`.") from None
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PhytomassError(f"No Dask scheduler answers at {address}: {error}") from error
