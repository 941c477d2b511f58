"""Time each job through qgis_process, the CLI and the API, beside its peer, and print the ratios.

Our time is the whole process. A peer's is its working time, less start-up, where it reports one.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from timing import (
    INTERFACES,
    SHARED,
    WORK,
    Timing,
    command_for,
    run_lidr,
    run_open3d,
    speed_trial,
    timed,
)

import phytomass
from phytomass.lidar.vectors import read_layer, write_layer

STAND = SHARED / "data/trees/stands/lodgepole_pine.laz"
Job = tuple[str, dict[str, object], Callable[[], tuple[str, Timing]] | None]


def working_time(timing: Timing) -> Timing:
    return replace(timing, seconds=float(timing.printed.split()[-1]))


def large_jobs(seed: int) -> dict[str, Job]:
    trial, out = speed_trial(seed), WORK / "out"
    plots = read_layer(trial["plots"])
    write_layer(plots.take(np.array([500])), WORK / "one_plot.gpkg", {})
    model, checkpoint = WORK / f"speed_{seed}.safetensors", WORK / "open3d.pth"

    def biomass_model() -> Path:
        """Calibrated on made-up masses: only its time matters, and that needs every member."""
        if not model.exists():
            traits = read_layer(phytomass.plottraits(**trial, output=out / "traits.gpkg")["output"])
            masses = np.array(traits.values("h_p95")) * np.random.default_rng(0).normal(
                1000, 50, len(traits)
            )
            cuts = plots.with_columns(
                {"mass": np.where(np.arange(len(plots)) % 25, np.nan, masses)}
            )
            write_layer(cuts, WORK / "cuts.gpkg", {})
            phytomass.trainbiomass(
                input=trial["input"], plots=WORK / "cuts.gpkg", measured="mass", output=model
            )
        return model

    @cache
    def open3d() -> tuple[str, Timing]:
        return "Open3D-ML", working_time(run_open3d(SHARED / "peers/open3d_ml.py", STAND))

    @cache
    def lidr() -> tuple[str, Timing]:
        return "lidR", working_time(run_lidr(SHARED / "peers/lidr_plots.R", *trial.values()))

    def pdal() -> tuple[str, Timing]:
        options = [
            f"--writers.gdal.{option}"
            for option in ("resolution=0.05", "output_type=max", "binmode=true")
        ]
        return "PDAL", timed(
            ["pdal", "translate", "--nostream", trial["input"], out / "pdal.tif", *options]
        )

    def clip() -> tuple[str, Timing]:
        keys = (
            f"INPUT={trial['input']}",
            f"OVERLAY={WORK / 'one_plot.gpkg'}",
            f"OUTPUT={out / 'clip.laz'}",
        )
        return "QGIS, one plot", timed(["qgis_process", "run", "pdal:clip", "--", *keys])

    if not checkpoint.exists():
        run_open3d(Path(__file__).with_name("open3d_reference.py"), STAND, checkpoint)
    return {
        "leafwood": ("leafwood", {"input": STAND, "output": out / "stand.laz"}, open3d),
        "paper preset": (
            "leafwood",
            {"input": STAND, "model": checkpoint, "output": out / "stand.laz"},
            open3d,
        ),
        "plottraits": ("plottraits", {**trial, "output": out / "traits.gpkg"}, lidr),
        "biomass": (
            "biomass",
            {**trial, "model": biomass_model(), "output": out / "biomass.gpkg"},
            lidr,
        ),
        "birdseye": (
            "birdseye",
            {
                "input": trial["input"],
                "resolution": 0.05,
                "bands": "surface",
                "output": out / "surface.tif",
            },
            pdal,
        ),
        "cropplots": ("cropplots", {**trial, "output": out / "plots"}, clip),
    }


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
        ("scoreleafwood", {"input": tree, "output": out / "scores.csv"}),
        ("trainleafwood", {"input": tree, "steps": 20, "output": out / "tree.safetensors"}),
        ("cropplots", {**trial, "output": out / "small"}),
        ("choosecuts", {**trial, "output": out / "cuts.gpkg"}),
        ("trainbiomass", {**trial, "measured": "cut_agb", "output": out / "trial.safetensors"}),
        (
            "plotgrid",
            {
                "corners": samples / "corners.gpkg",
                "ranges": 4,
                "rows": 12,
                "length": 3,
                "width": 1.26,
                "input": trial["input"],
                "output": out / "grid.gpkg",
            },
        ),
        ("season", {"input": out / "day_2026-01-01.csv", "output": out / "season.csv"}),
    ]
    return {f"small {algorithm}": (algorithm, values, None) for algorithm, values in jobs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", help="such as leafwood, plottraits or small; all by default"
    )
    parser.add_argument("--seed", type=int, default=7, help="of the simulated inputs")
    arguments = parser.parse_args()
    (WORK / "out").mkdir(parents=True, exist_ok=True)
    print(f"| Job | {' | '.join(INTERFACES)} | Peer |\n|---|---|---|---|---|")
    for name, (algorithm, values, peer) in (
        large_jobs(arguments.seed) | small_jobs(arguments.seed)
    ).items():
        if arguments.jobs and not name.startswith(tuple(arguments.jobs)):
            continue
        timed(command_for("CLI", algorithm, values))  # compiles the kernels, as `setup` does
        ours = [timed(command_for(interface, algorithm, values)) for interface in INTERFACES]
        label, theirs = peer() if peer else ("", None)
        cells = [
            f"{each}" + (f", **{theirs.seconds / each.seconds:.1f}×**" if theirs else "")
            for each in ours
        ]
        print(
            f"| {name} | {' | '.join(cells)} | {f'{label}: {theirs}' if theirs else ''} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
