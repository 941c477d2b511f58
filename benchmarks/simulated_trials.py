"""Calibrate on 40 cuts of simulated trials whose crop and scanner lie outside pre-training.

Errors are against the true mass of the plots that were not cut. Cuts have a 5% error.
"""

import argparse
import logging
import pickle
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
import turbid_crops
from timing import WORK
from turbid_crops import Sward

from phytomass.canopy.calibration.linear import best_line, last_layer, ridge
from phytomass.canopy.calibration.training import Method, calibrate
from phytomass.canopy.measuring import MeasuredPlot, Measurer, value_table
from phytomass.canopy.predictors import PREDICTORS, VOXEL_INDICES
from phytomass.lidar.plot_clouds import PlotCloud, plot_frames
from phytomass.models.files import BUNDLED, ModelFile, load_model_file
from phytomass.simulation.cereals import FLOWERING, STEM_ELONGATION, Crop
from phytomass.simulation.crop_scans import Scanner, scan_trial

CUTS, CUT_ERROR, PLOTS = 40, 0.05, 120
# The cereals have row spacing, leaves and scanner settings beyond the ranges of pre-training.
BROAD = (
    Crop(row_spacing=0.315, leaf_width=0.019, leaf_length=0.32, height=1.0, tillering=0.8),
    Scanner(altitude=3.5, density=3500, footprint=0.012, noise=0.014, pulse=0.3),
)
NARROW = (
    Crop(row_spacing=0.105, leaf_width=0.008, leaf_length=0.15, height=0.7, leaves=6),
    Scanner(altitude=50, density=7000, footprint=0.03, noise=0.028, off_nadir=0.42, wobble=0.005),
)
SWARDS = {
    "wheat, young": Sward(45, 0.2, 0.9, 0.55, 10_000, 0.008),
    "wheat, flowering": Sward(90, 0.2, 0.9, 0.55, 2000, 0.02),
    "pasture": Sward(60, 0, 0.35, 0.7, 1000, 0.015),
}
Trial = tuple[list[PlotCloud], np.ndarray]


def as_plot(points: np.ndarray, outline: shapely.Polygon) -> PlotCloud:
    [frame] = plot_frames(np.array([outline]), np.zeros((1, 2)))
    points = points[shapely.contains_xy(outline, *points[:, :2].T)].astype(np.float32)
    return frame.holding(points, len(points))


def cereal_trial(name: str, crop: Crop, scanner: Scanner, seed: int, count: int = PLOTS) -> Trial:
    path = WORK / f"cereals_{name}_{seed}.pickle"
    if not path.exists():
        rng = np.random.default_rng([9, seed])
        plots = list(
            scan_trial(crop, scanner, (1, count), lambda xy: 0 * xy[..., 0], rng, (1.26, 2))
        )
        clouds = [as_plot(plot.xyz, shapely.Polygon(plot.corners)) for plot in plots]
        path.write_bytes(pickle.dumps((clouds, np.array([plot.mass for plot in plots]))))
    trial: Trial = pickle.loads(path.read_bytes())
    return trial


def trials(seed: int) -> Iterator[tuple[str, Trial]]:
    WORK.mkdir(parents=True, exist_ok=True)
    for name, (crop, scanner) in {"Broad leaves": BROAD, "Narrow leaves": NARROW}.items():
        young, old = (
            cereal_trial(f"{name}_{stage}", replace(crop, stage=stage), scanner, seed)
            for stage in (STEM_ELONGATION, FLOWERING)
        )
        yield f"{name}, Z31", young
        yield f"{name}, Z65", old
        yield f"{name}, both", (young[0] + old[0], np.r_[young[1], old[1]])
    rng, outline = np.random.default_rng([10, seed]), shapely.box(0, 0, *turbid_crops.SIZE)
    for name, sward in SWARDS.items():
        points, masses = zip(
            *(turbid_crops.scanned_plot(sward, rng) for _ in range(PLOTS)), strict=True
        )
        yield f"Turbid {name}", ([as_plot(each, outline) for each in points], np.array(masses))


def measured(plots: list[PlotCloud], model: ModelFile) -> list[MeasuredPlot]:
    return Measurer(adds_predictors=True, keeps_canopies=True, bionet=model)(plots)


def cuts_of(truth: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """What each plot would weigh, those that are cut, and the rest."""
    return truth * rng.normal(1, CUT_ERROR, len(truth)), *np.split(
        rng.permutation(len(truth)), [CUTS]
    )


def members(
    rows: list[MeasuredPlot], weighed: np.ndarray, cut: np.ndarray
) -> dict[str, np.ndarray]:
    x, y, groups = value_table(rows, PREDICTORS), weighed[cut], np.arange(len(cut))
    readings = value_table(rows, [name for name in rows[0].values if name.startswith("bionet_")])
    every = list(range(len(PREDICTORS)))
    return {
        "3DVI": best_line(x[cut], y, groups, list(map(PREDICTORS.index, VOXEL_INDICES)))(x),
        "Ridge": ridge(x[cut], y, groups, every)(x),
        "Ridge on √mass": ridge(x[cut], np.sqrt(y), groups, every)(x) ** 2,
        "BioNet": last_layer(readings[cut], y, groups)(readings),
    }


def one_calibration(
    rows: list[MeasuredPlot],
    truth: np.ndarray,
    lodged: list[MeasuredPlot],
    lodged_truth: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, float]:
    weighed, cut, rest = cuts_of(truth, rng)
    predictor = calibrate([rows[row] for row in cut], weighed[cut], Method()).predictor
    result = {n: np.abs(p - truth)[rest].mean() for n, p in members(rows, weighed, cut).items()}

    def judged(plots: list[MeasuredPlot], masses: np.ndarray) -> tuple[np.ndarray, ...]:
        mass, margin = np.array([predictor.predict(plot.values) for plot in plots]).T
        is_refused = np.array([predictor.refusal(plot.values) is not None for plot in plots])
        return mass, np.abs(mass - masses) <= margin, is_refused

    mass, is_covered, is_refused = judged([rows[row] for row in rest], weighed[rest])
    result["Blend"] = np.abs(mass - truth[rest]).mean()
    result |= {
        "Covered %": 100 * is_covered[~is_refused].mean(),
        "Refused %": 100 * is_refused.mean(),
    }
    result["Lodged: covered or refused %"] = (
        100 * np.logical_or(*judged(lodged, lodged_truth)[1:]).mean() if lodged else np.nan
    )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20, help="draws of the cuts")
    parser.add_argument("--seed", type=int, default=1, help="the method was developed on 0")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    model = load_model_file(BUNDLED / "biomass.safetensors", "biomass")
    rng, table = np.random.default_rng(arguments.seed), {}
    for name, (plots, truth) in trials(arguments.seed):
        fallen, masses = list[PlotCloud](), np.empty(0)
        if name.endswith("Z65"):
            crop, scanner = BROAD if name.startswith("Broad") else NARROW
            crop = replace(crop, lodging=1.3, lodged_share=0.5)
            fallen, masses = cereal_trial(f"{name}_lodged", crop, scanner, arguments.seed, 20)
        rows, lodged = measured(plots, model), measured(fallen, model)
        draws = [
            one_calibration(rows, truth, lodged, masses, rng) for _ in range(arguments.repeats)
        ]
        table[name] = means = {key: np.mean([draw[key] for draw in draws]) for key in draws[0]}
        if len(table) == 1:
            print(f"| Trial | Mean | {' | '.join(means)} |\n|{'---|' * (len(means) + 2)}")
        figures = " | ".join(f"{value:.1f}" for value in means.values()).replace("nan", "")
        print(f"| {name} | {truth.mean():.0f} | {figures} |", flush=True)
    index, *ridges, bionet, blend = np.array([[*row.values()][:5] for row in table.values()]).T
    best = np.minimum(*ridges)
    print(
        f"BioNet has {np.mean(bionet / best):.3f} of the better ridge's error, and at worst "
        f"{np.max(bionet / best):.3f}. The blend has {np.mean(blend / index):.3f} of 3DVI's, and "
        f"{np.mean(blend / np.minimum(best, bionet)):.3f} of its best member's."
    )


if __name__ == "__main__":
    main()
