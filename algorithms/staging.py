"""Outputs are written aside and renamed, so that a failed run leaves the old ones as they were."""

from __future__ import annotations

import os
import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from .. import PhytomassError
from .parameters import Kind, Parameter

# Files that describe an older output of the same name, and would be applied to the new one.
_SIDECARS = {
    ".tif": (".tif.aux.xml", ".tif.ovr"),
    ".tiff": (".tiff.aux.xml", ".tiff.ovr"),
    ".gpkg": (".gpkg-wal", ".gpkg-shm"),
    ".shp": (".prj", ".qix", ".sbn", ".sbx"),
}


class StagedOutput:
    """Entering gives the path to write to: a file, or a folder of the same stem for several files."""

    def __init__(self, parameter: Parameter, target: Path) -> None:
        self.key, self.target = parameter.key, Path(os.path.realpath(target))
        self._inputs: set[tuple[int, int]] = set()
        self._into_folder = self.target.is_dir()
        if self._into_folder and parameter.kind not in (Kind.NEW_FOLDER, Kind.NEW_CLOUD):
            raise PhytomassError(f"{self.key} is the folder {target}. Give it a file name.")
        if self.target.exists() and not self._into_folder:
            if parameter.kind is Kind.NEW_FOLDER or not self.target.is_file():
                raise PhytomassError(f"{self.key} cannot replace {target}. Choose another path.")
            if not os.access(self.target, os.W_OK):
                raise PhytomassError(
                    f"{self.key} is the read-only file {target}. Choose another path."
                )
        if len(layers := _layers_in(self.target)) > 1:
            raise PhytomassError(
                f"{self.key} would replace {target}, and lose its layers {', '.join(layers)}. "
                "Choose another file."
            )
        self._home = self.target if self._into_folder else self.target.parent
        # The name is fixed, so the next run clears whatever a killed one left.
        self._stage = self._home / f".{self.target.name}.partial"
        self._files = self._stage / "files"
        self._cleanup = ExitStack()

    def protect(self, path: Path) -> None:
        with suppress(OSError):
            self._inputs.add(_identity(path))
        self._refuse_input(self.target)

    def _refuse_input(self, path: Path) -> None:
        if path.exists() and _identity(path) in self._inputs:
            raise PhytomassError(
                f"{self.key} would overwrite the input {path}. Choose another path."
            )

    def __enter__(self) -> Path:
        from filelock import FileLock, Timeout

        with ExitStack() as cleanup:
            for folder in reversed([self._home, *self._home.parents]):
                if not folder.exists():
                    folder.mkdir()
                    cleanup.callback(_remove_if_empty, folder)
            self._stage.mkdir(exist_ok=True)
            try:
                lock = FileLock(self._stage / "lock").acquire(timeout=0).lock
            except Timeout:
                raise PhytomassError(f"Another run is writing {self.target}.") from None
            cleanup.callback(shutil.rmtree, self._stage, ignore_errors=True)
            cleanup.callback(lock.release)
            shutil.rmtree(self._files, ignore_errors=True)
            self._files.mkdir()
            self._cleanup = cleanup.pop_all()
        return self._files / ("folder" if self._into_folder else self.target.name)

    def __exit__(self, *details: object) -> None:
        self._cleanup.close()

    def plan(self) -> dict[Path, Path]:
        """Where each written file will go. All outputs are checked before any is moved."""
        root = self._files / "folder" if self._into_folder else self._files
        moves = {
            path: self._home / path.relative_to(root)
            for path in sorted(root.rglob("*"))
            if path.is_file()
        }
        for destination in moves.values():
            self._refuse_input(destination)
            self._refuse_input(_index_of(destination))
            if destination.is_dir() or destination.parent.is_file():
                raise PhytomassError(
                    f"{self.key} cannot be written to {destination}: something is in its way."
                )
        return moves

    def commit(self, moves: dict[Path, Path]) -> Path | None:
        for destination in moves.values():
            for ending in _SIDECARS.get(destination.suffix.lower(), ()):
                destination.with_name(destination.stem + ending).unlink(missing_ok=True)
            index = _index_of(destination)
            if (
                index != destination and index.exists()
            ):  # QGIS would show it in place of the new cloud
                index.replace(index.with_name(index.name + ".old"))
        for path, destination in moves.items():
            destination.parent.mkdir(exist_ok=True)
            path.replace(destination)
        if not moves:
            return None
        folder = next(iter(moves.values())).parent
        return self.target if folder == self._home else folder


def _layers_in(path: Path) -> list[str]:
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return []
    import sqlite3

    query = "SELECT table_name FROM gpkg_contents WHERE table_name != 'layer_styles'"
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        return [name for (name,) in database.execute(query)]
    return []


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _index_of(path: Path) -> Path:
    return path.with_suffix(".copc.laz") if path.suffix.lower() in (".las", ".laz") else path


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
