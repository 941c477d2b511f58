"""Solve and install conda environment files: solve.py TOOLS PREFIX cpu|gpu FILE…

A script of its own, so that it can be killed, and so that its libraries, which are in the folder
TOOLS, never enter QGIS's Python.
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path


async def install(prefix: Path, gpu: bool, files: list[str]) -> None:
    import rattler
    import yaml

    listed = [
        item for file in files for item in yaml.safe_load(Path(file).read_bytes())["dependencies"]
    ]
    specs = [item for item in listed if isinstance(item, str)]
    wheels = [name for item in listed if isinstance(item, dict) for name in item["pip"]]
    machine = rattler.VirtualPackage.detect()
    if gpu and any(package.into_generic().name.normalized == "__cuda" for package in machine):
        specs = [spec.replace("pytorch-cpu", "pytorch-gpu") for spec in specs]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    prefix.mkdir(parents=True, exist_ok=True)
    (prefix / "phytomass-packages.txt").write_text(
        "\n".join(record.name.normalized for record in records)
    )
    (prefix / "phytomass-pip.txt").write_text("\n".join(wheels))
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    sys.path[0] = sys.argv[1]
    asyncio.run(install(Path(sys.argv[2]), sys.argv[3] == "gpu", sys.argv[4:]))
    os._exit(0)  # py-rattler's threads can crash Python's own shutdown, after a good install
