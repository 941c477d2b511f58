"""A process of Phytomass's own: the command line, or the child that QGIS starts."""

from __future__ import annotations

import ctypes
import gc
import logging
import os
import signal
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from traceback import walk_stack
from types import ModuleType
from typing import NoReturn

from ..messages import log
from .engine.child import serve
from .framework.command_line import run_in_terminal
from .registry import ALGORITHMS

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _SkippedImports(MetaPathFinder, Loader):
    """laspy, numba, pyogrio and PDAL import these wherever they are installed, which only takes time.

    They are found but then fail to load, since torch merely looks for some and expects no error.
    """

    def find_spec(self, name: str, *details: object, **more: object) -> ModuleSpec | None:
        # As numba loads, it looks for a BLAS that only its np.correlate would use.
        if name == "scipy.linalg" and any(
            frame.f_globals.get("__name__") == "numba.np.arraymath" for frame, _ in walk_stack(None)
        ):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        is_skipped = name in ("requests", "coverage", "pandas", "geopandas")
        return ModuleSpec(name, self) if is_skipped else None

    def exec_module(self, module: ModuleType) -> None:
        raise ModuleNotFoundError(f"No module named {module.__name__!r}", name=module.__name__)


def _reuse_freed_memory() -> None:
    """glibc gives each chunk's arrays back to the system, which must then clear them again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**27)


def main() -> NoReturn:
    # Idle OpenMP threads spin by default, and take the cores from the next step.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports make a million lasting objects, and the collector would go over them again and again.
    gc.set_threshold(200_000)
    _reuse_freed_memory()
    sys.meta_path.insert(0, _SkippedImports())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.setLevel(logging.INFO)
    if sys.argv[1:2] == ["--child"]:
        status = serve(ALGORITHMS, "--preload" in sys.argv)
    else:
        status = run_in_terminal(ALGORITHMS, sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # every file is closed, and unloading torch takes a quarter of a second
