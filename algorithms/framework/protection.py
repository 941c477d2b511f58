"""What an output must not replace: an input, someone's other layers, or a file that is in use."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import closing
from html import unescape
from pathlib import Path

from ...messages import PhytomassError

_RECORD_REACH = 2**20  # bytes from either end of a file
_SOURCE = re.compile(r"<(?:SourceFilename|SourceDataset|SrcDataSource)([^>]*)>([^<]+)<")


def identities(path: Path) -> set[object]:
    """Two paths are one file if they share any of these. Some network drives number no files."""
    status = path.stat()
    numbered = {(status.st_dev, status.st_ino)} if status.st_ino else set()
    return {os.path.normcase(os.path.realpath(path)), *numbered}


def with_sources(path: Path, depth: int = 8) -> Iterator[Path]:
    """The file and, if it is a VRT, the files that it stands for."""
    yield path
    if path.suffix.lower() == ".vrt" and depth and path.is_file():
        for attributes, name in set(_SOURCE.findall(path.read_text("utf-8", "replace"))):
            is_relative = re.search(r"(?i)relativeToVRT=.(1|true|yes)", attributes)
            source = Path(unescape(name).strip())
            yield from with_sources(path.parent / source if is_relative else source, depth - 1)


def refuse_unless_replaceable(key: str, path: Path) -> None:
    if not path.is_file():
        return
    if not os.access(path, os.W_OK):
        raise PhytomassError(f"{key} is the read-only file {path}. Choose another path.")
    in_use = PhytomassError(
        f"{key} would replace {path}, which another program has open. Close it there, or choose "
        "another path."
    )
    if os.name == "nt":
        try:
            path.rename(path)  # Windows refuses this, as it would the replacement, if it is open
        except PermissionError:
            raise in_use from None
    if path.suffix.lower() == ".gpkg":
        layers = _layers_in(path)
        # The last connection to close takes the log away, so one that is left is in use.
        if layers is None or path.with_name(path.name + "-wal").exists():
            raise in_use
        if len(layers) > 1:
            raise PhytomassError(
                f"{key} would replace {path}, and lose its layers {', '.join(layers)}. "
                "Choose another file."
            )


def _layers_in(path: Path) -> list[str] | None:
    """None if the GeoPackage is locked, or for any other reason cannot say."""
    import sqlite3

    with path.open("rb") as stream:
        if stream.read(6) != b"SQLite":
            return []
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            query = "SELECT table_name FROM gpkg_contents WHERE table_name != 'layer_styles'"
            return [name for (name,) in database.execute(query)]
    except sqlite3.Error:
        return None


def maker_of(path: Path) -> str | None:
    """The algorithm that wrote a cloud or a GeoPackage, from the record that each one carries."""
    with path.open("rb") as stream:
        ends = stream.read(_RECORD_REACH)
        stream.seek(max(path.stat().st_size - _RECORD_REACH, len(ends)))  # COPC keeps it last
        found = re.search(rb'phytomass_algorithm"(?:: "|>)(\w+)', ends + stream.read())
    return found[1].decode() if found else None
