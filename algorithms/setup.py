from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .framework.base import Algorithm, Results, Run
from .framework.options import START
from .framework.parameters import Kind, declare


@dataclass(frozen=True)
class Setup(Algorithm):
    """Installs the engine that the other algorithms run in, and checks it. Run this once.

    It downloads Python, torch and PDAL from conda-forge into your own folders. It needs no
    administrator rights and changes nothing in QGIS. If it is interrupted, run it again.
    """

    title = "Set up"
    group = START

    python: Path | None = declare(
        Kind.FILE,
        "Use this Python instead",
        "A Python that already has the packages, as on a cluster or an offline machine. Nothing "
        "is downloaded.",
        advanced=True,
    )
    build: str = declare(
        Kind.CHOICE,
        "Build of torch",
        "With auto, the CUDA build is installed if there is an NVIDIA driver.",
        choices=("auto", "cpu"),
        default="auto",
        advanced=True,
    )

    def run(self, run: Run) -> Results:
        from .engine.install import set_up

        set_up(self.python, self.build == "auto", run.progress)
        return {}
