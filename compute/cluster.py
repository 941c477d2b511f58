"""Run independent tasks in order: here, or on a Dask cluster. The tasks are the same either way."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..messages import PhytomassError
from .threads import Item, Result, in_order, map_on_threads


def map_tasks(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    scheduler: str | None = None,
    *,
    threads: bool = False,
) -> Iterator[Result]:
    """`threads` is for one-core tasks, which then run side by side."""
    if scheduler:
        with _connect(scheduler) as client:
            # Sent with the task, not scattered: the scheduler can then rerun it if a worker dies.
            ahead = 2 * max(len(client.nthreads()), 1)
            yield from in_order(lambda item: client.submit(task, item, pure=False), items, ahead)
    elif threads:
        yield from map_on_threads(task, items)
    else:
        yield from map(task, items)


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
