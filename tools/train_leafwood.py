"""Train the bundled leaf-wood model: python3 tools/dev.py run tools/train_leafwood.py DATA

DATA holds the folders `labelled` and `leafless` that the model card describes. The network first
learns from simulated trees and leafless scans, once; each fold then goes on from there with the
labelled trees that it does not hold out. The fold `all` holds out none, and is the bundled model.
An interrupted run resumes.
"""

import argparse
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import laspy
import numpy as np
import torch

import phytomass
from phytomass.lidar.cloud import open_cloud
from phytomass.models.files import BUNDLED
from phytomass.models.randlanet.architecture import Architecture
from phytomass.models.randlanet.network import RandLANet
from phytomass.models.randlanet.patches import LabelledCloud, thinned
from phytomass.models.randlanet.storage import to_model_file
from phytomass.models.randlanet.training import Recipe, train
from phytomass.simulation.tree_scans import training_scan

FOLDS = {
    "validation": ("tropical_cameroon", "spruce", "sparse_maple"),
    "all": (),
    "second": ("beech", "sparse_spruce", "sparse_red_oak", "sparse_tropical_australia"),
    "third": ("pine", "oak", "sparse_douglas_fir"),
}
LEAFLESS_HELD_OUT = ("treegraph_tree", "voxr_tree_t0")  # from every fold but `all`
SIMULATED_TREES = 260
FIRST_STAGE = Recipe(steps=10_000)
SECOND_STAGE = Recipe(steps=8000, learning_rate=4e-3, seed=1)


def simulated(work: Path) -> list[LabelledCloud]:
    clouds = []
    for number in range(SIMULATED_TREES):
        path = work / f"simulated_{number}.npy"
        if not path.exists():
            scan = np.column_stack(training_scan(np.random.default_rng([2, number])))
            np.save(work / "partial.npy", scan.astype(np.float32))
            (work / "partial.npy").replace(path)
        scan = np.load(path)
        clouds.append(LabelledCloud(scan[:, :3].copy(), scan[:, 3].astype(np.uint8)))
    return clouds


@cache
def real(path: Path) -> LabelledCloud:
    xyz = np.concatenate([chunk.xyz for chunk in open_cloud([path]).chunks()])
    labels = laspy.read(path).label if path.parent.name == "labelled" else np.ones(len(xyz))
    return thinned(LabelledCloud(xyz.astype(np.float32), np.array(labels, np.uint8)), 0.01)


def mixed(*parts: tuple[float, list[LabelledCloud]]) -> list[LabelledCloud]:
    """Each part is drawn with its own share of the patches."""
    return [
        replace(cloud, weight=share / len(clouds)) for share, clouds in parts for cloud in clouds
    ]


def report_step(step: int, loss: float) -> None:
    if step % 1000 == 0:
        print(f"step {step}: loss {loss:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", nargs="+", choices=FOLDS, default=list(FOLDS))
    parser.add_argument("--work", type=Path, default=Path("build/leafwood"))
    arguments = parser.parse_args()
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    labelled, leafless = (
        sorted((arguments.data / name).iterdir()) for name in ("labelled", "leafless")
    )
    virtual = simulated(work)
    for fold in arguments.folds:
        torch.manual_seed(0)
        network = RandLANet(Architecture())
        bare = [real(path) for path in leafless if path.stem not in LEAFLESS_HELD_OUT]
        train(
            network,
            mixed((0.95, virtual), (0.05, bare)),
            FIRST_STAGE,
            report_step,
            work / "first.checkpoint",
        )
        trees = [path for path in labelled if path.stem not in FOLDS[fold]]
        bare = bare if FOLDS[fold] else [real(path) for path in leafless]
        clouds = mixed((0.45, virtual), (0.05, bare), (0.5, [real(path) for path in trees]))
        train(network, clouds, SECOND_STAGE, report_step, work / f"{fold}.checkpoint")
        provenance = {
            "trees": [path.stem for path in trees],
            "stages": [asdict(FIRST_STAGE), asdict(SECOND_STAGE)],
        }
        model = work / f"{fold}.safetensors" if FOLDS[fold] else BUNDLED / "leafwood.safetensors"
        to_model_file(network, {"provenance": provenance}).save(model)
        for path in (path for path in labelled if path not in trees):
            score = phytomass.scoreleafwood(input=path, model=model, output=work / "scores.csv")
            print(
                f"{fold}: {path.stem} mIoU {score['miou']:.1f}, crown {score['crown_miou']:.1f}",
                flush=True,
            )
        for path in (path for path in leafless if FOLDS[fold] and path.stem in LEAFLESS_HELD_OUT):
            share = phytomass.leafwood(input=path, model=model, output=work / "bare.laz")[
                "wood_share"
            ]
            print(f"{fold}: {path.stem} is {share:.1%} wood", flush=True)


if __name__ == "__main__":
    main()
