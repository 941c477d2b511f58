"""Leaf and wood on real trees that a model never saw, altered to look like other scanners' scans."""

import argparse
from pathlib import Path

import laspy
import numpy as np
from timing import SHARED

from phytomass.arrays import classify_points
from phytomass.lidar.cloud import open_cloud
from phytomass.simulation.conditions import CONDITIONS
from phytomass.trees.defaults import THRESHOLD
from phytomass.trees.scoring import confusion_matrix, scores

TREES = SHARED / "data/trees"
LEAFY = ("tropical_cameroon.laz", "spruce.laz", "sparse_maple.laz")
LEAFLESS = ("voxr_tree_t0.asc", "treegraph_tree.txt")


def calibration_error(probability: np.ndarray, wood: np.ndarray) -> float:
    """How far the share of wood is from its stated probability, over ten classes of probability."""
    classes = np.minimum(probability * 10, 9).astype(int)
    return float(np.abs(np.bincount(classes, probability - wood)).sum() / len(wood))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    held_out = Path(__file__).with_name("leafwood_validation.safetensors")
    parser.add_argument("--model", type=Path, default=held_out)
    model = parser.parse_args().model
    leafy = [laspy.read(TREES / "labelled" / name) for name in LEAFY]
    leafless = [
        np.concatenate([chunk.xyz for chunk in open_cloud([TREES / "leafless" / name]).chunks()])
        for name in LEAFLESS
    ]
    print("| Condition | mIoU | Calibration error, % | VoxR, % wood | treegraph, % wood |")
    print("|---|---|---|---|---|")
    for name, condition in CONDITIONS.items():
        rng, mious, errors = np.random.default_rng(1), [], []
        for tree in leafy:
            xyz, rows = condition(tree.xyz - tree.header.mins, rng)
            probability, wood = classify_points(xyz, model=model), np.array(tree.label)[rows]
            mious.append(
                scores(confusion_matrix(wood, 1 * (probability >= THRESHOLD)))["miou"] or 0
            )
            errors.append(100 * calibration_error(np.nan_to_num(probability), wood))
        shares = [
            100 * np.mean(classify_points(condition(xyz, rng)[0], model=model) >= THRESHOLD)
            for xyz in leafless
        ]
        figures = (f"{figure:.1f}" for figure in (np.mean(mious), np.mean(errors), *shares))
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
