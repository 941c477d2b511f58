"""Parameters that several algorithms take."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


def terrain_option() -> Any:
    return declare(
        Kind.FILE,
        "Terrain",
        "A terrain raster or a bare-soil cloud. Without it: class 2, else found from the lowest "
        "points.",
        advanced=True,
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
class MeasuresPlots(ReadsPlots):
    terrain: Path | None = terrain_option()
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
