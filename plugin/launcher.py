"""Run an algorithm in the engine's own process. `algorithms.engine.child` is the other end."""

from __future__ import annotations

import json
import os
import queue
import subprocess  # nosec B404
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsSettings
from qgis.PyQt.QtCore import QCoreApplication

from ..algorithms.engine import GRACE
from ..algorithms.engine.places import ROOT, environment_for, is_conda, proven_python

PYTHON_SETTING = "PHYTOMASS_PYTHON"
NOT_SET_UP = "The engine is not installed yet. Run Phytomass's Set up (phytomass:setup) once."
_PACKAGES = (
    "torch",
    "charset_normalizer",
    "laspy",
    "lazrs",
    "laszip",
    "numba",
    "rasterio",
    "pyogrio",
    "pyarrow",
    "safetensors",
)
_started: dict[Path, tuple[Any, IO[str]]] = {}


def own_python() -> Path:
    """QGIS's interpreter. `sys.executable` is QGIS itself on Windows and macOS."""
    prefix, beside = Path(sys.exec_prefix), Path(sys.executable).parent
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    # In QGIS 4's bundle for macOS, only the wrapper `python` sets the variables that it needs.
    wrappers = [beside / "python"] if beside.name == "MacOS" else []
    places = (
        *wrappers,
        prefix / "python.exe",
        prefix / "bin" / name,
        beside / "bin" / name,
        beside / name,
    )
    return next((place for place in places if place.is_file()), Path(sys.executable))


def engine_python() -> Path | None:
    # Not through ProcessingConfig, whose slow import `start_early` must come before.
    if chosen := QgsSettings().value(f"Processing/Configuration/{PYTHON_SETTING}", "", type=str):
        return Path(chosen)
    return proven_python() or (own_python() if all(map(find_spec, _PACKAGES)) else None)


def start_early() -> None:
    """If this is `qgis_process run phytomass:…`, let the engine load while QGIS finishes starting."""
    words = QCoreApplication.arguments()
    wanted = words[words.index("run") + 1 :][:1] if "run" in words else []
    if not any(name.startswith("phytomass:") and name != "phytomass:setup" for name in wanted):
        return
    with suppress(QgsProcessingException):  # `launch` will try again, and report it
        if python := engine_python():
            _started[python] = _start(python, "--preload")


def _start(python: Path, *options: str) -> tuple[Any, IO[str]]:
    """The engine, waiting for its request, and the file that takes whatever it prints."""
    # Outside conda, QGIS's own Python finds its libraries only through QGIS's variables.
    variables = (
        dict(os.environ)
        if python == own_python() and not is_conda(python)
        else environment_for(python)
    )
    chatter = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
    try:
        child = subprocess.Popen(  # nosec B603
            [str(python), str(ROOT / "__main__.py"), "--child", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=chatter,
            env=variables,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        chatter.close()
        raise QgsProcessingException(
            f"Cannot start the engine {python}: {error.strerror}."
        ) from None
    return child, chatter


def launch(
    python: Path, request: dict[str, Any], feedback: QgsProcessingFeedback
) -> dict[str, Any]:
    child, chatter = _started.pop(python) if python in _started else _start(python)
    with chatter:
        with child:
            try:
                outcome = _converse(child, request, feedback)
            except BaseException:
                child.kill()
                raise
        if "results" in outcome:
            return dict(outcome["results"])
        if "error" in outcome or feedback.isCanceled():
            raise QgsProcessingException(outcome.get("error", "Cancelled. Nothing was written."))
        chatter.seek(0)
        lines = chatter.read().strip().splitlines()
    feedback.pushConsoleInfo("\n".join(lines[-60:]))
    cause = lines[-1] if lines and child.returncode > 0 else "It may have run out of memory."
    raise QgsProcessingException(f"The engine stopped with status {child.returncode}. {cause}")


def _converse(
    child: Any, request: dict[str, Any], feedback: QgsProcessingFeedback
) -> dict[str, Any]:
    with suppress(OSError):  # it died at once, and its status will say so
        os.write(child.stdin.fileno(), json.dumps(request).encode() + b"\n")
    lines: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_forward, args=(child.stdout, lines), daemon=True).start()
    shown = {
        "progress": feedback.setProgress,
        "info": feedback.pushInfo,
        "warning": feedback.pushWarning,
    }
    outcome: dict[str, Any] = {}
    deadline = None
    while True:
        if feedback.isCanceled() and deadline is None:
            child.stdin.close()
            deadline = time.monotonic() + GRACE + 1
        if deadline and time.monotonic() > deadline:
            child.kill()
        try:
            line = lines.get(timeout=0.1)
        except queue.Empty:
            continue
        if not line:
            return outcome
        for kind, content in (json.loads(line) if line.startswith(b"{") else {}).items():
            if kind in shown:
                shown[kind](content)
            else:
                outcome[kind] = content


def _forward(stream: IO[bytes], lines: queue.Queue[bytes]) -> None:
    for line in stream:
        lines.put(line)
    lines.put(b"")
