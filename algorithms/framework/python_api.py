"""Each algorithm as a Python function, which leaves the program that calls it as it was."""

from __future__ import annotations

import inspect
import sys
import textwrap
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

from ...compute.progress import Progress
from .base import Algorithm, Results

Function = TypeVar("Function", bound=Callable[..., Any])


def as_function(algorithm: type[Algorithm]) -> Callable[..., Results]:
    @hosted
    def function(*, progress: Progress | None = None, **values: Any) -> Results:
        return algorithm.execute(values, progress, for_python=True)

    keyword, nothing = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
    keywords = [
        inspect.Parameter(p.name, keyword, default=nothing if p.required else p.default)
        for p in algorithm.parameters(for_python=True)
    ]
    keywords.append(inspect.Parameter("progress", keyword, default=None))
    function.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    function.__name__ = function.__qualname__ = algorithm.id()
    function.__module__, function.__doc__ = "phytomass", docstring_of(algorithm)
    return function


def docstring_of(algorithm: type[Algorithm]) -> str:
    parameters = algorithm.parameters()
    keys = [f"{p.name}: {p.describe()}" for p in parameters]
    results = [f"{name}: {label}." for name, label in algorithm.figures.items()]
    if any(p.is_output for p in parameters):
        results.insert(0, "output: Its path or, if none was given, the result itself.")
    blocks = [textwrap.fill(paragraph, 92) for paragraph in algorithm.help().split("\n\n")]
    for title, entries in (("Keys:", keys), ("Returns a dict of:", results)):
        lines = [
            textwrap.fill(e, 92, initial_indent=" " * 4, subsequent_indent=" " * 8) for e in entries
        ]
        blocks += ["\n".join([title, *lines])] if lines else []
    return "\n\n".join(blocks)


def hosted(function: Function) -> Function:
    """Make a function safe to call in a forked process, and keep it from changing torch's seed."""

    @wraps(function)
    def call(*arguments: Any, **keys: Any) -> Any:
        from concurrent.futures import ThreadPoolExecutor

        from ...compute.threads import was_forked

        job = partial(function, *arguments, **keys)
        if not was_forked():
            return _keeping_seeds(job)
        # OpenMP would wait for ever on the parent's threads. A new thread starts its own.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(_keeping_seeds, job).result()

    return cast(Function, call)


def _keeping_seeds(job: Callable[[], Any]) -> Any:
    if (torch := sys.modules.get("torch")) is None:
        return job()
    in_use = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with torch.random.fork_rng(list(in_use)):
        return job()
