"""The decorator of every numba kernel: cached on disk, free of the GIL, and quick to load.

numba's cache sees edits only to a kernel's own file. After changing what a kernel takes from another,
such as the lanes or a formula, delete the `.nbi` files.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _LeanCache(FunctionCache):
    """numba imports its whole compiler, and SciPy, before it loads a cached kernel: a quarter of a
    second of every job. Compiled code needs only the runtime, and a miss imports the rest itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder can be written, so it is compiled in each run
        compiled._cache = _LeanCache(function)
    return compiled
