"""Index a cloud that is about to be shown, with the program that QGIS itself uses for that.

QGIS would do so on loading, but some releases (3.44 among them) refuse any LAS 1.4 file that has
extra dimensions before they get that far. They do open its index.
"""

from __future__ import annotations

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
        partial = Path(scratch) / index.name
        process = subprocess.Popen(  # nosec B603
            [
                program,
                "--single_file",
                "--files",
                cloud,
                "--output_dir",
                partial,
                "--temp_dir",
                Path(scratch) / "work",
            ],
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
