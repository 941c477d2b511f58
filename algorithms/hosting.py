"""Run a job inside someone else's Python program, and leave that program as it was."""

from __future__ import annotations

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def hosted(job: Callable[[], Result]) -> Result:
    from ..models.parallel import was_forked

    if not was_forked():
        return _keeping_seeds(job)
    # OpenMP would wait for ever on the parent's threads. A new thread starts its own.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_keeping_seeds, job).result()


def _keeping_seeds(job: Callable[[], Result]) -> Result:
    if (torch := sys.modules.get("torch")) is None:
        return job()
    in_use = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with torch.random.fork_rng(list(in_use)):
        return job()
