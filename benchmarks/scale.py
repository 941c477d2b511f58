"""Ten times the usual size: 200 million points in 10,000 plots, and a stand of 100 million points."""

import argparse
from pathlib import Path

import laspy
import numpy as np
import shapely
from timing import SHARED, WORK, command_for, speed_trial, timed

from phytomass.lidar.io.vectors import new_layer, read_layer, write_layer


def repeated(source: Path, path: Path, shifts: np.ndarray, ground: bool = False) -> Path:
    """Copies of a cloud side by side, in one file."""
    if not path.exists():
        cloud = laspy.read(source)
        if ground:  # a tenth of the points are moved down to be a forest floor
            rng, floor = np.random.default_rng(0), np.arange(len(cloud.points)) % 10 == 0
            xyz = cloud.xyz
            xyz[floor] = rng.uniform(cloud.header.mins, cloud.header.maxs, (floor.sum(), 3))
            xyz[floor, 2] = cloud.header.mins[2] + rng.normal(0, 0.02, floor.sum())
            cloud.xyz = xyz
        with laspy.open(path.with_suffix(".partial.laz"), "w", header=cloud.header) as writer:
            for shift in shifts:
                points = cloud.points.copy()
                for axis, steps in zip("XY", shift / cloud.header.scales[:2], strict=True):
                    points.array[axis] += round(steps)
                writer.write_points(points)
        path.with_suffix(".partial.laz").replace(path)
    return path


def lattice(columns: int, rows: int, step: tuple[float, float]) -> np.ndarray:
    return np.indices((columns, rows)).reshape(2, -1).T * step


def time_plots() -> None:
    usual, shifts = speed_trial(7), lattice(5, 2, (180, 180))
    large = {
        "input": repeated(usual["input"], WORK / "trial_x10.laz", shifts),
        "plots": WORK / "plots_x10.gpkg",
    }
    plots = read_layer(usual["plots"])
    polygons = np.concatenate(
        [shapely.transform(plots.geometry, lambda xy, by=shift: xy + by) for shift in shifts]
    )
    write_layer(
        new_layer("plots", polygons, plots.crs, {"plot": np.arange(len(polygons))}),
        large["plots"],
        {},
    )
    for algorithm, output in (
        ("plottraits", "t.gpkg"),
        ("biomass", "b.gpkg"),
        ("cropplots", "crops"),
        ("birdseye", "b.tif"),
    ):
        more = {"resolution": 0.05} if algorithm == "birdseye" else {}
        commands = [
            command_for("CLI", algorithm, {**inputs, **more, "output": WORK / "out" / output})
            for inputs in (usual, usual, large)
        ]
        _, small, big = map(timed, commands)
        print(
            f"| {algorithm} | {small} | {big} | {big.seconds / small.seconds:.1f}× the time |",
            flush=True,
        )


def time_stands(algorithm: str, output: str) -> None:
    source, timings = SHARED / "data/trees/stands/lodgepole_pine.laz", []
    for shape in ((1, 7), (5, 13)):
        shifts = lattice(*shape, (17.3, 11.2))
        stand = repeated(source, WORK / f"stand_{len(shifts)}.laz", shifts, ground=True)
        timing = timed(
            command_for("CLI", algorithm, {"input": stand, "output": WORK / "out" / output})
        )
        timings.append((timing, laspy.open(stand).header.point_count))
    cells = [f"{count / 1e6:.0f} M points: {timing}" for timing, count in timings]
    small, big = (count / timing.seconds for timing, count in timings)
    print(f"| {algorithm} | {' | '.join(cells)} | {big / small:.2f}× the rate |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("plots", "leafwood", "treemass"))
    only = parser.parse_args().only
    print("| Job | Usual size | Ten times | Ratio |\n|---|---|---|---|")
    if only in (None, "plots"):
        time_plots()
    for job in (("leafwood", "stand.laz"), ("treemass", "trees.gpkg")):
        if only in (None, job[0]):
            time_stands(*job)
