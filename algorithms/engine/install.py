"""Build an environment from conda-forge with nothing but Python and pip, for `setup` and developers."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess  # nosec B404
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from ...messages import PhytomassError, log
from .places import ROOT, engine_record, environment_for, python_in, user_folder

ENGINE = ROOT / "environment.yml"
_HERE = Path(__file__).parent
_PIP = (
    "-m",
    "pip",
    "install",
    "--quiet",
    "--disable-pip-version-check",
    "--no-warn-script-location",
)
_SIMULATOR = "embreex"  # it has no wheel for ARM Linux or macOS 12, and only simulation needs it


def build_environment(
    prefix: Path,
    files: Sequence[Path],
    *,
    gpu: bool,
    progress: Callable[[float], None] = lambda share: None,
) -> Path:
    """Install what the conda environment `files` list, unless it is there. Returns its Python."""
    python, stamp = python_in(prefix), prefix / "phytomass-built"
    wanted = hashlib.sha256(
        b"".join(file.read_bytes() for file in files) + bytes([gpu])
    ).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    stamp.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tools, own = Path(scratch) / "tools", dict(os.environ)
        log.info("Fetching the installer.")
        installer = ["--target", str(tools), "py-rattler>=0.15", "pyyaml"]
        _call([_with_pip(Path(scratch) / "pip"), *_PIP, *installer], own)
        log.info("Installing from conda-forge into %s. This takes some minutes.", prefix)
        solve = [sys.executable, _HERE / "solve.py", tools, prefix, "gpu" if gpu else "cpu", *files]
        _call(solve, own, lambda: progress(0.05 + 0.85 * _share_installed(prefix)))
    for wheel in (prefix / "phytomass-pip.txt").read_text().split():
        try:
            _call(
                [python, *_PIP, "--no-deps", "--only-binary=:all:", wheel], environment_for(python)
            )
        except PhytomassError:
            if wheel != _SIMULATOR:
                raise
            log.warning("%s cannot be installed here, so there will be no sample data.", wheel)
    stamp.write_text(wanted)
    return python


def _with_pip(folder: Path) -> Path:
    """This Python if it has pip. OSGeo4W's may not, but can make another that has."""
    if find_spec("pip"):
        return Path(sys.executable)
    try:
        _call([sys.executable, "-m", "venv", folder], dict(os.environ))
    except PhytomassError:
        raise PhytomassError(
            "Set up needs pip in QGIS's Python. Install the package python3-pip, with OSGeo4W's "
            "installer or your system's."
        ) from None
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _share_installed(prefix: Path) -> float:
    total = prefix / "phytomass-packages.txt"
    count = len(total.read_text().split()) if total.exists() else 0
    return min(len(list(prefix.glob("conda-meta/*.json"))) / count, 1) if count else 0


def set_up(python: Path | None, gpu: bool, progress: Callable[[float], None]) -> None:
    if python is None:
        try:
            python = _build_engine(gpu, progress)
        except PhytomassError as error:
            if not (gpu and shutil.which("nvidia-smi")):
                raise
            log.warning("%s The build for the CPU is tried instead.", error)
            python = _build_engine(False, progress)
    elif not python.is_file():
        raise PhytomassError(f"{python} is not a Python program.")
    python = python.absolute()
    log.info("Checking the engine, and compiling its kernels.")
    log.info(_call([python, _HERE / "proof.py"], environment_for(python)))
    user_folder().mkdir(parents=True, exist_ok=True)
    engine_record().write_text(str(python), encoding="utf-8")
    log.info("Phytomass is ready. Its engine is %s.", python)


def _build_engine(gpu: bool, progress: Callable[[float], None]) -> Path:
    prefix = user_folder() / "engine"
    return build_environment(prefix, [ENGINE], gpu=gpu, progress=lambda s: progress(0.8 * s))


def _call(
    command: Sequence[str | Path],
    variables: dict[str, str],
    meanwhile: Callable[[], None] = lambda: None,
) -> str:
    """Run a step and give its last line. It is polled, so that a cancel is heard and ends it."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        process = subprocess.Popen(  # nosec B603
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            while process.poll() is None:
                meanwhile()
                time.sleep(0.2)
        finally:
            process.kill()
            process.wait()
        output.seek(0)
        lines = output.read().strip().splitlines()
    if process.returncode:
        cause = lines[-1] if lines else f"it stopped with status {process.returncode}"
        log.info("\n".join(lines[-40:]))
        raise PhytomassError(f"Setting up failed: {cause}")
    return lines[-1] if lines else ""
