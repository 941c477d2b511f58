"""The decorator of every numba kernel, which releases the GIL and is cached on disk."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_PACKAGE = __name__.partition(".")[0]
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _CompilingNotice(event.Listener):
    """Says once why a first run is slow."""

    is_given = False

    def on_start(self, started: Any) -> None:
        if not self.is_given and started.data["dispatcher"].py_func.__module__.startswith(_PACKAGE):
            self.is_given = True
            logging.getLogger(_PACKAGE).info(
                "Compiling the code that this job needs. It is kept for later runs."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    # numba notices edits only to a kernel's own file, though it compiles in functions and constants
    # from others. It names the cached code after the function, so that name must change with them.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename))
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder can be written, so it is compiled in each run
        compiled.enable_caching()
    return compiled


@cache
def _fingerprint(source: Path) -> str:
    """A hash of a source file and of all those that it imports from this package, at any remove."""
    text = source.read_text(encoding="utf-8")
    digest = hashlib.sha256(text.encode())
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        base = source.parents[len(dots) - 1].joinpath(*module.split("."))
        imported = [base / name for name in re.findall(r"\w+", names)] if base.is_dir() else [base]
        for file in (each.with_suffix(".py") for each in imported):
            digest.update(_fingerprint(file).encode() if file.exists() else b"")
    return digest.hexdigest()[:8]
