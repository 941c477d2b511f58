"""Time every algorithm through the CLI on an input, and on ten times that input."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np
import shapely
from copies import lattice, repeated
from speed_jobs import STAND, airborne_survey, cuts_of, snapped_grid
from timing import SHARED, WORK, Timing, command_for, speed_trial, timed
from trial_analysis import timing_jobs

from phytomass.lidar.io.vectors import new_layer, read_layer, write_layer

SEED, OUT = 13, WORK / "out"
Values = dict[str, object]
Pairs = Iterator[
    tuple[str, str, Values, Values]
]  # the algorithm, its smaller input in words, and both


def plots() -> Pairs:
    cloud, shifts = speed_trial(SEED)["input"], lattice(5, 2, (180, 180))
    layer, tenfold = read_layer(cuts_of(SEED)), WORK / "cuts_x10.gpkg"
    polygons = [shapely.transform(layer.geometry, lambda xy, by=by: xy + by) for by in shifts]
    columns = {
        "plot": np.arange(10 * len(layer)),
        "mass": np.tile(np.array(layer.values("mass"), float), 10),
    }
    write_layer(new_layer("plots", np.concatenate(polygons), layer.crs, columns), tenfold, {})
    usual = {"input": cloud, "plots": cuts_of(SEED)}
    large = {"input": repeated(cloud, WORK / f"trial_{SEED}_x10.laz", shifts), "plots": tenfold}
    jobs: dict[str, Values] = {
        "plottraits": {"output": OUT / "traits.gpkg"},
        "biomass": {"output": OUT / "biomass.gpkg"},
        "cropplots": {"output": OUT / "plots"},
        "birdseye": {"resolution": 0.05, "output": OUT / "height.tif"},
        "choosecuts": {"output": OUT / "chosen.gpkg"},
        "trainbiomass": {"measured": "mass", "output": OUT / "trial.safetensors"},
    }
    for algorithm, more in jobs.items():
        yield algorithm, "20 M points in 1,000 plots", usual | more, large | more


def maps() -> Pairs:
    usual: Values = {**airborne_survey(SEED), "output": OUT / "map.tif"}
    with laspy.open(cloud := Path(str(usual["input"]))) as reader:
        width, length = np.ceil(reader.header.maxs - reader.header.mins)[:2]
    large = repeated(cloud, WORK / f"airborne_{SEED}_x10.laz", lattice(5, 2, (width, length)))
    yield "biomassmap", "20 M points", usual, usual | {"input": large}


def stands() -> Pairs:
    usual, large = (
        repeated(
            STAND, WORK / f"stand_{columns * rows}.laz", lattice(columns, rows, (17.3, 11.2)), True
        )
        for columns, rows in ((2, 3), (6, 10))
    )
    for algorithm, output in (("leafwood", OUT / "stand.laz"), ("treemass", OUT / "trees.gpkg")):
        more = {"output": output}
        yield algorithm, "9 M points", {"input": usual, **more}, {"input": large, **more}


def labelled_trees() -> Pairs:
    tree, folder = SHARED / "data/trees/labelled/sparse_maple.laz", WORK / "ten_trees"
    folder.mkdir(exist_ok=True)
    for number in range(10):
        shutil.copyfile(tree, folder / f"{number}.laz")
    scored, trained = {"output": OUT / "scores.csv"}, {"output": OUT / "trees.safetensors"}
    yield "scoreleafwood", "One tree", {"input": tree, **scored}, {"input": folder, **scored}
    usual, large = {"input": tree, "steps": 20}, {"input": folder, "steps": 200}
    yield "trainleafwood", "One tree and 20 steps", {**usual, **trained}, {**large, **trained}


def trials() -> Pairs:
    usual, large = OUT / "samples_30", OUT / "samples_300"
    sizes = {"ranges": 3, "rows": 10, "output": usual}, {"ranges": 10, "rows": 30, "output": large}
    yield "sampledata", "30 plots", *sizes
    yield "plotgrid", "30 plots", snapped_grid(usual, 3, 10), snapped_grid(large, 10, 30)
    days = np.datetime64("2026-05-01") + np.arange(100)
    dates = [shutil.copy(cuts_of(SEED), OUT / f"trial_{day}.gpkg") for day in days]
    seasons = ({"input": dates[:count], "output": OUT / "season.csv"} for count in (10, 100))
    yield "season", "10 dates of 1,000 plots", next(seasons), next(seasons)
    tables = timing_jobs(SEED)
    yield "analysetrial", "1,000 plots", tables["1,000 plots"], tables["10,000 plots"]


def run(algorithm: str, values: Values) -> Timing:
    if (output := Path(str(values["output"]))).is_dir():
        shutil.rmtree(output)
    return timed(command_for("CLI", algorithm, values))


GROUPS = {group.__name__: group for group in (plots, maps, stands, labelled_trees, trials)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    groups = parser.parse_args().groups or GROUPS
    OUT.mkdir(parents=True, exist_ok=True)
    print("| Job | Input | Time, memory | Ten times the input | Ratio |\n|---|---|---|---|---|")
    for group in groups:
        for algorithm, words, usual, large in GROUPS[group]():
            # The first run compiles the kernels.
            _, small, big = (run(algorithm, values) for values in (usual, usual, large))
            ratio = big.seconds / small.seconds
            print(f"| `{algorithm}` | {words} | {small} | {big} | {ratio:.1f}× |", flush=True)
