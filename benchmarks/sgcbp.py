"""Tables 1 to 4 of the BioNet paper, from a folder in the layout of CSIRO's SGCBP data.

FOLDER holds the clouds (millimetres) at the paths that train_list.txt and test_list.txt give.
With --simulate it is first filled with simulated plots of about the listed masses.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from baselines import DGCNN, GSNet, PointNet, PointNetPlusPlus

from phytomass.canopy.bionet_readings import plot_readings, windows_of
from phytomass.canopy.calibration.validation import errors
from phytomass.canopy.traits import CROP, inspect, voxel_index
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.survey import Survey
from phytomass.lidar.terrain.choice import Ground
from phytomass.models.bionet.architecture import PAPER, Architecture
from phytomass.models.bionet.network import BioNet
from phytomass.models.bionet.training import Example, Recipe, train
from phytomass.models.device import choose_device
from phytomass.simulation.cereals import (
    FLOWERING,
    STEM_ELONGATION,
    Crop,
    grow_canopy,
    reference_plant,
    variety,
)
from phytomass.simulation.crop_scans import BUGGY, scan_from_above
from phytomass.simulation.scanner import Scene
from phytomass.simulation.surfaces import ground

STAGES = {"early": 3, "flowering": 4}
BASELINES = {"PointNet": PointNet, "PointNet++": PointNetPlusPlus, "DGCNN": DGCNN, "GS-Net": GSNet}


@dataclass(frozen=True)
class Entry:
    path: Path
    mass: float
    stage: int
    is_test: bool


def read_lists(folder: Path, lists: Path) -> list[Entry]:
    entries = []
    for name in ("train_list.txt", "test_list.txt"):
        for line in filter(str.strip, (lists / name).read_text().splitlines()):
            path, mass, _, _, stage = line.rsplit(maxsplit=4)  # the path has a space in it
            entries.append(
                Entry(folder / path.lstrip("/"), float(mass), int(stage), name.startswith("test"))
            )
    return entries


def simulate(entry: Entry, rng: np.random.Generator) -> None:
    size = np.array([1.26, 1.3])
    crop = variety(Crop(stage=STEM_ELONGATION if entry.stage == 3 else FLOWERING), rng)
    lack = entry.mass * size.prod() / grow_canopy(crop, size, rng)[1].sum()
    crop = replace(crop, tillering=crop.tillering * lack**0.7, height=crop.height * lack**0.5)
    scene = Scene(
        np.r_[grow_canopy(crop, size, rng)[0], ground(lambda xy: 0 * xy[..., 0], -size, size, 1)]
    )
    xyz = scan_from_above(scene, replace(BUGGY, density=8000), np.array([1.7, 1.0]), rng)[0]
    xyz = (1000 * xyz[np.abs(xyz[:, 0]) < 0.54]).astype("<f4")
    header = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
    header += f"WIDTH {len(xyz)}\nHEIGHT 1\nPOINTS {len(xyz)}\nDATA binary\n"
    entry.path.parent.mkdir(parents=True, exist_ok=True)
    entry.path.write_bytes(header.encode() + xyz.tobytes())


class Experiment:
    def __init__(self, entries: list[Entry], sizes: Architecture, steps: int) -> None:
        self.sizes, self.recipe = sizes, Recipe(steps, plots=24, weight_decay=0)
        plots = [
            Survey(open_cloud([entry.path], units="mm"), None, Ground(), report=False).whole(
                0, None
            )
            for entry in entries
        ]
        plots = [canopy.plot for plot in plots if (canopy := inspect(plot, 0)[2])]
        assert len(plots) == len(entries), "a listed cloud has too few points"
        self.windows = [windows_of(plot, sizes) for plot in plots]
        self.indices = np.array([voxel_index(plot, CROP.voxel, CROP.cutoff) for plot in plots])
        self.masses, self.stages, self.is_test = (
            np.array([getattr(e, name) for e in entries]) for name in ("mass", "stage", "is_test")
        )
        self.predict: Callable[..., np.ndarray] = cache(self._predict)

    def _rows(self, stage: str | None, *, test: bool) -> np.ndarray:
        return np.flatnonzero(
            (self.is_test == test) & ((self.stages == STAGES[stage]) if stage else True)
        )

    def _predict(self, method: str | Architecture, stage: str | None = None) -> np.ndarray:
        rows = self._rows(stage, test=False)
        if method == "3DVI":
            return np.polyval(np.polyfit(self.indices[rows], self.masses[rows], 1), self.indices)
        torch.manual_seed(0)
        reference, mean = (
            torch.from_numpy(reference_plant(self.sizes.points)),
            self.masses[rows].mean(),
        )
        network = (
            BASELINES[method](self.sizes) if isinstance(method, str) else BioNet(method, reference)
        )
        train(
            network.to(choose_device("auto")),
            [Example(self.windows[row], self.masses[row] / mean) for row in rows],
            self.recipe,
        )
        return plot_readings(network, self.windows)[0][:, 0] * mean

    def table(
        self,
        title: str,
        methods: dict[str, str | Architecture],
        cases: Sequence[tuple[str | None, str | None]],
    ) -> None:
        """Each case is the stage trained on and the stage tested on; None is both."""
        print(f"\n{title}: MAE / relative MAE (%) / RMSE\n")
        print(
            "| Method |",
            *(f"{trained or 'both'} → {tested or 'both'} |" for trained, tested in cases),
        )
        print("|---|" + "---|" * len(cases))
        for name, method in methods.items():
            cells = []
            for trained, tested in cases:
                rows = self._rows(tested, test=True)
                predicted = self.predict(method, trained) if trained else self.predict(method)
                cells.append(
                    "{mae:.1f} / {relative_mae:.1f} / {rmse:.1f} |".format(
                        **errors(predicted[rows], self.masses[rows])
                    )
                )
            print(f"| {name} |", *cells, flush=True)

    def with_modules(self, initials: str) -> Architecture:
        return replace(
            self.sizes,
            completion="c" in initials,
            regularization="r" in initials,
            projection="p" in initials,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lists", type=Path, help="the folder of the two lists, if not FOLDER")
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--preset", choices=("compact", "paper"), default="compact")
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    entries = read_lists(arguments.folder, arguments.lists or arguments.folder)
    if arguments.simulate:
        print("These plots are simulated. The tables say nothing of the real data.")
        for number, entry in enumerate(entries):
            if not entry.path.exists():
                simulate(entry, np.random.default_rng(number))
    run = Experiment(
        entries, PAPER if arguments.preset == "paper" else Architecture(), arguments.steps
    )
    whole, overall = {"BioNet": run.sizes}, [(None, None)]
    singles = {f"BioNet, {initial} alone": run.with_modules(initial) for initial in "crp"}
    run.table(
        "Table 1",
        {**{name: name for name in (*BASELINES, "3DVI")}, **singles, **whole},
        [*overall, *((None, s) for s in STAGES)],
    )
    run.table(
        "Table 2",
        {"DGCNN": "DGCNN", "3DVI": "3DVI", **whole},
        [(a, b) for a in STAGES for b in STAGES],
    )
    run.table(
        "Table 3",
        {
            f"Modules: {pair or 'none'}": run.with_modules(pair)
            for pair in ("", "cr", "cp", "rp", "crp")
        },
        overall,
    )
    orders = ["concatenate", *map("".join, permutations("rpc"))]
    run.table("Table 4", {order: replace(run.sizes, fusion=order) for order in orders}, overall)


if __name__ == "__main__":
    main()
