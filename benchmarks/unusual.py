"""Inputs of unusual shapes, through the CLI: each beside its plain counterpart or ten times itself."""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
import shapely
from copies import lattice, repeated
from timing import SHARED, WORK, Timing, command_for, timed

import phytomass
from phytomass.lidar.io.vectors import new_layer, read_layer, write_layer
from phytomass.lidar.output_layout import new_cloud

FOLDER, ORIGIN, CRS = WORK / "unusual", np.array([500_000.0, 6_100_000.0, 0]), pyproj.CRS(32755)
Rows = Iterator[tuple[str, Timing]]


def made(name: str, make: Callable[[Path], object]) -> Path:
    if not (path := FOLDER / name).exists():
        make(partial := FOLDER / f"partial_{name}")
        partial.replace(path)
    return path


def field(count: int, size: tuple[float, float], seed: int = 0) -> np.ndarray:
    """A crop on a slope, in the order of a flight."""
    rng = np.random.default_rng(seed)
    x, y = rng.random(count) * size[0], np.sort(rng.random(count)) * size[1]
    heights = np.where(rng.random(count) < 0.7, 0.9 * rng.beta(4, 2, count), 0)
    return np.c_[x, y, 100 + 0.01 * x + heights] + ORIGIN


def scan(count: int, size: tuple[float, float]) -> Path:
    return made(
        f"{count}_{size[0]:.0f}.laz",
        lambda path: new_cloud(field(count, size), CRS, {}).write(path),
    )


def polygons(name: str, shapes: np.ndarray) -> Path:
    moved = shapely.transform(shapes, lambda xy: xy + ORIGIN[:2])
    layer = new_layer("plots", moved, CRS, {"plot": np.arange(len(shapes))})
    return made(f"{name}.gpkg", lambda path: write_layer(layer, path, {}))


def grid(across: int, along: int) -> Path:
    x, y = lattice(across, along, (1.5, 3)).T
    return polygons(f"grid_{across}_{along}", shapely.box(x + 0.1, y + 0.2, x + 1.4, y + 2.8))


def run(algorithm: str, output: str, **values: object) -> Timing:
    return timed(command_for("CLI", algorithm, {**values, "output": FOLDER / output}))


def outlines() -> Rows:
    cloud = scan(2_000_000, (100, 100))
    shapes = {"a rectangle": shapely.box(10, 10, 90, 90)}
    for count in (5000, 50_000):
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        radii = 42 + 3 * np.sin(7 * angles) + 0.5 * np.sin(90 * angles)
        radii += np.random.default_rng(0).normal(0, 100 / count, count)
        ring = 50 + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        shapes[f"{count:,} vertices"] = shapely.Polygon(ring)
    for name, shape in shapes.items():
        plots = polygons(name.replace(",", ""), np.array([shape]))
        for algorithm, output in (("plottraits", "o.gpkg"), ("biomass", "o.gpkg")):
            yield (
                f"`{algorithm}`, 2 M points, {name}",
                run(algorithm, output, input=cloud, plots=plots),
            )


def copc() -> Rows:
    tree = SHARED / "data/trees/labelled/sparse_maple.laz"
    run("leafwood", "o.laz", input=tree)  # compiles the kernels
    for copies in (1, 4):
        source = SHARED / "data/trees/stands/lodgepole_pine.laz"
        stand = repeated(source, FOLDER / f"stand_{copies}.laz", lattice(1, copies, (17.3, 11.2)))
        for output in ("o.laz", "c.copc.laz"):
            name = (
                f"`leafwood`, {1.5 * copies:g} M points to {'COPC' if 'copc' in output else 'LAZ'}"
            )
            yield name, run("leafwood", output, input=stand)


def season() -> Rows:
    inputs: dict[str, Any] = {"input": scan(2_000_000, (75, 60)), "plots": grid(50, 20)}
    layer = read_layer(made("day.gpkg", lambda path: phytomass.plottraits(**inputs, output=path)))
    (FOLDER / "days").mkdir(exist_ok=True)
    days = [FOLDER / f"days/{np.datetime64('2026-05-01') + day}.gpkg" for day in range(100)]
    for day, path in enumerate(days):
        fields, rng = layer.fields.drop_columns("fid"), np.random.default_rng(day)
        grown = {
            name: fields[name].to_numpy() * rng.normal(1, 0.03, 1000) / (1 + np.exp(5 - day / 10))
            for name in fields.column_names[3:]
        }
        kept = {name: fields[name] for name in fields.column_names[:3]}
        if not path.exists():
            write_layer(new_layer("day", layer.geometry, CRS, kept | grown), path, {})
    for count in (10, 100):
        yield f"`season`, 1,000 plots, {count} dates", run("season", "o.csv", input=days[:count])


def many_plots() -> Rows:
    for across, along in ((100, 100), (400, 250)):
        cloud = scan(100 * across * along, (1.5 * across, 3 * along))
        name = f"`plottraits`, {across * along:,} plots of 100 points"
        yield name, run("plottraits", "o.gpkg", input=cloud, plots=grid(across, along))


def many_tiles() -> Rows:
    for across, along in ((25, 20), (100, 50)):

        def write_tiles(folder: Path, across: int = across, along: int = along) -> None:
            folder.mkdir(exist_ok=True)
            for number, (x, y) in enumerate(lattice(across, along, (3, 3))):
                xyz = field(1000, (3, 3), number) + [x, y, 0.01 * x]
                new_cloud(xyz, CRS, {}).write(folder / f"{number}.laz")

        tiles, plots = made(f"tiles_{across}", write_tiles), grid(across, along // 2)
        name = f"`plottraits`, {across * along:,} tiles of 1,000 points"
        yield name, run("plottraits", "o.gpkg", input=tiles, plots=plots)


def write_ept(folder: Path, xyz: np.ndarray, side: float) -> None:
    """Five levels, each with four times the points of the one above."""
    cloud, counts = new_cloud(xyz, CRS, {}), {}
    depths = np.random.default_rng(0).choice(5, len(xyz), p=np.array([1, 4, 16, 64, 256]) / 341)
    nodes = np.c_[depths, (xyz - ORIGIN) // (side / 2 ** depths[:, None])].astype(int)
    distinct, owners = np.unique(nodes, axis=0, return_inverse=True)
    for name in ("ept-data", "ept-hierarchy"):
        (folder / name).mkdir(parents=True)
    for number, node in enumerate(distinct):
        key, own = (
            "-".join(map(str, node)),
            laspy.LasData(cloud.header, cloud.points[owners == number]),
        )
        own.write(folder / f"ept-data/{key}.laz")
        counts[key] = len(own.points)
    axes = [
        {"name": axis, "type": "signed", "size": 4, "scale": scale, "offset": offset}
        for axis, scale, offset in zip(
            "XYZ", cloud.header.scales, cloud.header.offsets, strict=True
        )
    ]
    about = {
        "bounds": [*ORIGIN, *ORIGIN + side],
        "boundsConforming": [*xyz.min(axis=0), *xyz.max(axis=0)],
        "dataType": "laszip",
        "hierarchyType": "json",
        "points": len(xyz),
        "schema": [*axes, {"name": "Classification", "type": "unsigned", "size": 1}],
        "span": 128,
        "srs": {"authority": "EPSG", "horizontal": "32755", "wkt": CRS.to_wkt("WKT1_GDAL")},
        "version": "1.0.0",
    }
    (folder / "ept-hierarchy/0-0-0-0.json").write_text(json.dumps(counts))
    (folder / "ept.json").write_text(json.dumps(about))


def formats() -> Rows:
    for millions, side in ((2, 128), (20, 400)):
        cloud, sources = scan(millions * 10**6, (side, side)), {}
        sources["LAZ"] = cloud
        for kind, options in (
            ("ply", ["--writers.ply.storage_mode=little endian"]),
            ("e57", ["--writers.e57.double_precision=true"]),
        ):
            command = ["pdal", "translate", cloud]
            sources[kind.upper()] = made(
                f"{millions}.{kind}",
                lambda path, a=command, b=options: timed([*a, path, *b]),  # type: ignore[misc]
            )
        sources["EPT"] = made(
            f"ept_{millions}",
            lambda path, c=cloud, s=side: write_ept(path, laspy.read(c).xyz, s),  # type: ignore[misc]
        )
        for kind, source in sources.items():
            values = {"input": source, "plots": grid(2, 2), "crs": "EPSG:32755"}
            yield (
                f"`cropplots`, four plots of {millions} M points of {kind}",
                run("cropplots", "crops", **values),
            )


def first_run() -> Rows:
    jobs = {
        "plottraits": {
            "input": scan(200_000, (15, 15)),
            "plots": grid(10, 5),
            "output": FOLDER / "o.gpkg",
        },
        "leafwood": {
            "input": SHARED / "data/trees/labelled/sparse_maple.laz",
            "output": FOLDER / "o.laz",
        },
    }
    for algorithm, values in jobs.items():
        with tempfile.TemporaryDirectory() as empty:
            variables = os.environ | {"NUMBA_CACHE_DIR": empty}
            for name in ("first", "second"):
                yield (
                    f"`{algorithm}`, the {name} run",
                    timed(command_for("CLI", algorithm, values), variables),
                )


CASES = {
    case.__name__: case
    for case in (outlines, copc, season, many_plots, many_tiles, formats, first_run)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    FOLDER.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(FOLDER / "crops", ignore_errors=True)
    run(
        "biomass", "o.gpkg", input=scan(200_000, (15, 15)), plots=grid(10, 5)
    )  # compiles the kernels
    print("| Input | Time, memory | CPU |\n|---|---|---|")
    for case in parser.parse_args().cases or CASES:
        for name, timing in CASES[case]():
            print(f"| {name} | {timing} | {timing.cpu_seconds:.1f} s |", flush=True)
