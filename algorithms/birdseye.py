from __future__ import annotations

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from .framework.base import Results, Run
from .framework.options import PLOTS, MeasuresHeights
from .framework.parameters import Kind, declare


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
        "By default a raster keeps its own, and a cloud gets a round size that holds about four "
        "points. The default is at least 0.05 if CANOPY is crop, and 1 if it is forest.",
        unit="m",
        bounds=(0.0001, 10_000),
    )
    bands: tuple[str, ...] = declare(
        Kind.CHOICES,
        "Bands",
        "The bands to write, in the order that you give them.",
        choices=("height", "surface", "terrain", "density", "intensity"),
        default=("height",),
    )
    output: Path | None = declare(
        Kind.NEW_RASTER,
        "Bird's-eye view",
        "A GeoTIFF whose bands are named.",
        required=True,
        style="height",
    )

    def run(self, run: Run) -> Results:
        import rasterio

        from ..lidar.rasterising import View, rasterise
        from .framework.inputs import ground_of, one_cloud

        plots = None
        if self.plots:
            from ..lidar.plots import read_plots

            plots = read_plots(self.plots)
        view = View(self.bands, self.resolution, self.canopy, plots, self.buffer, self.buffer_ends)
        source, ground = one_cloud(self, run), ground_of(self, run)
        geotiff, pixel = rasterise(source, view, ground, run.provenance, run.progress)
        if self.output is None:
            return {"output": rasterio.open(BytesIO(geotiff)), "resolution": pixel}
        self.output.write_bytes(geotiff)
        return {"resolution": pixel}
