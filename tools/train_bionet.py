"""Pre-train a bundled BioNet on simulations: python3 tools/dev.py run tools/train_bionet.py crop"""

import argparse
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from phytomass.compute.threads import map_on_threads
from phytomass.models.bionet.architecture import COMPACT, Architecture
from phytomass.models.bionet.episodes import Episode, pretrain
from phytomass.models.bionet.network import BioNet
from phytomass.models.bionet.storage import to_model_file
from phytomass.models.bionet.training import Recipe
from phytomass.models.bionet.windows import cut_windows
from phytomass.models.files import BUNDLED, ModelFile
from phytomass.simulation.cereals import reference_plant
from phytomass.simulation.crop_trials import crop_trials
from phytomass.simulation.forests import forest_trials

PLOTS = 24  # in a trial
WORK = Path("build/bionet")


@dataclass(frozen=True)
class Kind:
    file: str
    trials: int
    steps: int
    unit: float  # the mass that the network calls 1
    sizes: Architecture = COMPACT


KINDS = {
    # A densely sown wheat crop at flowering has 1,133 g/m², which is agb_rel 100.
    "crop": Kind("biomass", 450, 15_000, 1133),
    # Only heights: the other bands follow the density of points, which varies most between surveys.
    "forest": Kind("forest_biomass", 1500, 2500, 15, replace(COMPACT, bands=2)),
}


def episodes(kind: str, seed: int, work: Path) -> list[Episode]:
    """Those of one trial. They are kept in `work`."""
    path = work / f"{kind}_{seed}.npz"
    if not path.exists():
        simulate = crop_trials if kind == "crop" else forest_trials
        runs = simulate(np.random.default_rng([4, seed]), PLOTS)
        sizes = 1.0, 2 * COMPACT.points, COMPACT.pixels
        cut = [[cut_windows(w.points.astype("f4"), w.size, *sizes) for w in run] for run in runs]
        work.mkdir(parents=True, exist_ok=True)
        np.savez(
            path,
            points=np.array([[each.points[0] for each in run] for run in cut], "f2"),
            images=np.array([[each.images[0] for each in run] for run in cut], "f2"),
            hidden=np.array([[each.hidden for each in run] for run in runs], "f2"),
            masses=np.array([[each.mass for each in run] for run in runs], "f4"),
        )
    points, images, hidden, masses = np.load(path).values()
    return list(map(Episode, points, images, hidden, masses / KINDS[kind].unit))


def trained(kind: str, sizes: Architecture, work: Path) -> ModelFile:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    trials = map_on_threads(lambda seed: episodes(kind, seed, work), range(KINDS[kind].trials))
    network = BioNet(sizes, torch.from_numpy(reference_plant(sizes.points)))
    recipe = Recipe(KINDS[kind].steps, plots=2 * PLOTS, learning_rate=2e-3, matched_windows=3)
    pretrain(network, [each for trial in trials for each in trial], recipe, lambda share: None)
    model = to_model_file(network, pretrained=kind == "crop")
    data = f"{KINDS[kind].trials} simulated {kind} trials; no real scan"
    model.about["provenance"] = {"data": data, **asdict(recipe)}
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--work", type=Path, default=WORK, help="keeps the simulations")
    arguments = parser.parse_args()
    kind = KINDS[arguments.kind]
    model = trained(arguments.kind, kind.sizes, arguments.work)
    model.save(BUNDLED / f"{kind.file}.safetensors")


if __name__ == "__main__":
    main()
