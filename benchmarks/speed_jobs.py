"""The jobs that `speed.py` times, with their inputs and peers."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import laspy
import numpy as np
from forest import FOREST, TILE, inventory, mosaic
from timing import (
    SHARED,
    WORK,
    Timing,
    run_lidr,
    run_open3d,
    run_sylva,
    speed_trial,
    timed,
)

import phytomass
from phytomass.lidar.io.vectors import read_layer, write_layer

STAND = SHARED / "data/trees/stands/lodgepole_pine.laz"
HANDHELD = SHARED / "data/trees/isolated/handheld.laz"
Job = tuple[str, dict[str, object], Callable[[], tuple[str, Timing]] | None]


def working_time(timing: Timing) -> Timing:
    return replace(timing, seconds=float(timing.printed.split()[-1]))


def cuts_of(seed: int) -> Path:
    """The trial's plots, with a made-up `mass` for one in 25: only the time matters here."""
    trial, path = speed_trial(seed), WORK / f"cuts_{seed}.gpkg"
    if not path.exists():
        traits = read_layer(phytomass.plottraits(**trial, output=WORK / "out/cuts.gpkg")["output"])
        noise = np.random.default_rng(0).normal(1000, 50, len(traits))
        masses = np.where(np.arange(len(traits)) % 25, np.nan, noise * traits.values("h_p95"))
        write_layer(traits.with_columns({"mass": masses}), path, {})
    return path


def airborne_survey(seed: int) -> dict[str, Path]:
    """Real Amazon plots side by side on a slope, to 20 million points, and a model from those plots."""
    cloud, model = WORK / f"airborne_{seed}.laz", WORK / "amazon.safetensors"
    if not (cloud.exists() and model.exists()):
        book = {"table": FOREST / "biomass.csv", "measured": "agb_mg_ha", "unit": "Mg/ha"}
        phytomass.trainbiomass(input=FOREST / "plots", **book, output=model)
        plots, rng, tiles = inventory()[0], np.random.default_rng(seed), list[np.ndarray]()
        while sum(map(len, tiles)) < 20e6:
            corner = [*np.multiply(divmod(len(tiles), 25), TILE), 0]
            tiles.append(mosaic([plots[rng.integers(len(plots))]], 1, rng) + corner)
        xyz, points = np.concatenate(tiles), laspy.create(point_format=1)
        points.xyz = xyz + 0.02 * xyz[:, :1] * [0, 0, 1]
        points.classification = np.where(np.abs(xyz[:, 2]) < 0.3, 2, 1)
        points.write(cloud)
    return {"input": cloud, "model": model}


def snapped_grid(samples: Path, ranges: int, rows: int) -> dict[str, object]:
    files = {"corners": samples / "corners.gpkg", "input": samples / "trial.laz"}
    sizes = {"ranges": ranges, "rows": rows, "length": 3, "width": 1.26}
    return {**files, **sizes, "output": WORK / "out/grid.gpkg"}


def large_jobs(seed: int) -> dict[str, Job]:
    """Those that have a peer."""
    trial, out = speed_trial(seed), WORK / "out"
    one_plot, copc = WORK / "one_plot.gpkg", trial["input"].with_name("indexed.copc.laz")
    write_layer(read_layer(trial["plots"]).take(np.array([500])), one_plot, {})
    model, checkpoint = WORK / f"speed_{seed}.safetensors", WORK / "open3d.pth"
    if not model.exists():
        phytomass.trainbiomass(
            input=trial["input"], plots=cuts_of(seed), measured="mass", output=model
        )
    if not copc.exists():
        timed(["pdal", "translate", trial["input"], copc, "--writers.copc.forward=all"])
    if not (legacy := trial["input"].with_name("format1.laz")).exists():
        options = ("--writers.las.forward=scale,offset", "--writers.las.dataformat_id=1")
        timed(["pdal", "translate", trial["input"], legacy, *options])

    @cache
    def open3d() -> tuple[str, Timing]:
        return "Open3D-ML", working_time(run_open3d(SHARED / "peers/open3d_ml.py", STAND))

    def sylva(cloud: Path, job: str = "treemass") -> tuple[str, Timing]:
        return "Sylva", working_time(run_sylva(SHARED / "peers/sylva_peer.py", job, cloud))

    def lidr_pixels() -> tuple[str, Timing]:
        script = Path(__file__).with_name("lidr_pixels.R")
        return "lidR", working_time(run_lidr(script, airborne["input"], "50"))

    def lidr() -> tuple[str, Timing]:
        return "lidR", working_time(run_lidr(SHARED / "peers/lidr_plots.R", *trial.values()))

    def pdal(cloud: Path) -> tuple[str, Timing]:
        options = [
            f"--writers.gdal.{option}"
            for option in ("resolution=0.05", "output_type=max", "binmode=true")
        ]
        return "PDAL", timed(["pdal", "translate", "--nostream", cloud, out / "pdal.tif", *options])

    def clip(cloud: Path) -> tuple[str, Timing]:
        keys = (f"INPUT={cloud}", f"OVERLAY={one_plot}", f"OUTPUT={out / 'clip.laz'}")
        return "QGIS, one plot", timed(["qgis_process", "run", "pdal:clip", "--", *keys])

    if not checkpoint.exists():
        run_open3d(Path(__file__).with_name("open3d_reference.py"), STAND, checkpoint)
    airborne, classed = airborne_survey(seed), {"input": STAND, "output": out / "stand.laz"}
    paper = {"input": STAND, "model": checkpoint}
    surface = {"resolution": 0.05, "bands": "surface", "output": out / "surface.tif"}
    return {
        "leafwood, Sylva": ("leafwood", {**classed}, partial(sylva, STAND, "leafwood")),
        "leafwood, Open3D-ML": ("leafwood", {**classed}, open3d),
        **{
            name: ("leafwood", {**paper, "passes": passes, "output": out / "stand.laz"}, open3d)
            for name, passes in (("leafwood, same network", 1), ("leafwood, same cover too", 5))
        },
        **{
            name: (
                "treemass",
                {"input": cloud, "output": out / "trees.gpkg"},
                partial(sylva, cloud),
            )
            for name, cloud in (("treemass, handheld", HANDHELD), ("treemass, lodgepole", STAND))
        },
        "plottraits": ("plottraits", {**trial, "output": out / "traits.gpkg"}, lidr),
        "biomass": (
            "biomass",
            {**trial, "model": model, "output": out / "biomass.gpkg"},
            lidr,
        ),
        "biomassmap": ("biomassmap", {**airborne, "output": out / "map.tif"}, lidr_pixels),
        **{
            name: ("birdseye", {"input": cloud, **surface}, partial(pdal, cloud))
            for name, cloud in (("birdseye", trial["input"]), ("birdseye, format 1", legacy))
        },
        "cropplots": (
            "cropplots",
            {**trial, "output": out / "plots"},
            partial(clip, trial["input"]),
        ),
        "cropplots, one plot of COPC": (
            "cropplots",
            {"input": copc, "plots": one_plot, "output": out / "plots"},
            partial(clip, copc),
        ),
    }


def other_large_jobs(seed: int) -> dict[str, Job]:
    """The large trial, ten dates of it, 300 sample plots, and the ten labelled trees."""
    trial, out, trees = speed_trial(seed), WORK / "out", SHARED / "data/trees/labelled"
    if not (samples := WORK / f"samples_{seed}").exists():  # snapping needs alleys
        phytomass.sampledata(ranges=10, rows=30, seed=seed, output=samples)
    dates = [shutil.copy(cuts_of(seed), out / f"trial_2026-09-1{day}.gpkg") for day in range(10)]
    cuts = {"input": trial["input"], "plots": cuts_of(seed), "measured": "mass"}
    jobs: dict[str, dict[str, object]] = {
        "choosecuts": {**trial, "output": out / "chosen.gpkg"},
        "trainbiomass": {**cuts, "output": out / "trial.safetensors"},
        "plotgrid": snapped_grid(samples, 10, 30),
        "season": {"input": dates, "output": out / "season.csv"},
        "analysetrial": {"input": samples / "plots.gpkg", "output": out / "ranking.csv"},
        "scoreleafwood": {"input": trees, "output": out / "scores.csv"},
        "trainleafwood": {"input": trees, "steps": 100, "output": out / "trees.safetensors"},
        "sampledata": {"output": out / "samples"},
    }
    return {algorithm: (algorithm, values, None) for algorithm, values in jobs.items()}


def small_jobs(seed: int) -> dict[str, Job]:
    """One forest plot, one small tree, and the sample trial."""
    out, plot = WORK / "out", SHARED / "data/forest/plots/ANA_A01_17.laz"
    tree, wheat = SHARED / "data/trees/labelled/sparse_maple.laz", SHARED / "data/wheat/1-1-1-b.pcd"
    samples = phytomass.sampledata(output=WORK / "samples", seed=seed)["output"]
    trial = {"input": samples / "trial.laz", "plots": samples / "plots.gpkg"}
    jobs: list[tuple[str, dict[str, object]]] = [
        ("plottraits", {"input": plot, "output": out / "day_2026-01-01.csv"}),
        ("birdseye", {"input": plot, "output": out / "plot.tif"}),
        ("biomass", {"input": wheat, "units": "mm", "output": out / "wheat.csv"}),
        ("leafwood", {"input": tree, "output": out / "tree.laz"}),
        ("treemass", {"input": tree, "output": out / "tree.gpkg"}),
        ("scoreleafwood", {"input": tree, "output": out / "scores.csv"}),
        ("trainleafwood", {"input": tree, "steps": 20, "output": out / "tree.safetensors"}),
        ("cropplots", {**trial, "output": out / "small"}),
        ("choosecuts", {**trial, "output": out / "cuts.gpkg"}),
        ("trainbiomass", {**trial, "measured": "cut_agb", "output": out / "trial.safetensors"}),
        ("plotgrid", snapped_grid(samples, 4, 12)),
        ("season", {"input": out / "day_2026-01-01.csv", "output": out / "season.csv"}),
        ("analysetrial", {"input": trial["plots"], "output": out / "ranking.csv"}),
        ("sampledata", {"ranges": 1, "rows": 1, "output": out / "samples"}),
    ]
    return {f"small {algorithm}": (algorithm, values, None) for algorithm, values in jobs}
