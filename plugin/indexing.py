"""Index a cloud that is about to be shown, with the program that QGIS itself uses for that.

QGIS would do so on loading, but some releases (3.44 among them) refuse any LAS 1.4 file that has
extra dimensions before they get that far. They do open its index.
"""

from __future__ import annotations

import os
import shutil
import subprocess  # nosec B404
import tempfile
import time
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingFeedback


def indexed(cloud: Path, feedback: QgsProcessingFeedback) -> Path:
    """The COPC index beside `cloud`, or `cloud` itself if it is one or none can be made."""
    program = shutil.which("untwine", path=QgsApplication.libexecPath())
    if program is None or cloud.name.lower().endswith(".copc.laz"):
        return cloud
    feedback.pushInfo(f"Indexing {cloud.name} for display.")
    index = cloud.with_suffix(".copc.laz")
    with tempfile.TemporaryDirectory(prefix=".indexing", dir=cloud.parent) as scratch:
        # untwine splits its list of files at commas, so it gets a plain name in its own folder.
        source, partial = Path(scratch) / f"cloud{cloud.suffix}", Path(scratch) / "index.copc.laz"
        try:
            os.link(cloud, source)
        except OSError:  # some file systems have no links
            shutil.copyfile(cloud, source)
        options = ["--files", source.name, "--output_dir", partial.name, "--temp_dir", "work"]
        process = subprocess.Popen(  # nosec B603
            [program, "--single_file", *options],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        while process.poll() is None:
            if feedback.isCanceled():
                process.kill()
            time.sleep(0.1)
        return partial.replace(index) if process.returncode == 0 and partial.exists() else cloud
