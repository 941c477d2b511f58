"""A process of Phytomass's own: the command line, or the child that QGIS starts."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
from importlib.machinery import ModuleSpec
from typing import NoReturn

from ..messages import log
from .engine.child import serve
from .framework.command_line import run_in_terminal
from .registry import ALGORITHMS

# laspy, numba and pyogrio import these wherever they are installed, which only takes time here.
_UNUSED = ("requests", "coverage", "geopandas")


class _WithoutPandas:
    """Makes importing pandas fail too. pyarrow would crash on a None for it in `sys.modules`."""

    @staticmethod
    def find_spec(name: str, *details: object, **more: object) -> ModuleSpec | None:
        return ModuleSpec(name, loader=None) if name == "pandas" else None


def main() -> NoReturn:
    # Idle OpenMP threads spin by default, and take the cores from the next step.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports make a million lasting objects, and the collector would go over them again and again.
    gc.set_threshold(200_000)
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    sys.meta_path.insert(0, _WithoutPandas())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.setLevel(logging.INFO)
    if sys.argv[1:2] == ["--child"]:
        status = serve(ALGORITHMS, "--preload" in sys.argv)
    else:
        status = run_in_terminal(ALGORITHMS, sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # every file is closed, and unloading torch takes a quarter of a second
