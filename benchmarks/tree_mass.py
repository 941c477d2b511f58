"""How well `treemass` isolates trees and measures them, on real scans and on simulated ones."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from timing import SHARED, WORK, run_sylva

import phytomass
from phytomass.arrays import classify_points
from phytomass.models.randlanet.scan_quality import surface_noise
from phytomass.simulation.stands import scan_stand
from phytomass.simulation.tree_scans import scan_triangles, tripods
from phytomass.simulation.trees import grow_tree, random_habit
from phytomass.trees.measures import OK, TreePoints, measure_tree
from phytomass.trees.scoring import isolation_scores

TREES = SHARED / "data/trees"
FIELD_DIAMETERS = {"tropical_cameroon": 0.340, "pine": 0.497, "sparse_red_oak": 0.347}
FELLED_VOLUME = 1.013  # of the first
TREES_OF_EACH = 16  # generator


def scans(seed: int) -> Path:
    """A folder of simulated trees and stands, from Sylva's generator and from ours."""
    folder = WORK / f"tree_scans_{seed}"
    if (folder / "own_stand.npz").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    run_sylva(Path(__file__).with_name("sylva_scans.py"), folder, str(seed), str(TREES_OF_EACH))
    for number in range(TREES_OF_EACH):
        rng = np.random.default_rng([seed, number])
        habit = random_habit(rng, rng.uniform(9, 30))
        tree = grow_tree(replace(habit, leaf_area_index=max(habit.leaf_area_index, 1)), rng)
        xyz, wood = scan_triangles(
            tree.triangles, tree.is_wood, tripods(rng, 4), rng, 600_000, 0.02
        )
        np.savez(folder / f"own_tree_{number}", xyz=xyz, is_wood=wood == 1, volumes=[tree.volume])
    stand = scan_stand(np.random.default_rng(seed), has_undergrowth=True, rays=1_500_000)
    np.savez(folder / "own_stand", **vars(stand))
    return folder


def planted(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The labelled real trees, turned at random and set about 6 m apart on a made-up slope."""
    rng = np.random.default_rng(seed)
    parts = [np.c_[rng.uniform(-5, 24, (80_000, 2)), rng.normal(0, 0.02, 80_000)]]
    parts[0][:, 2] += 0.25 * parts[0][:, 0]
    for place, path in enumerate(rng.permutation(np.array(sorted(TREES.glob("labelled/*"))))):
        xyz = laspy.read(path).xyz
        xyz[:, 2] -= xyz[:, 2].min()
        xy = (xyz[:, :2] - np.median(xyz[xyz[:, 2] < 1.5, :2], axis=0)) @ [1, 1j]
        foot = 6 * (np.array(divmod(place, 3)) + rng.uniform(-0.2, 0.2, 2))
        xy = xy * np.exp(1j * rng.uniform(0, 2 * np.pi)) + complex(*foot)
        parts.append(np.c_[xy.real, xy.imag, xyz[:, 2] + 0.25 * foot[0]])
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))


def stands(seed: int) -> Iterator[tuple[str, Any, np.ndarray]]:
    for name in ("handheld", "alder"):
        cloud = laspy.read(TREES / f"isolated/{name}.laz")
        yield f"`{name}.laz`", cloud, np.array(cloud.tree)
    yield "Real trees, planted together", *planted(seed)
    for name, label in (("sylva", "Sylva's generator"), ("own", "Our generator")):
        stand = np.load(scans(seed) / f"{name}_stand.npz")
        yield label, stand["xyz"], stand["trees"]


def isolation(seed: int) -> None:
    print("| Stand | Trees | F1 | IoU |\n|---|---|---|---|")
    for name, cloud, truth in stands(seed):
        path = phytomass.treemass(input=cloud, cloud=WORK / "isolated.las")["cloud"]
        f1, iou = isolation_scores(truth, np.array(laspy.read(path).tree))
        print(f"| {name} | {len(set(truth) - {0})} | {f1:.2f} | {iou:.2f} |", flush=True)


def largest(xyz: np.ndarray) -> Any:
    trees = phytomass.treemass(input=xyz)["output"]
    return trees.loc[trees["n_points"].idxmax()]


def real_trees(seed: int) -> None:
    print("\n| Tree | DBH | Volume, m³ | With 1.5 cm of noise | With a quarter of the points |")
    print("|---|---|---|---|---|")
    rng = np.random.default_rng(seed)
    for name in (*FIELD_DIAMETERS, "beech", "oak", "spruce"):
        xyz = laspy.read(TREES / f"labelled/{name}.laz").xyz
        tree, altered = (
            largest(xyz),
            (xyz + rng.normal(0, 0.015, xyz.shape), xyz[rng.random(len(xyz)) < 0.25]),
        )
        dbh, volume = f"{tree.dbh:.3f}", f"{tree.wood_vol:.3f}"
        dbh += f" ({tree.dbh / FIELD_DIAMETERS[name] - 1:+.1%})" if name in FIELD_DIAMETERS else ""
        volume += f" ({tree.wood_vol / FELLED_VOLUME - 1:+.1%})" if "cameroon" in name else ""
        moves = (f"{largest(each).wood_vol / tree.wood_vol - 1:+.1%}" for each in altered)
        print(f"| {name} | {dbh} | {volume} | {' | '.join(moves)} |", flush=True)


def simulated_trees(seed: int) -> None:
    rows: dict[tuple[str, str], list[list[float]]] = {}
    for path in sorted(scans(seed).glob("*_tree_*")):
        scan = np.load(path)
        xyz, [volume] = scan["xyz"], scan["volumes"]
        labels = {"Ours": classify_points(xyz) >= 0.5, "True": scan["is_wood"]}
        for name, is_wood in (labels | {"None": np.ones(len(xyz), bool)}).items():
            tree = measure_tree(TreePoints(xyz, is_wood, None, surface_noise(xyz)))
            ratios = [
                tree.values.get(key, np.nan) / volume for key in ("wood_vol", "vol_lo", "vol_hi")
            ]
            for generator in ("both", *[path.name.partition("_")[0]] * (name == "Ours")):
                rows.setdefault((name, generator), []).append([*ratios, tree.status == OK])
    print(
        "\n| Labels | Generator | Trees | Bias | Mean error | Worst unflagged | Flagged | Covered |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for (name, generator), values in sorted(rows.items()):
        ratio, low, high, is_ok = np.array(values).T
        errors, covered = np.abs(ratio - 1), np.mean((low <= 1) & (high >= 1))
        print(
            f"| {name} | {generator} | {len(ratio)} | {np.nanmean(ratio) - 1:+.1%} | "
            f"{np.nanmean(errors):.1%} | {errors[is_ok == 1].max():.1%} | {(is_ok == 0).sum()} | "
            f"{covered:.0%} |"
        )


def main() -> None:
    parts = {part.__name__: part for part in (isolation, real_trees, simulated_trees)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=6, help="the method was developed on 0 to 5")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.seed)


if __name__ == "__main__":
    main()
