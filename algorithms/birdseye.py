from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Results, Run
from .options import PLOTS, ReadsPlots, terrain_option
from .parameters import Kind, declare


@dataclass(frozen=True)
class BirdsEye(ReadsPlots):
    """Makes a GeoTIFF of a cloud seen from above, within the plots if they are given.

    Height is metres above the terrain. Surface (the highest point) and terrain are in the cloud's
    own unit. Density is points on a square metre, and intensity their mean. Withheld points and
    the noise classes are left out. A folder becomes one mosaic.
    """

    title = "Bird's-eye raster"
    group = PLOTS
    figures = {"resolution": "Pixel size (m)"}

    resolution: float | None = declare(
        Kind.NUMBER,
        "Pixel size",
        "Without it, a round size that holds about four points.",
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
    terrain: Path | None = terrain_option()
    output: Path = declare(
        Kind.NEW_RASTER, "Bird's-eye view", "With named bands.", required=True, style="height"
    )

    def run(self, run: Run) -> Results:
        from .steps.rasterising import rasterise

        return {"resolution": rasterise(self, run)}
