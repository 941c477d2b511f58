"""Make environment.yml from the dependencies in pyproject.toml, which are the only list."""

import re
import tomllib
from pathlib import Path

_OPENING = """# The engine. `setup` and tools/dev.py install it; so does `conda env create`.
# Generated from pyproject.toml by `python3 tools/dev.py docs`.
name: phytomass
channels: [conda-forge]
dependencies:
"""


def environment_file() -> str:
    settings = tomllib.loads((Path(__file__).resolve().parents[1] / "pyproject.toml").read_text())
    conda = settings["tool"]["phytomass"]["conda"]
    packages, wheels = list(conda["extra"]), []
    for requirement in settings["project"]["dependencies"]:
        name, versions = re.findall(r"([\w-]+)([^;]*)", requirement)[0]
        if name in conda["wheels"]:
            wheels.append(name + versions)
        else:
            packages.append(f"{conda['names'].get(name, name)} {versions}".strip())
    lines = [*(f"  - {each}" for each in packages), "  - pip:", *(f"      - {w}" for w in wheels)]
    return _OPENING + "\n".join(lines) + "\n"
