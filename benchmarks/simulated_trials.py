"""Calibrate on 40 cuts of simulated trials whose crop and scanner lie outside pre-training.

Errors are against the true mass of the plots that were not cut. Cuts have a 5% error.
"""

import argparse
import pickle
from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely
import torch
from scipy.spatial import KDTree
from timing import WORK

from phytomass.canopy.calibration.linear import best_line, ridge
from phytomass.canopy.calibration.selection import most_informative
from phytomass.canopy.calibration.training import Method, calibrate
from phytomass.canopy.measuring import MeasuredPlot, Measurer, value_table
from phytomass.canopy.predictors import HEIGHTS, PREDICTORS, VOXEL_INDICES
from phytomass.lidar.plot_clouds import PlotCloud, plot_frames
from phytomass.models.bionet.inference import complete
from phytomass.models.bionet.storage import to_network
from phytomass.models.bionet.training import earth_movers_distance
from phytomass.models.files import BUNDLED, load_model_file
from phytomass.simulation.cereals import FLOWERING, STEM_ELONGATION, Crop
from phytomass.simulation.crop_scans import Scanner, scan_trial
from phytomass.tools.train_bionet import simulate

CUTS, CUT_ERROR = 40, 0.05
# Each has row spacing, leaves and scanner settings beyond the ranges of `random_crop` and
# `random_scanner`.
DESIGNS = {
    "broad leaves, high buggy": (
        Crop(row_spacing=0.315, leaf_width=0.019, leaf_length=0.32, height=1.0, tillering=0.8),
        Scanner(altitude=3.5, density=3500, footprint=0.012, noise=0.014, pulse=0.3),
    ),
    "narrow leaves, high drone": (
        Crop(row_spacing=0.105, leaf_width=0.008, leaf_length=0.15, height=0.7, leaves=6),
        Scanner(
            altitude=50, density=7000, footprint=0.03, noise=0.028, off_nadir=0.42, wobble=0.005
        ),
    ),
}
STAGES = {"Z31": STEM_ELONGATION, "Z65": FLOWERING}
MODEL = load_model_file(BUNDLED / "biomass.safetensors", "biomass")


def trial(
    crop: Crop, scanner: Scanner, count: int, seed: int
) -> tuple[list[PlotCloud], np.ndarray]:
    """Plots and their true masses, on level soil."""
    rng, plots, masses = np.random.default_rng([9, seed]), [], []
    for plot in scan_trial(
        crop, scanner, (1, count), lambda xy: 0 * xy[..., 0], rng, size=(1.26, 2.0)
    ):
        outline = shapely.Polygon(plot.corners)
        points = plot.xyz[shapely.contains_xy(outline, *plot.xyz[:, :2].T)].astype(np.float32)
        [frame] = plot_frames(np.array([outline]), np.zeros((1, 2)))
        plots.append(frame.holding(points, len(points)))
        masses.append(plot.mass)
    return plots, np.array(masses)


def cached_trial(
    name: str, crop: Crop, scanner: Scanner, count: int, seed: int
) -> tuple[list[MeasuredPlot], np.ndarray]:
    path = WORK / f"simulated_{name}_{count}_{seed}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(trial(crop, scanner, count, seed)))
    plots, masses = pickle.loads(path.read_bytes())
    return Measurer(adds_predictors=True, keeps_canopies=True, bionet=MODEL)(plots), masses


def one_calibration(
    rows: list[MeasuredPlot], truth: np.ndarray, cut: np.ndarray, rng: np.random.Generator
) -> dict[str, float]:
    weighed, rest = (
        truth * rng.normal(1, CUT_ERROR, len(truth)),
        np.setdiff1d(np.arange(len(rows)), cut),
    )
    x, groups, result = value_table(rows, PREDICTORS), np.arange(len(cut)), {}
    for name, columns in (
        ("height line", HEIGHTS),
        ("3DVI line", VOXEL_INDICES),
        ("ridge", PREDICTORS),
    ):
        fit = ridge if name == "ridge" else best_line
        line = fit(x[cut], weighed[cut], groups, [PREDICTORS.index(column) for column in columns])
        result[name] = np.abs(line(x[rest]) - truth[rest]).mean()
    for name, choice in (("BioNet", "bionet"), ("blend", "auto")):
        predictor = calibrate(
            [rows[row] for row in cut], weighed[cut], Method(predictor=choice)
        ).predictor
        mass, low, high = np.array([predictor.predict(rows[row].values) for row in rest]).T
        result[name] = np.abs(mass - truth[rest]).mean()
    result["covers cuts %"] = 100 * np.mean((low <= weighed[rest]) & (weighed[rest] <= high))
    result["covers truth %"] = 100 * np.mean((low <= truth[rest]) & (truth[rest] <= high))
    result["refused %"] = 100 * np.mean(
        [predictor.refusal(rows[row].values) is not None for row in rest]
    )
    return result


def completion() -> None:
    """On canopies that pre-training never drew, with as many points from the scan as from completion."""
    network, distances = to_network(MODEL), defaultdict(list)
    for example in (each for seed in range(10**6, 10**6 + 25) for each in simulate(seed, scans=1)):
        assert example.hidden is not None
        for name, points in zip(
            ("scan", "completion"), complete(network, example.windows), strict=True
        ):
            nearest = KDTree(points[0]).query(example.hidden[0])[0].mean()
            matched = float(
                earth_movers_distance(torch.tensor(points), torch.tensor(example.hidden))
            )
            distances[name].append([100 * nearest, 100 * matched])
    for name, values in distances.items():
        print(
            "Occluded surfaces to the {}: nearest point {:.1f} cm, EMD {:.1f} cm".format(
                name, *np.mean(values, axis=0)
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plots", type=int, default=120)
    parser.add_argument(
        "--repeats", type=int, default=12, help="draws of the cuts and their errors"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    rng, header = np.random.default_rng(arguments.seed), False
    for number, (design, (crop, scanner)) in enumerate(DESIGNS.items()):
        cases = {
            stage: cached_trial(
                f"{number}{stage}",
                replace(crop, stage=age),
                scanner,
                arguments.plots,
                arguments.seed,
            )
            for stage, age in STAGES.items()
        }
        cases["both"] = (
            [row for rows, _ in cases.values() for row in rows],
            np.concatenate([m for _, m in cases.values()]),
        )
        for stage, (rows, truth) in cases.items():
            chosen = np.array(most_informative(value_table(rows, PREDICTORS), CUTS))
            draws = [
                one_calibration(rows, truth, rng.permutation(len(rows))[:CUTS], rng)
                for _ in range(arguments.repeats)
            ]
            means = {name: np.mean([draw[name] for draw in draws]) for name in draws[0]}
            means["blend / 3DVI"] = means["blend"] / means["3DVI line"]
            means["blend, chosen cuts"] = np.mean(
                [one_calibration(rows, truth, chosen, rng)["blend"] for _ in range(4)]
            )
            if not header:
                header = True
                print(f"| Trial | Mean g/m² | {' | '.join(means)} |\n|{'---|' * (len(means) + 2)}")
            print(
                f"| {design}, {stage} | {truth.mean():.0f} | "
                f"{' | '.join(f'{value:.3g}' for value in means.values())} |",
                flush=True,
            )
    completion()


if __name__ == "__main__":
    main()
