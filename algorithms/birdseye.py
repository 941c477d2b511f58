from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import PLOTS, MeasuresHeights
from .parameters import Kind, declare


@dataclass(frozen=True)
class BirdsEye(MeasuresHeights):
    """Makes a GeoTIFF of a scan seen from above, within the plots if they are given.

    Height is metres above the terrain, without birds and buildings. Surface (the highest point)
    and terrain are in the scan's own unit. Height and terrain are nodata where the terrain would
    be a guess. Density is points on a square metre, and intensity their mean. Withheld points and
    the noise classes are left out. A folder becomes one mosaic.
    """

    title = "Bird's-eye raster"
    group = PLOTS
    figures = {"resolution": "Pixel size (m)"}

    resolution: float | None = declare(
        Kind.NUMBER,
        "Pixel size",
        "Without it, a raster's own, or a round size that holds about four points. That is at least "
        "0.05 if CANOPY is crop, and 1 if it is forest.",
        unit="m",
        bounds=(0.0001, 10_000),
    )
    bands: tuple[str, ...] = declare(
        Kind.CHOICES,
        "Bands",
        "In the order given.",
        choices=("height", "surface", "terrain", "density", "intensity"),
        default=("height",),
    )
    output: Path = declare(
        Kind.NEW_RASTER, "Bird's-eye view", "With named bands.", required=True, style="height"
    )

    def run(self, run: Run) -> Results:
        from .steps.rasterising import rasterise

        return {"resolution": rasterise(self, run)}
