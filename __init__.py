"""Phytomass turns LiDAR into plant mass: a QGIS plugin, a command line and this Python API.

Each algorithm is a function here: `phytomass.leafwood(input="tree.laz", output="out.laz")`.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.3.0"


class PhytomassError(Exception):
    """A problem that the user can fix. Its message is one line: the cause, then what to do."""


def classFactory(iface: object) -> object:
    """QGIS's entry point."""
    from .plugin.launcher import start_early

    start_early()
    from .plugin.provider import Plugin

    return Plugin()


def _algorithms() -> dict[str, Any]:
    return dict(import_module(".algorithms.registry", __name__).ALGORITHMS)


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _algorithms():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _algorithms()[name].as_function()


def __dir__() -> list[str]:
    return sorted([*globals(), *_algorithms()])
