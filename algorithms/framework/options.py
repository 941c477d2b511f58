"""Parameters that several algorithms take."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...messages import PhytomassError
from ...trees.defaults import TILE_POINTS
from .base import Algorithm
from .parameters import Kind, declare

if TYPE_CHECKING:
    from ...lidar.io.sources import Source
    from ...lidar.io.vectors import Layer

BIOMASS, LEAF_WOOD, PLOTS, START = "Biomass", "Leaf and wood", "Plots", "Getting started"
TRIALS = "Seasons and trials"


@dataclass(frozen=True)
class ReadsClouds(Algorithm):
    input: Source = declare(
        Kind.CLOUD,
        "Point cloud",
        "LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; or a folder of them.",
        required=True,
    )
    crs: str | None = declare(
        Kind.CRS, "Cloud CRS", "Set this if the cloud states no CRS, or a wrong one.", advanced=True
    )
    units: str | None = declare(
        Kind.CHOICE,
        "Cloud units",
        "The unit of the cloud's coordinates. By default it is that of its CRS, or metres if it "
        "has none.",
        choices=("m", "cm", "mm", "ft", "us-ft"),
        advanced=True,
    )
    merge: bool = declare(
        Kind.FLAG,
        "Merge overlapping files",
        "Join files that cover much the same ground, such as scan stations or flight strips.",
        default=False,
        advanced=True,
    )


@dataclass(frozen=True)
class ReadsScans(ReadsClouds):
    input: Source = declare(
        Kind.SCAN,
        "Point cloud or surface model",
        "LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; a surface or height "
        "raster, such as a GeoTIFF; or a folder of them.",
        required=True,
    )


@dataclass(frozen=True)
class ReadsPlots(ReadsScans):
    plots: Path | Layer | None = declare(
        Kind.LAYER,
        "Plots",
        "Polygons in any CRS. With them, the files of a folder are tiles of one scan. Without "
        "them, each file is a plot.",
    )
    buffer: float = declare(
        Kind.NUMBER,
        "Border to leave out",
        "Each plot is shrunk by this much on every side, such as by one row's width. The sign is "
        "ignored.",
        default=0.0,
        unit="m",
        bounds=(-1000, 1000),
    )
    buffer_ends: float | None = declare(
        Kind.NUMBER,
        "Border at the plots' ends",
        "How much to shrink each plot at its two short sides, if that is to differ from BUFFER.",
        unit="m",
        bounds=(-1000, 1000),
        advanced=True,
    )


def required_plots() -> Any:
    return declare(
        Kind.LAYER,
        "Plots",
        "Polygons in any CRS. The files of a folder are taken as tiles of one scan.",
        required=True,
    )


def device_option() -> Any:
    return declare(
        Kind.CHOICE,
        "Device",
        "Where the network runs; auto takes a CUDA GPU if there is one.",
        choices=("auto", "cpu", "cuda", "mps"),
        default="auto",
        advanced=True,
    )


def scheduler_option() -> Any:
    return declare(
        Kind.TEXT,
        "Dask scheduler",
        "The address of a Dask scheduler. Its workers then run the tiles or plots.",
        advanced=True,
    )


def leaf_wood_model_option() -> Any:
    return declare(
        Kind.MODEL,
        "Model",
        "A model from `trainleafwood`, or an Open3D-ML checkpoint. By default the bundled model "
        "is used.",
    )


def tile_points_option() -> Any:
    return declare(
        Kind.INTEGER,
        "Points in a tile",
        "A larger cloud is classed in tiles. Each million points in a tile take about 0.6 GB of "
        "memory, and up to twice that while the trees of a very large stand are found.",
        default=TILE_POINTS,
        bounds=(20_000, 15_000_000),
        advanced=True,
    )


def wood_output() -> Any:
    return declare(
        Kind.NEW_CLOUD,
        "Wood only",
        "The wood points alone, for other tools: LAS or LAZ, text for TreeQSM (.txt or .xyz), or "
        ".ply for raycloudtools. With several trees, it is a folder with a file for each.",
        more_suffixes=(".txt", ".xyz", ".ply"),
        style="wood",
    )


def seed_option() -> Any:
    return declare(
        Kind.INTEGER,
        "Seed",
        "The same seed gives the same result.",
        default=0,
        bounds=(0, 2**31 - 1),
        advanced=True,
    )


@dataclass(frozen=True)
class FindsHeights(ReadsScans):
    terrain: Source | None = declare(
        Kind.SCAN,
        "Terrain",
        "A terrain raster, or a flight over bare soil as a raster or a cloud. Without it, heights "
        "count from the soil that the scan itself shows.",
    )
    ground: str = declare(
        Kind.CHOICE,
        "Ground",
        "How to tell the soil. auto finds it, and uses class 2 where that agrees. class2 trusts "
        "class 2, and find ignores it. zero says that Z is already height.",
        choices=("auto", "class2", "find", "zero"),
        default="auto",
    )
    align: bool = declare(
        Kind.FLAG,
        "Align the terrain to the scan",
        "Measure TERRAIN's offset from the scan on bare soil, and take it out.",
        default=True,
        advanced=True,
    )
    canopy: str = declare(
        Kind.CHOICE,
        "Canopy",
        "Crops and forest are measured with different sizes of pixel, voxel and cut-off. With "
        "auto, a plot is forest if its `h_p95` is over 5 m.",
        choices=("auto", "crop", "forest"),
        default="auto",
        advanced=True,
    )

    def completed(self) -> Algorithm:
        if self.terrain and self.ground == "zero":
            raise PhytomassError(
                "GROUND=zero says that Z is already height, so TERRAIN has no use. Give only one."
            )
        return self


@dataclass(frozen=True)
class MeasuresHeights(FindsHeights, ReadsPlots):
    pass


@dataclass(frozen=True)
class MeasuresPlots(MeasuresHeights):
    radius: float | None = declare(
        Kind.NUMBER,
        "Radius of round plots",
        "Set this if PLOTS holds points, which are then the centres of round plots or quadrats.",
        unit="m",
        bounds=(0.01, 1000),
        advanced=True,
    )
    min_coverage: float = declare(
        Kind.NUMBER,
        "Least share of a plot scanned",
        "A plot of which less was scanned gets NULL, and the status 'partly scanned'.",
        default=0.8,
        bounds=(0, 1),
        advanced=True,
    )
    scheduler: str | None = scheduler_option()


@dataclass(frozen=True)
class MeasuresFlights(MeasuresPlots):
    align: bool = declare(
        Kind.FLAG,
        "Align the terrain and the flights",
        "Measure TERRAIN's offset from the scan on bare soil, and take it out. Line a folder's "
        "flights up across the ground too.",
        default=True,
        advanced=True,
    )
    dates: str | None = declare(
        Kind.TEXT,
        "Dates of the flights",
        "A date for each file of INPUT, in the order of their names, such as "
        "2026-08-01,2026-09-15. It is not needed if their names hold the dates.",
        advanced=True,
    )


@dataclass(frozen=True)
class ReadsDesigns(Algorithm):
    input: Any = declare(Kind.TABLE, "", "")  # each algorithm declares its own, which comes first
    table: Path | Layer | None = declare(
        Kind.TABLE,
        "Field book",
        "A table or a layer to join by plot id, if the genotypes, positions or polygons are there.",
    )
    genotype_field: str | None = declare(
        Kind.FIELD,
        "Genotype",
        "By default it is a field named `genotype`, `variety`, `germplasm`, `accession_name` or "
        "the like.",
    )
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The field that identifies a plot in every input. By default it is `plot`, `plot_id` or "
        "`id`.",
        advanced=True,
    )


@dataclass(frozen=True)
class ReadsLabels(ReadsClouds):
    label_field: str | None = declare(
        Kind.DIMENSION,
        "Label dimension",
        "The dimension that holds the labels. By default it is `label`, `scalar_label` or the "
        "fourth column of a text file with no header. A pair of files such as oak_leaf.txt and "
        "oak_wood.txt is one tree, and needs none.",
    )
    leaf_labels: tuple[float, ...] | None = declare(
        Kind.NUMBERS,
        "Values that mean leaf",
        "Such as 3,4,5. By default 0 is leaf and 1 is wood. If the cloud has no label dimension, "
        "these are classification codes.",
    )
    wood_labels: tuple[float, ...] | None = declare(
        Kind.NUMBERS, "Values that mean wood", "Points with any other value are left out."
    )
    device: str = device_option()
