"""Phytomass turns LiDAR into plant mass: a QGIS plugin, a command line and this Python library.

Each algorithm is a function here. It takes paths, or clouds and tables in memory, and returns its
result in memory if it is given no `output`:

    phytomass.leafwood(input="tree.laz", output="classed.laz")
    traits = phytomass.plottraits(input=las, plots=geodataframe)["output"]

The module `phytomass.arrays` has functions that work on arrays alone.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .algorithms.framework.python_api import as_function
from .algorithms.registry import ALGORITHMS
from .messages import PhytomassError
from .version import __version__ as __version__

__all__ = ["PhytomassError"]
__all__ += ALGORITHMS
globals().update({name: as_function(algorithm) for name, algorithm in ALGORITHMS.items()})


def __getattr__(name: str) -> Any:
    if name == "arrays":  # it imports numpy and the rest, which QGIS's Python may lack
        return import_module(".arrays", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def classFactory(iface: object) -> object:
    """QGIS's entry point."""
    from .plugin.launcher import start_early

    start_early()
    from .plugin.provider import Plugin

    return Plugin()
