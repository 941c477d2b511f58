"""Paths are literal, but GDAL takes `a!b` for an archive, and PDAL takes `[1]` for a pattern and `#`
for a number. Such a file reaches them under a plain name.
"""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# On Windows the others are literal, or not allowed in a name.
_SPECIAL = re.compile(r"[!;?*\[#\\\t\r\n]" if os.name != "nt" else r"#|\.zip!")


@contextmanager
def plain_input(path: Path) -> Iterator[Path]:
    """The file, with the others of its stem beside it, as a shapefile needs."""
    path = path.absolute()  # or `s3:a.gpkg` would be a place on the network
    if os.name == "nt" or not _SPECIAL.search(str(path)):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        if not _SPECIAL.search(path.name):
            (folder := Path(scratch) / "folder").symlink_to(path.parent)
            yield folder / path.name
            return
        for each in path.parent.glob(glob.escape(path.stem) + ".*"):
            (Path(scratch) / _SPECIAL.sub("_", each.name)).symlink_to(each)
        yield Path(scratch) / _SPECIAL.sub("_", path.name)


@contextmanager
def plain_output(path: Path) -> Iterator[Path]:
    """Whatever is written there, or beside it with the same stem, is moved to `path` afterwards."""
    # GDAL would take a folder with .xlsx in its name for the workbook.
    if not _SPECIAL.search(str(path)) and ".xlsx" not in str(path.parent).lower():
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield Path(scratch) / f"output{path.suffix}"
        for each in Path(scratch).iterdir():
            shutil.move(each, path.with_suffix(each.suffix))
