"""Everything a developer runs. It needs only Python and pip, and builds the environment if missing.

python3 tools/dev.py demo [FOLDER]   run both jobs through qgis_process on simulated data
python3 tools/dev.py test [ARGS]     the tests
python3 tools/dev.py check           ruff and mypy
python3 tools/dev.py docs            rewrite the reference page, the stubs and environment.yml
python3 tools/dev.py zip             write dist/phytomass.zip
python3 tools/dev.py run COMMAND…    a script or a program, such as qgis_process, in the environment
"""

from __future__ import annotations

import logging
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path(os.environ.get("PHYTOMASS_ENVIRONMENT", ROOT / ".environment"))
SHIPPED = (
    "plugin",
    "algorithms",
    "reports",
    "trials",
    "canopy",
    "trees",
    "lidar",
    "models",
    "simulation",
    "compute",
)
TOP_FILES = ("metadata.txt", "environment.yml", "README.md", "LICENSE")


def write_zip(path: Path) -> None:
    files = [*(ROOT / name for name in TOP_FILES), *sorted(ROOT.glob("*.py"))]
    files += sorted(file for folder in SHIPPED for file in (ROOT / folder).rglob("*"))
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            if file.is_file() and "__pycache__" not in file.parts:
                archive.write(file, Path("phytomass") / file.relative_to(ROOT))


def link_folder(link: Path, target: Path) -> None:
    if os.name == "nt":  # a symbolic link needs an administrator there, and a junction does not
        subprocess.run(["cmd", "/c", "mklink", "/J", link, target], check=True)
    else:
        link.symlink_to(target, target_is_directory=True)


def activated() -> dict[str, str]:
    """Variables in which Python imports this checkout as `phytomass`, and QGIS has it enabled."""
    from phytomass.algorithms.engine.install import ENGINE, build_environment
    from phytomass.algorithms.engine.places import environment_for

    python = build_environment(PREFIX, [ENGINE, ROOT / "tools/environment.yml"], gpu=True)
    # Outside the checkout, since a link to it from within would send tools round in circles.
    home = Path.home() / ".cache/phytomass-dev" / "_".join(ROOT.parts[1:])
    profile = home / "qgis/profiles/default"
    plugins = profile / "python/plugins"
    plugins.mkdir(parents=True, exist_ok=True)
    if not (plugins / "phytomass").exists():
        link_folder(plugins / "phytomass", ROOT)
    settings = profile / "QGIS/QGIS3.ini"
    if not settings.exists():
        settings.parent.mkdir(exist_ok=True)
        settings.write_text("[PythonPlugins]\nphytomass=true\n")
    library = PREFIX / "Library" if os.name == "nt" else PREFIX
    qgis = library / ("python" if os.name == "nt" else "share/qgis/python")
    return environment_for(python) | {
        "PYTHONPATH": os.pathsep.join(map(str, (plugins, qgis, qgis / "plugins"))),
        "QGIS_PREFIX_PATH": str(library),
        "QGIS_CUSTOM_CONFIG_PATH": str(home / "qgis"),
        "QT_QPA_PLATFORM": os.environ.get("QT_QPA_PLATFORM", "offscreen"),
        "PHYTOMASS_HOME": str(home),
        "PHYTOMASS_PLUGINS": str(plugins),
    }


def main(task: str = "", *arguments: str) -> int:
    if task == "zip":
        write_zip(ROOT / "dist/phytomass.zip")
        print(ROOT / "dist/phytomass.zip")
        return 0
    if task not in ("demo", "test", "check", "docs", "run") or (task == "run" and not arguments):
        print(__doc__)
        return 2
    runpy.run_path(str(ROOT / "__main__.py"))["import_this_folder"]()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    variables = activated()

    def call(*command: str | Path, folder: str | Path | None = None) -> int:
        name, *rest = ["python", *command] if str(command[0]).endswith(".py") else command
        # Windows looks for a program on this process's PATH, not on that of the child.
        program = shutil.which(name, path=variables["PATH"]) or name
        return subprocess.call([program, *rest], env=variables, cwd=folder)

    if task == "check":
        # mypy goes through the link, because the checkout's own name need not be an identifier.
        mypy = (
            "mypy",
            "--config-file",
            ROOT / "pyproject.toml",
            "--cache-dir",
            ROOT / ".mypy_cache",
            "phytomass",
        )
        return (
            call("ruff", "check", folder=ROOT)
            or call("ruff", "format", "--check", folder=ROOT)
            or call(*mypy, folder=variables["PHYTOMASS_PLUGINS"])
        )
    if task == "test":
        # Most tests use one core. Idle OpenMP threads must not spin on the other worker's.
        variables["OMP_WAIT_POLICY"] = "PASSIVE"
        return call("pytest", "-n", "2", "--dist", "worksteal", *arguments, folder=ROOT)
    scripts = {"demo": [ROOT / "tools/demo.py"], "docs": [ROOT / "tools/generated.py"], "run": []}
    return call(*scripts[task], *arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
