"""Outputs are written aside and renamed, so that a failed run leaves the old ones as they were."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from ...messages import PhytomassError, log
from .parameters import Kind, Parameter
from .protection import identities, maker_of, refuse_unless_replaceable

# Files that describe an older output of the same name, and would be applied to the new one.
_SIDECARS = {
    ".tif": (".tif.aux.xml", ".tif.ovr"),
    ".tiff": (".tiff.aux.xml", ".tiff.ovr"),
    ".gpkg": (".gpkg-wal", ".gpkg-shm"),
    ".shp": (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx"),
}
_WITH_RECORD = (".las", ".laz", ".gpkg")


class StagedOutput:
    """Entering gives the path to write to: a file, or a folder of the same stem for several files."""

    def __init__(self, parameter: Parameter, target: Path, algorithm: str) -> None:
        self.key, self.target = parameter.key, Path(os.path.realpath(target))
        self._algorithm = algorithm
        self._inputs: set[object] = set()
        self._outdated: list[str] = []
        self._into_folder = self.target.is_dir()
        if self._into_folder and parameter.kind not in (Kind.NEW_FOLDER, Kind.NEW_CLOUD):
            raise PhytomassError(f"{self.key} is the folder {target}. Give it a file name.")
        is_special = parameter.kind is Kind.NEW_FOLDER or not self.target.is_file()
        if self.target.exists() and not self._into_folder and is_special:
            raise PhytomassError(f"{self.key} cannot replace {target}. Choose another path.")
        self._check(self.target)
        self._home = self.target if self._into_folder else self.target.parent
        # The name is fixed, so the next run clears whatever a killed one left.
        self._stage = self._home / f".{self.target.name}.partial"
        self._files, self._backups = self._stage / "files", self._stage / "old"
        self._numbers = count()
        self._cleanup = ExitStack()

    def protect(self, path: Path) -> None:
        with suppress(OSError):
            self._inputs |= identities(path)
        self._refuse_input(self.target)

    def will_hold(self, names: Iterable[str], outdates: str) -> None:
        """Check a folder's files before the work. Earlier results that match the pattern
        `outdates`, and are not replaced, will be set aside.
        """
        self._outdated.append(outdates)
        for name in names:
            self._check(self.target / name)

    def _refuse_input(self, path: Path) -> None:
        if self._is_input(path):
            raise PhytomassError(
                f"{self.key} would overwrite the input {path}. Choose another path."
            )

    def _is_input(self, path: Path) -> bool:
        return path.exists() and bool(identities(path) & self._inputs)

    def _check(self, destination: Path) -> None:
        for path in (destination, _index_of(destination)):
            self._refuse_input(path)
        for path in (destination, *_sidecars_of(destination)):
            refuse_unless_replaceable(self.key, path)
        # The user named the target, but did not choose the names of the files in a folder.
        is_unnamed = destination != self.target and destination.suffix.lower() in _WITH_RECORD
        if is_unnamed and destination.is_file() and not maker_of(destination):
            raise PhytomassError(
                f"{self.key} would replace {destination}, which Phytomass did not write. Move it, "
                "or choose another folder."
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
            for folder in (self._files, self._backups):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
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
            self._check(destination)
            if destination.is_dir() or destination.parent.is_file():
                raise PhytomassError(
                    f"{self.key} cannot be written to {destination}: something is in its way."
                )
        return moves

    def commit(self, moves: dict[Path, Path], undo: ExitStack) -> Path | None:
        """Each step leaves its reverse in `undo`, so that all outputs are written or none."""
        if not moves:
            return None
        new, folder = set(moves.values()), next(iter(moves.values())).parent
        outdated = {
            path
            for pattern in self._outdated
            for path in set(folder.glob(pattern)) - new
            if path.is_file() and not self._is_input(path) and maker_of(path) == self._algorithm
        }
        if outdated:
            log.warning("%d files of an earlier run in %s now end in .old.", len(outdated), folder)
        # QGIS would show an old index in place of the new cloud.
        for path in (outdated | set(map(_index_of, new | outdated))) - new:
            if path.exists():
                self._move(path, path.with_name(path.name + ".old"), undo)
        for path in {sidecar for each in new for sidecar in _sidecars_of(each)} - new:
            if path.exists():
                self._move(path, self._backups / str(next(self._numbers)), undo)
        for path, destination in moves.items():
            if not destination.parent.exists():
                destination.parent.mkdir()
                undo.callback(_remove_if_empty, destination.parent)
            if destination.exists():
                _pass_on_permissions(destination, path)
            self._move(path, destination, undo)
        return self.target if folder == self._home else folder

    def _move(self, source: Path, destination: Path, undo: ExitStack) -> None:
        replaces = destination.exists()
        if replaces:
            backup = self._backups / str(next(self._numbers))
            try:
                os.link(destination, backup)  # so that not even a kill finds the path empty
            except OSError:  # some file systems have no links
                destination.replace(backup)
            undo.callback(_attempt, backup.replace, destination)
        source.replace(destination)
        if not (replaces and self._files in source.parents):
            undo.callback(_attempt, destination.replace, source)


def _pass_on_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # not every file system has them
        shutil.copymode(old, new)
        if hasattr(os, "chown"):
            os.chown(new, -1, old.stat().st_gid)


def _sidecars_of(path: Path) -> list[Path]:
    return [path.with_name(path.stem + end) for end in _SIDECARS.get(path.suffix.lower(), ())]


def _index_of(path: Path) -> Path:
    is_plain = path.suffix.lower() in (".las", ".laz") and not path.stem.lower().endswith(".copc")
    return path.with_suffix(".copc.laz") if is_plain else path


def _attempt(step: Callable[..., object], *arguments: Path) -> None:
    with suppress(OSError):
        step(*arguments)


def _remove_if_empty(folder: Path) -> None:
    _attempt(folder.rmdir)
