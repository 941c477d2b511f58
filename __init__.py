"""Phytomass turns LiDAR into plant mass: a QGIS plugin, a command line and this Python library.

Each algorithm is a function here. It takes paths, or clouds and tables in memory, and returns its
result in memory if it is given no `output`:

    phytomass.leafwood(input="tree.laz", output="classed.laz")
    traits = phytomass.plottraits(input=las, plots=geodataframe)["output"]

The module `phytomass.arrays` has functions that work on arrays alone.
"""

from __future__ import annotations

# Before pyarrow: conda-forge's orc 2.2.2 exports a zlib of its own, and if the real one is loaded
# with it, the two mix and writing a GeoTIFF corrupts memory.
import zlib  # noqa: F401
from importlib import import_module
from typing import Any

from .messages import PhytomassError as PhytomassError
from .version import __version__ as __version__


def __getattr__(name: str) -> Any:
    """Each function is made when it is first asked for, since QGIS and the CLI need none."""
    if name == "arrays":
        return import_module(".arrays", __name__)
    if name == "__all__":
        return ["PhytomassError", *_algorithms()]
    if name.startswith("_") or name not in _algorithms():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .algorithms.framework.python_api import as_function

    return globals().setdefault(name, as_function(_algorithms()[name]))


def __dir__() -> list[str]:
    return sorted({*globals(), *_algorithms()})


def _algorithms() -> dict[str, Any]:
    return dict(import_module(".algorithms.registry", __name__).ALGORITHMS)


def classFactory(iface: object) -> object:
    """QGIS's entry point."""
    from .plugin.launcher import start_early

    start_early()
    from .plugin.provider import Plugin

    return Plugin()
