"""Time whole processes, and build the peers' environments."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phytomass.algorithms.engine.install import build_environment
from phytomass.algorithms.engine.places import environment_for

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
WORK = Path(os.environ.get("PHYTOMASS_BENCHMARKS", ROOT / "build/benchmarks"))
INTERFACES = ("qgis_process", "CLI", "API")
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float  # the peak of the largest process
    printed: str
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def timed(command: Command, variables: dict[str, str] | None = None) -> Timing:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        # Through a small launcher, since a child forked from here would count this process's
        # memory.
        launcher = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        status = subprocess.run(launcher, stdout=output, stderr=errors, env=variables, check=False)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        *printed, peak, cpu = output.read().strip().split("\n")
    return Timing(seconds, int(peak) * 1024 / 1e9, "\n".join(printed), float(cpu))


_MEASURE = (
    "import os, sys; _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], "
    "os.environ), 0);"
    "print(f'\\n{usage.ru_maxrss}\\n{usage.ru_utime + usage.ru_stime}'); sys.exit(bool(status))"
)


def command_for(interface: str, algorithm: str, values: dict[str, object]) -> Command:
    pairs = [
        (key, item)
        for key, value in values.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    if interface == "qgis_process":
        return [
            "qgis_process",
            "run",
            f"phytomass:{algorithm}",
            "--",
            *(f"{k.upper()}={v}" for k, v in pairs),
        ]
    if interface == "CLI":
        return [
            sys.executable,
            ROOT / "__main__.py",
            algorithm,
            *(f"--{k.replace('_', '-')}={v}" for k, v in pairs),
        ]
    call = f"import json, sys, phytomass; phytomass.{algorithm}(**json.loads(sys.argv[1]))"
    return [sys.executable, "-c", call, json.dumps(values, default=str)]


def run_lidr(*arguments: str | Path) -> Timing:
    python = build_environment(WORK / "lidr", [Path(__file__).with_name("lidr.yml")], gpu=False)
    return timed([python.with_name("Rscript"), *arguments], environment_for(python))


def run_open3d(*arguments: str | Path) -> Timing:
    """Open3D needs the system's libusb-1.0, libGL and libEGL."""
    packages = ["torch==2.13.0"], ["open3d-cpu[ml]", "tensorboard", "laspy[lazrs]"]
    return _run_in_venv("open3d", packages, arguments)


def run_sylva(*arguments: str | Path) -> Timing:
    return _run_in_venv("sylva", [["sylva-rs==0.3.0", "laspy[lazrs]"]], arguments)


def _run_in_venv(name: str, installs: Sequence[list[str]], arguments: Command) -> Timing:
    folder = WORK / name
    python = folder / "bin/python"
    if not (folder / "built").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in installs:
            subprocess.run(
                [python, "-m", "pip", "install", "-q", *packages],
                check=True,
                env=environment_for(python),
            )
        (folder / "built").touch()
    return timed([python, *arguments], environment_for(python))


def speed_trial(seed: int) -> dict[str, Path]:
    """20 million points and 1,000 plots."""
    folder = WORK / f"trial_{seed}"
    if not (folder / "plots.gpkg").exists():
        timed([sys.executable, SHARED / "peers/make_speed_trial.py", folder, str(seed)])
    return {"input": folder / "trial.laz", "plots": folder / "plots.gpkg"}
