"""Where the engine lives, and the environment variables that it runs with."""

from __future__ import annotations

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# QGIS sets these for its own Python and libraries; any other Python that inherits them breaks.
_HOSTILE = ("PYTHON", "PROJ_", "GDAL_", "PDAL_", "GEOTIFF_CSV", "QT_", "CONDA_PREFIX", "LD_PRELOAD")


def user_folder() -> Path:
    if chosen := os.environ.get("PHYTOMASS_HOME"):
        return Path(chosen)
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/phytomass"
    base = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_DATA_HOME")
    return Path(base or Path.home() / ".local/share") / "phytomass"


def engine_record() -> Path:
    """A file that holds the path of the Python which `setup` last proved."""
    return user_folder() / "engine.txt"


def proven_python() -> Path | None:
    record = engine_record()
    python = Path(record.read_text(encoding="utf-8")) if record.exists() else None
    return python if python and python.exists() else None


def python_in(prefix: Path) -> Path:
    return prefix / ("python.exe" if os.name == "nt" else "bin/python3")


def _prefix(python: Path) -> Path:
    return python.parent if os.name == "nt" else python.parent.parent


def is_conda(python: Path) -> bool:
    return (_prefix(python) / "conda-meta").is_dir()


def environment_for(python: Path) -> dict[str, str]:
    """This process's variables, less QGIS's, with the conda environment of `python` activated."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_HOSTILE)}
    variables["PYTHONUTF8"] = "1"
    if not is_conda(python):
        return variables
    prefix = _prefix(python)
    library = prefix / "Library" if os.name == "nt" else prefix
    scripts = [prefix / "Scripts"] if os.name == "nt" else []
    search = [python.parent, library / "bin", *scripts, variables.get("PATH", "")]
    return variables | {
        "PATH": os.pathsep.join(map(str, search)),
        "CONDA_PREFIX": str(prefix),
        "PYTHONNOUSERSITE": "1",
        "PROJ_DATA": str(library / "share/proj"),
        "GDAL_DATA": str(library / "share/gdal"),
        "GDAL_DRIVER_PATH": str(library / "lib/gdalplugins"),
        "PDAL_DRIVER_PATH": str(library / ("bin" if os.name == "nt" else "lib")),
    }
