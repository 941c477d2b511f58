"""Heights on simulated LiDAR and on real fields, with our terrain beside PDAL's SMRF and CSF."""

import argparse
import csv
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pdal
import pyproj
import shapely
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator
from timing import SHARED, WORK

import phytomass
from phytomass.compute.array_types import Array
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.io.vectors import new_layer, read_layer, write_layer
from phytomass.lidar.output_layout import new_cloud
from phytomass.lidar.plots import local_polygons, read_plots
from phytomass.simulation.cereals import Crop
from phytomass.simulation.crop_scans import BUGGY, DRONE, Scanner, scan_trial
from phytomass.simulation.samples import EPSG, on_the_map
from phytomass.simulation.surfaces import uneven_slope

OUT, CRS = WORK / "terrain", pyproj.CRS(EPSG)
PLOT, ALLEYS = np.array([1.26, 3.0]), np.array([0.5, 0.8])
# Each filter's defaults, which are for airborne scans, and settings scaled down to a crop.
FILTERS: dict[str, tuple[str, dict[str, float]]] = {
    "SMRF": ("smrf", {}),
    "SMRF, for crops": ("smrf", {"cell": 0.25, "window": 4, "threshold": 0.04, "scalar": 0.2}),
    "CSF": ("csf", {}),
    "CSF, for crops": ("csf", {"resolution": 0.25, "threshold": 0.04}),
}


@dataclass(frozen=True)
class Scene:
    crop: Crop = Crop()
    scanner: Scanner = DRONE
    slope: float = 0.02
    relief: float = 0.04
    bed: float = 0.0
    ridge: float = 0.0
    weeds: Crop | None = None
    alleys: tuple[float, float] = (0.5, 0.8)

    def land(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        swells, pitch = uneven_slope(rng, self.slope, self.relief), PLOT + self.alleys

        def elevation(xy: Array) -> Array:
            outside = (np.abs(xy % pitch - pitch / 2) - PLOT / 2).max(axis=-1)
            ridges = self.ridge / 2 * np.cos(2 * np.pi * xy[..., 0] / 0.88)
            return np.asarray(swells(xy) + self.bed * np.clip(1 - outside / 0.2, 0, 1) + ridges)

        return elevation


SCENES = {
    "Level": Scene(),
    "Slope of 20%, with swells": Scene(slope=0.2, relief=0.15),
    "Beds of 15 cm": Scene(bed=0.15),
    "Ridges of 12 cm": Scene(Crop(stage=0.5), ridge=0.12),
    "Weeds of 20 cm everywhere": Scene(weeds=Crop(stage=0.2, plants=150, row_spacing=0.07)),
    "Closed canopy, narrow alleys": Scene(Crop(tillering=1.5, leaf_droop=1.6), alleys=(0.2, 0.4)),
    "Closed canopy, from a buggy": Scene(
        Crop(tillering=1.5), replace(BUGGY, density=6000), alleys=(0.2, 0.4)
    ),
    "Seedlings": Scene(Crop(stage=0.05)),
    "300 points on a m², 2 cm of noise": Scene(scanner=replace(DRONE, density=300, noise=0.02)),
}


def by_plot(xyz: Array, heights: Array, polygons: Array) -> Array:
    inside = (shapely.intersects_xy(polygon, *xyz[:, :2].T) for polygon in polygons)
    return np.array([np.percentile(heights[own], 95) for own in inside])


def above_filter(xyz: Array, name: str, settings: dict[str, float]) -> Array:
    """Heights above a triangulation of the points that a PDAL filter calls ground."""
    fields = [(axis, "f8") for axis in "XYZ"] + [("ReturnNumber", "u1"), ("NumberOfReturns", "u1")]
    xyz, points = xyz - xyz.min(axis=0), np.ones(len(xyz), fields)
    points["X"], points["Y"], points["Z"] = xyz.T
    pipeline = pdal.Filter(type=f"filters.{name}", **settings).pipeline(points)
    pipeline.execute()
    ground = pipeline.arrays[0][pipeline.arrays[0]["Classification"] == 2]
    xy, z = np.c_[ground["X"], ground["Y"]], ground["Z"]
    order = np.lexsort([xyz[:, 0], xyz[:, 1] // 0.1])  # the triangle search walks from the last
    terrain = np.empty(len(xyz))
    terrain[order] = LinearNDInterpolator(xy, z)(xyz[order, :2])
    terrain[np.isnan(terrain)] = NearestNDInterpolator(xy, z)(xyz[np.isnan(terrain), :2])
    return xyz[:, 2] - terrain


def ours(field: str = "h_p95", **values: Any) -> Array:
    output = phytomass.plottraits(**values, output=OUT / "traits.gpkg")["output"]
    return np.array(read_layer(output).values(field), float)


def simulated(seed: int, filters: list[str]) -> Iterator[list[str]]:
    yield ["Simulated LiDAR: mean and worst error of `h_p95`, cm", "Phytomass", "NULL", *filters]
    for name, scene in SCENES.items():
        rng = np.random.default_rng(seed)
        land = scene.land(rng)
        plots = list(
            scan_trial(
                scene.crop,
                scene.scanner,
                (4, 8),
                land,
                rng,
                alleys=scene.alleys,
                weeds=scene.weeds,
                soil_step=0.05,
            )
        )
        xyz, corners = np.concatenate([p.xyz for p in plots]), np.array([p.corners for p in plots])
        polygons = shapely.polygons(corners)
        truth = by_plot(xyz, xyz[:, 2] - land(xyz[:, :2]), polygons)
        new_cloud(on_the_map(xyz), CRS, {}).write(OUT / "scan.las")
        layer = new_layer("plots", shapely.polygons(on_the_map(corners)), CRS, {"truth": truth})
        (OUT / "plots.gpkg").unlink(missing_ok=True)
        write_layer(layer, OUT / "plots.gpkg", {})
        found = [ours(input=OUT / "scan.las", plots=OUT / "plots.gpkg")]
        found += [by_plot(xyz, above_filter(xyz, *FILTERS[each]), polygons) for each in filters]
        errors = 100 * np.abs(np.array(found) - truth)
        cells = [f"{np.nanmean(error):.1f}, {np.nanmax(error):.1f}" for error in errors]
        yield [name, cells[0], str(np.isnan(found[0]).sum()), *cells[1:]]


def casselton(filters: list[str]) -> Iterator[list[str]]:
    folder = SHARED / "data/crops/wheat_casselton"
    plots = read_plots(folder / "plots.gpkg")
    with (folder / "measurements.csv").open() as stream:
        heights = {row["plot"]: float(row["height"]) for row in csv.DictReader(stream)}
    ruler = [heights[str(plot)] for plot in plots.values("plot")]
    yield [
        "Casselton: mean `h_p95` in m, and r with the ruler",
        "95th less 3rd percentile",
        "Soil found",
        "Soil flight as TERRAIN",
        *filters,
    ]
    for flight in sorted((folder / "dsm").iterdir())[5:]:
        cloud = open_cloud([flight])
        xyz = np.concatenate([chunk.xyz for chunk in cloud.chunks()])
        polygons = local_polygons(plots, cloud)
        inside = (shapely.intersects_xy(polygon, *xyz[:, :2].T) for polygon in polygons)
        found = [np.array([np.ptp(np.percentile(xyz[own, 2], [3, 95])) for own in inside])]
        for terrain in (None, folder / "dsm/2021-05-11.tif"):
            found.append(ours(input=flight, plots=folder / "plots.gpkg", terrain=terrain))
        found += [by_plot(xyz, above_filter(xyz, *FILTERS[each]), polygons) for each in filters]
        with np.errstate(invalid="ignore"):  # a filter may leave no crop at all
            fits = [f"{h.mean():.3f}, {np.corrcoef(h, ruler)[0, 1]:.3f}" for h in found]
        yield [flight.stem, *fits]


def amazon(filters: list[str]) -> Iterator[list[str]]:
    """The surveyors' class 2 is the reference, and is hidden from every method. Files that hold a
    second survey under it are left out.
    """
    folder, filters = SHARED / "data/forest/plots", [f for f in filters if not FILTERS[f][1]]
    yield [
        "Amazon: mean and worst difference of `h_p95` from class 2's, m",
        "Phytomass",
        "NULL",
        *filters,
    ]
    theirs, is_one_survey = [], []
    for path in sorted(folder.iterdir()):
        cloud = laspy.read(path)
        xyz, is_ground = cloud.xyz - cloud.header.mins, np.asarray(cloud.classification) == 2
        terrain = LinearNDInterpolator(xyz[is_ground, :2], xyz[is_ground, 2])(xyz[:, :2])
        heights = [above_filter(xyz, *FILTERS[each]) for each in filters]
        known = np.isfinite(terrain)
        reference = np.percentile((xyz[:, 2] - terrain)[known], 95)
        is_one_survey.append(np.nanmean(xyz[:, 2] < terrain - 2) < 0.05)
        theirs.append([np.percentile(h[known], 95) - reference for h in heights])
    found, classified = (ours(input=folder, ground=ground) for ground in ("find", "auto"))
    errors = np.abs(np.c_[found - classified, theirs])[is_one_survey].T
    cells = [f"{np.nanmean(error):.2f}, {np.nanmax(error):.2f}" for error in errors]
    nulls = f"{np.isnan(found).sum()}; {np.isnan(classified).sum()} with class 2"
    yield [f"{sum(is_one_survey)} plots", cells[0], nulls, *cells[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["simulated", "casselton", "amazon"])
    parser.add_argument("--seed", type=int, default=1, help="the method was developed on 0")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    Path(OUT).mkdir(parents=True, exist_ok=True)
    logging.getLogger("phytomass").setLevel(logging.ERROR)
    filters = [] if arguments.no_peers else list(FILTERS)
    tables = {
        "simulated": simulated(arguments.seed, filters),
        "casselton": casselton(filters),
        "amazon": amazon(filters),
    }
    for name in arguments.tables:
        for number, cells in enumerate(tables[name]):
            rule = "" if number else "\n" + "|---" * len(cells) + "|"
            print(f"| {' | '.join(cells)} |{rule}", flush=True)
        print()


if __name__ == "__main__":
    main()
