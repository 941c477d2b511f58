"""Parameters that several algorithms take."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import PhytomassError
from .base import Algorithm
from .parameters import Kind, declare

BIOMASS, LEAF_WOOD, PLOTS, START = "Biomass", "Leaf and wood", "Plots", "Getting started"


@dataclass(frozen=True)
class ReadsClouds(Algorithm):
    input: Path = declare(
        Kind.CLOUD,
        "Point cloud",
        "LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; or a folder of them.",
        required=True,
    )
    crs: str | None = declare(
        Kind.CRS, "Cloud CRS", "For a cloud that states no CRS, or a wrong one.", advanced=True
    )
    units: str | None = declare(
        Kind.CHOICE,
        "Cloud units",
        "The unit of the cloud's coordinates. Without it: that of its CRS, else metres.",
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
class ReadsPlots(ReadsClouds):
    input: Path = declare(
        Kind.SCAN,
        "Point cloud or surface model",
        "LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; a surface or height "
        "raster, such as a GeoTIFF; or a folder of them.",
        required=True,
    )
    plots: Path | None = declare(
        Kind.LAYER,
        "Plots",
        "Polygons in any CRS. With them, a folder is tiles of one cloud; without, each file is a "
        "plot.",
    )
    buffer: float = declare(
        Kind.NUMBER,
        "Border to leave out",
        "An inward buffer, such as one row's width. Either sign shrinks the plots.",
        default=0.0,
        unit="m",
        bounds=(-1000, 1000),
    )
    buffer_ends: float | None = declare(
        Kind.NUMBER,
        "Border at the plots' ends",
        "The inward buffer at the two short sides, if it is to differ from BUFFER.",
        unit="m",
        bounds=(-1000, 1000),
        advanced=True,
    )


def required_plots() -> Any:
    return declare(
        Kind.LAYER,
        "Plots",
        "Polygons in any CRS. A folder of clouds is tiles of one.",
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
        "Its address, to run the tiles or plots on its workers.",
        advanced=True,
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
class MeasuresHeights(ReadsPlots):
    terrain: Path | None = declare(
        Kind.SCAN,
        "Terrain",
        "A terrain raster, or a flight over bare soil as a raster or a cloud. Without it, heights "
        "count from the soil that the scan itself shows.",
    )
    ground: str = declare(
        Kind.CHOICE,
        "Ground",
        "What in the scan is soil. auto checks class 2 against the soil that it finds; class2 "
        "trusts it; find ignores it; zero says that Z is already height.",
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
        "The scale of pixel, voxel and cut-off. With auto, a plot is forest if its `h_p95` is over "
        "5 m.",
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

    @property
    def trees(self) -> bool | None:
        return {"crop": False, "forest": True}.get(self.canopy)


@dataclass(frozen=True)
class MeasuresPlots(MeasuresHeights):
    min_coverage: float = declare(
        Kind.NUMBER,
        "Least share of a plot scanned",
        "A plot with less gets NULL and the status 'partly scanned'.",
        default=0.8,
        bounds=(0, 1),
        advanced=True,
    )
    scheduler: str | None = scheduler_option()


@dataclass(frozen=True)
class ReadsLabels(ReadsClouds):
    label_field: str | None = declare(
        Kind.TEXT,
        "Label dimension",
        "It holds 0 for leaf and 1 for wood. Without it: `label`, or the fourth column of bare "
        "text.",
    )
    device: str = device_option()
