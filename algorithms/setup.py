from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Algorithm, Results, Run
from .options import START
from .parameters import Kind, declare


@dataclass(frozen=True)
class Setup(Algorithm):
    """Installs the engine that the other algorithms run in, and proves it. Run this once.

    It downloads Python, torch and PDAL from conda-forge into your own folders. It needs no
    administrator rights and changes nothing in QGIS. If it is interrupted, run it again.
    """

    title = "Set up"
    group = START

    python: Path | None = declare(
        Kind.FILE,
        "Use this Python instead",
        "One that already has the packages, for clusters and offline machines. Nothing is "
        "downloaded.",
        advanced=True,
    )
    build: str = declare(
        Kind.CHOICE,
        "Build of torch",
        "With auto, the CUDA build where there is an NVIDIA driver.",
        choices=("auto", "cpu"),
        default="auto",
        advanced=True,
    )

    def run(self, run: Run) -> Results:
        from .engine.install import set_up

        set_up(self.python, self.build == "auto", run.progress)
        return {}
