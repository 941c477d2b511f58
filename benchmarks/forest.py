"""Biomass on the 68 Amazon plots: cross-validation, totals of mosaics, and a map of 100 km²."""

import argparse
import csv
import logging
from functools import cache

import geopandas
import laspy
import numpy as np
import shapely
from timing import SHARED, WORK, command_for, timed

import phytomass
from phytomass import arrays
from phytomass.canopy.calibration.training import Design, Method, calibrate, training_measurer
from phytomass.canopy.measuring import MeasuredPlot
from phytomass.canopy.plot_sets import PlotSet
from phytomass.canopy.traits import Settings
from phytomass.lidar.cloud import CloudSource

FOREST = SHARED / "data/forest"
TILE = 40.0  # metres: the middle of a plot, which the map's cells do not line up with


@cache
def inventory() -> tuple[list[MeasuredPlot], np.ndarray, list[str]]:
    """The plots, their Mg/ha and their sites."""
    rows = list(csv.DictReader((FOREST / "biomass.csv").read_text().splitlines()))
    clouds = [CloudSource(row["plot"], [FOREST / f"plots/{row['plot']}.laz"]) for row in rows]
    plots = PlotSet(None, clouds).measure(training_measurer(Settings())).plots
    return plots, np.array([float(row["agb_mg_ha"]) for row in rows]), [r["site"] for r in rows]


def validation(seed: int) -> None:
    plots, masses, sites = inventory()
    shuffles = [calibrate(plots, masses, Method("Mg/ha", seed=seed + n)).scores for n in range(5)]
    by_site = calibrate(plots, masses, Method("Mg/ha", folds=8), Design(sites, sites)).scores
    print("| RMSE, Mg/ha | Five folds | Leaving one site out |\n|---|---|---|")
    for name, score in by_site.items():
        mean = np.mean([each[name]["rmse"] for each in shuffles])
        print(f"| {name} | {mean:.1f} | {score['rmse']:.1f} |", flush=True)


def mosaic(plots: list[MeasuredPlot | None], across: int, rng: np.random.Generator) -> np.ndarray:
    """The middles of plots side by side, as heights. None is a clearing."""
    tiles = []
    for place, plot in enumerate(plots):
        if plot and plot.canopy:
            xyz = plot.canopy.plot.points - [
                *np.array(plot.outline.centroid.coords[0]) - TILE / 2,
                0,
            ]
            xyz = xyz[(np.abs(xyz[:, :2] - TILE / 2) < TILE / 2).all(axis=1)]
        else:
            xyz = np.c_[rng.uniform(0, TILE, (30_000, 2)), rng.normal(0, 0.05, 30_000)]
        tiles.append(xyz + [*np.multiply(divmod(place, across), TILE), 0])
    return np.concatenate(tiles)


def totals(seed: int, draws: int = 20) -> None:
    """Half the plots calibrate a model. Twenty of the others and ten clearings make a mosaic."""
    (plots, masses, _), results = inventory(), []
    area = geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 6 * TILE, 5 * TILE)])
    for draw in range(draws):
        rng = np.random.default_rng([seed, draw])
        cut, held = np.split(rng.permutation(len(plots)), [len(plots) // 2])
        fit = calibrate([plots[row] for row in cut], masses[cut], Method("Mg/ha"))
        layout = rng.permutation(np.r_[held[:20], np.full(10, -1)])
        xyz = mosaic([plots[row] if row >= 0 else None for row in layout], 5, rng)
        model, files = (
            fit.model_file((0, None), {}),
            {"output": WORK / "m.tif", "totals": WORK / "m.gpkg"},
        )
        phytomass.biomassmap(input=xyz, ground="zero", model=model, areas=area, **files)
        row, truth = (
            geopandas.read_file(files["totals"]).iloc[0],
            masses[held[:20]].sum() * TILE**2 / 1e4,
        )
        results.append(np.array([row.total, row.total_lo, row.total_hi], float) / truth)
    total, low, high = np.array(results).T
    print(
        f"Of {draws} mosaics, {np.isfinite(total).sum()} have a total. Its bias is "
        f"{np.nanmean(total) - 1:+.1%} and its mean error {np.nanmean(np.abs(total - 1)):.1%}. The "
        f"interval, ±{np.nanmean(high - total):.0%}, holds {((low <= 1) & (high >= 1)).sum()}."
    )


def survey(seed: int) -> None:
    """A hundred tiles of a km², each a mosaic with a point on a m², on a slope, with class 2."""
    (plots, masses, _), rng, folder = inventory(), np.random.default_rng(seed), WORK / "survey"
    clouds = [plot.canopy.plot.points for plot in plots if plot.canopy]
    sparse = [rng.choice(cloud, 2500, replace=False) for cloud in clouds]
    arrays.calibrate(sparse, masses, unit="Mg/ha").save(WORK / "sparse.safetensors")
    if not folder.exists():
        folder.mkdir()
        tiles = []
        for place in np.ndindex(25, 25):
            tile = mosaic([plots[rng.integers(len(plots))]], 1, rng)
            tiles.append(rng.choice(tile, 1600, replace=False) + [*np.multiply(place, TILE), 0])
        xyz = np.concatenate(tiles)
        for east, north in np.ndindex(10, 10):
            cloud = laspy.create(point_format=1)
            cloud.xyz = xyz + [1000 * east, 1000 * north, 20 * east] + 0.02 * xyz[:, :1] * [0, 0, 1]
            cloud.classification = np.where(np.abs(xyz[:, 2]) < 0.3, 2, 1)
            cloud.write(folder / f"{east}_{north}.laz")
    values = {"input": folder, "model": WORK / "sparse.safetensors", "output": WORK / "survey.tif"}
    print("100 km², 100 million points:", timed(command_for("CLI", "biomassmap", values)))


def main() -> None:
    parts = {part.__name__: part for part in (validation, totals, survey)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="the method was developed on 0 to 9")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    for name in arguments.parts:
        parts[name](arguments.seed)


if __name__ == "__main__":
    main()
