"""Write a job's OUTPUT or, where Python gave no path for it, hand it back among the results."""

from __future__ import annotations

from pathlib import Path

from ...lidar.io.vectors import Layer, write_layer
from .base import Results


def deliver(
    layer: Layer, path: Path | None, provenance: dict[str, str], *, geometry: bool = True
) -> Results:
    if path:
        write_layer(layer, path, provenance)
        return {}
    from ...lidar.io.data_frames import as_data_frame

    return {"output": as_data_frame(layer, geometry=geometry)}
