"""Pre-train the bundled BioNet on simulated cereals: python tools/dev.py run tools/train_bionet.py"""

import argparse
import pickle
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from phytomass.models.bionet.architecture import Architecture
from phytomass.models.bionet.network import BioNet
from phytomass.models.bionet.storage import to_model_file
from phytomass.models.bionet.training import Example, Recipe, train
from phytomass.models.bionet.windows import cut_windows
from phytomass.models.files import BUNDLED
from phytomass.simulation.cereals import (
    DIVERSITY,
    Crop,
    grow_canopy,
    points_on,
    random_crop,
    reference_plant,
    variety,
)
from phytomass.simulation.crop_scans import Scanner, random_scanner, scan_from_above
from phytomass.simulation.scanner import Scene
from phytomass.simulation.surfaces import ground

REFERENCE_MASS = 1133.0  # g/m²: a densely sown crop at flowering, which is agb_rel 100
SIZES = Architecture()
SIBLINGS = 4


def simulate(seed: int, scans: int = 3) -> list[Example]:
    """Runs of SIBLINGS plots of one random trial, a run for each of several scanners."""
    rng = np.random.default_rng([4, seed])
    crop, scanners = random_crop(rng), [random_scanner(rng) for _ in range(scans)]
    diversity = {name: spread * rng.uniform(0, 1.8) for name, spread in DIVERSITY.items()}
    sowings = rng.choice([1, rng.uniform(0.2, 1)], SIBLINGS)
    crops = [
        variety(replace(crop, plants=crop.plants * share), rng, diversity) for share in sowings
    ]
    runs = zip(*(list(scan_plot(each, scanners, rng)) for each in crops), strict=True)
    return [example for run in runs if all(run) for example in run]


def scan_plot(
    crop: Crop, scanners: list[Scanner], rng: np.random.Generator
) -> Iterator[Example | None]:
    """One canopy through windows of random size and bearing; None where a window holds too little."""
    stand = np.array([rng.uniform(1.2, 1.9), 1.7])
    triangles, grams = grow_canopy(crop, stand, rng)
    clods = rng.uniform(0, 0.015)
    soil = ground(lambda xy: rng.normal(0, clods, xy.shape[:-1]), -stand, stand, 0.1)
    scene, middles = Scene(np.r_[triangles, soil]), triangles.mean(axis=1)
    for scanner in scanners:
        xyz, hit = scan_from_above(scene, scanner, np.array([2.1, 1.5]), rng)
        size = np.array([rng.uniform(0.65, stand[0].clip(max=1.5)), rng.uniform(0.65, 1.35)])
        angle = rng.uniform(0, np.pi) if rng.random() < 0.2 else rng.normal(0, 0.03)
        size = size if abs(angle) < 0.15 else size.clip(max=1.0)
        turn = np.array(
            [[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
        )
        # At times a plot's edge cuts a corner off the window.
        slant, limit = rng.normal(size=2), rng.uniform(0, 0.5) if rng.random() < 0.15 else np.inf
        probes = np.c_[rng.uniform(-0.5, 0.5, (4000, 2)) * size, np.zeros(4000)] @ turn.T
        seen, held, probed = (
            (np.abs(xy) < size / 2).all(axis=1) & (xy @ slant < limit * np.linalg.norm(slant))
            for xy in ((points @ turn)[:, :2] for points in (xyz, middles, probes))
        )
        if rng.random() < 0.1:  # some clouds come with all that was below the soil's middle cut off
            seen &= xyz[:, 2] > 0
        occluded = held.copy()
        occluded[hit[hit < len(held)]] = False
        if seen.sum() < 40 or occluded.sum() < 10:
            yield None
            continue
        points = xyz[seen] @ turn + [*size / 2, rng.normal(0, 0.006)]  # the terrain is never exact
        windows = cut_windows(
            points.astype(np.float32), size, SIZES.side, 2 * SIZES.points, SIZES.pixels
        )
        hidden = (points_on(triangles[occluded], SIZES.points, rng) @ turn)[None].astype(np.float32)
        mass = grams[held].sum() / (size.prod() * probed.mean())
        yield Example(windows, mass / REFERENCE_MASS, hidden)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument(
        "--work", type=Path, default=Path("build/bionet"), help="keeps the simulations"
    )
    parser.add_argument("--output", type=Path, default=BUNDLED / "biomass.safetensors")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    arguments.work.mkdir(parents=True, exist_ok=True)
    examples: list[Example] = []
    for first in range(0, arguments.trials, 50):
        path = arguments.work / f"trials_{first}.pickle"
        if not path.exists():
            path.write_bytes(
                pickle.dumps([each for seed in range(first, first + 50) for each in simulate(seed)])
            )
        examples += pickle.loads(path.read_bytes())
    network = BioNet(SIZES, torch.from_numpy(reference_plant(SIZES.points)))
    recipe = replace(
        Recipe(),
        steps=arguments.steps,
        plots=48,
        learning_rate=2e-3,
        matched_windows=3,
        siblings=SIBLINGS,
    )
    train(network, examples, recipe)
    model = to_model_file(network, pretrained=True)
    model.about["provenance"] = {
        "data": f"{arguments.trials} simulated cereal trials; no real scan",
        **asdict(recipe),
    }
    model.save(arguments.output)


if __name__ == "__main__":
    main()
