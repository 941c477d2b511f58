"""Train the bundled leaf-wood model: python3 tools/dev.py run tools/train_leafwood.py DATA

DATA holds the folders `labelled` and `leafless` that the model card describes. The network first
learns from simulated trees and leafless scans, once; each fold then goes on from there with the
labelled trees that it does not hold out. The fold `all` holds out none, and is the bundled model.
Each model's probabilities are then calibrated on the trees that the other folds held out. An
interrupted run resumes.
"""

import argparse
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import laspy
import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logit

import phytomass
from phytomass.arrays import classify_points
from phytomass.lidar.cloud import open_cloud
from phytomass.models.files import BUNDLED
from phytomass.models.randlanet.architecture import COMPACT
from phytomass.models.randlanet.patches import LabelledCloud, labelled_cloud
from phytomass.models.randlanet.storage import to_model_file
from phytomass.models.randlanet.torch_network import RandLANet
from phytomass.models.randlanet.training import Recipe, train
from phytomass.simulation.conditions import from_a_drone
from phytomass.simulation.tree_scans import training_scan
from phytomass.trees.classifier import STEPS

FOLDS = {
    "validation": ("tropical_cameroon", "spruce", "sparse_maple"),
    "second": ("beech", "sparse_spruce", "sparse_red_oak", "sparse_tropical_australia"),
    "third": ("pine", "oak", "sparse_douglas_fir"),
    "all": (),
}
LEAFLESS_HELD_OUT = ("treegraph_tree", "voxr_tree_t0")  # from every fold but `all`
KEPT = {
    "all": BUNDLED / "leafwood.safetensors",
    "validation": Path(__file__).parents[1] / "benchmarks/leafwood_validation.safetensors",
}
SIMULATED_TREES = 400
FIRST_STAGE = Recipe(steps=12_000, learning_rate=0.01, weight_decay=0.03, settle_at=0.6)
SECOND_STAGE = Recipe(steps=5000, learning_rate=0.005, weight_decay=0.03, settle_at=0, seed=1)


@cache
def simulated(work: Path) -> list[LabelledCloud]:
    clouds = []
    for number in range(SIMULATED_TREES):
        path = work / f"simulated_{number}.npy"
        if not path.exists():
            scan = np.column_stack(training_scan(np.random.default_rng([2, number])))
            np.save(work / "partial.npy", scan.astype(np.float32))
            (work / "partial.npy").replace(path)
        scan = np.load(path)
        clouds.append(labelled_cloud(scan[:, :3], scan[:, 3].astype(np.uint8), COMPACT))
    return clouds


@cache
def real(path: Path) -> LabelledCloud:
    xyz = np.concatenate([chunk.xyz for chunk in open_cloud([path]).chunks()])
    labels = laspy.read(path).label if path.parent.name == "labelled" else np.ones(len(xyz))
    return labelled_cloud(xyz, np.array(labels, np.uint8), COMPACT)


def flown(clouds: list[LabelledCloud]) -> list[LabelledCloud]:
    """As drones of random noise and density would have seen them."""
    rng, seen = np.random.default_rng(4), []
    for cloud in clouds:
        noise, density = rng.uniform(0.01, 0.04), 300 * 8 ** rng.random()
        xyz, rows = from_a_drone(cloud.xyz.astype(float), rng, noise, density)
        seen.append(labelled_cloud(xyz, cloud.labels[rows], COMPACT))
    return seen


def mixed(*parts: tuple[float, list[LabelledCloud]]) -> list[LabelledCloud]:
    """Each part is drawn with its own share of the patches."""
    return [
        replace(cloud, weight=share / len(clouds)) for share, clouds in parts for cloud in clouds
    ]


def report_step(step: int, loss: float) -> None:
    if step % 1000 == 0:
        print(f"step {step}: loss {loss:.3f}", flush=True)


def trained(fold: str, data: Path, work: Path) -> RandLANet:
    labelled, leafless = (sorted((data / name).iterdir()) for name in ("labelled", "leafless"))
    torch.manual_seed(0)
    network, virtual = RandLANet(COMPACT), simulated(work)
    bare = [real(path) for path in leafless if path.stem not in LEAFLESS_HELD_OUT]
    clouds = mixed((0.94, virtual), (0.06, bare))
    train(network, clouds, FIRST_STAGE, report_step, work / "first.checkpoint")
    leafy = [real(path) for path in labelled if path.stem not in FOLDS[fold]]
    bare = bare if FOLDS[fold] else [real(path) for path in leafless]
    from_above = flown(8 * leafy + 2 * bare + virtual[:60])
    clouds = mixed((0.35, virtual), (0.04, bare), (0.43, leafy), (0.18, from_above))
    train(network, clouds, SECOND_STAGE, report_step, work / f"{fold}.checkpoint")
    return network


def held_out_logits(network: RandLANet, paths: list[Path]) -> list[np.ndarray]:
    """For each tree, as many rows of a logit and the true label."""
    model, rows = to_model_file(network, {}), []
    for cloud in map(laspy.read, paths):
        probability = classify_points(cloud.xyz, model=model) + 0.5 / STEPS  # it is rounded down
        both = np.c_[logit(probability.clip(max=0.999)), cloud.label]
        rows.append(np.random.default_rng(0).permutation(both[np.isfinite(probability)])[:10_000])
    return rows


@torch.no_grad()
def calibrate(network: RandLANet, held_out: list[np.ndarray]) -> None:
    """Platt's scaling, folded into the last layer."""
    logits, wood = np.concatenate(held_out).T

    def loss(line: np.ndarray) -> float:
        scaled = line[0] * logits + line[1]
        return float(np.mean(np.logaddexp(0, scaled) - wood * scaled))

    slope, shift = minimize(loss, [1, 0]).x
    weight, bias = network.get_submodule("head.1").parameters()
    weight.mul_(slope)
    bias.mul_(slope).add_(shift)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--only", choices=FOLDS, help="Train this fold and stop, to use more cores."
    )
    parser.add_argument("--work", type=Path, default=Path("build/leafwood"))
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    networks = {f: trained(f, data, work) for f in FOLDS if arguments.only in (None, f)}
    if arguments.only:
        return
    labelled = sorted((data / "labelled").iterdir())
    held = {fold: [path for path in labelled if path.stem in FOLDS[fold]] for fold in FOLDS}
    logits = {fold: held_out_logits(networks[fold], held[fold]) for fold in FOLDS}
    for fold, network in networks.items():
        calibrate(network, [tree for other in FOLDS if other != fold for tree in logits[other]])
        provenance = {
            "trees": [path.stem for path in labelled if path not in held[fold]],
            "stages": [asdict(FIRST_STAGE), asdict(SECOND_STAGE)],
        }
        model = KEPT.get(fold, work / f"{fold}.safetensors")
        to_model_file(network, {"provenance": provenance}).save(model)
        for path in held[fold]:
            score = phytomass.scoreleafwood(input=path, model=model)
            print(f"{path.stem}: mIoU {score['miou']:.1f}, crown {score['crown_miou']:.1f}")


if __name__ == "__main__":
    main()
