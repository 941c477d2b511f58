"""Scan trees and stands from Sylva's generator, in Sylva's environment: FOLDER SEED COUNT"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from sylva import synthetic

WOOD = 5


def scanned(points: Any, stations: Any, step: float) -> dict[str, Any]:
    """With one point in each voxel of 2 cm."""
    scans = [
        synthetic.scan(
            points, tuple(station), step, scanner="vz400", min_zenith_deg=0, footprint_samples=1
        ).to_pointcloud()
        for station in stations
    ]
    xyz = np.concatenate([scan.xyz for scan in scans])
    kept = np.unique(np.floor(xyz / 0.02) @ [1e10, 1e5, 1], return_index=True)[1]
    columns = {
        name: np.concatenate([scan.attrs[name] for scan in scans])[kept]
        for name in {"classification", "tree_id"} & set(scans[0].attrs)
    }
    trees = columns.get("tree_id", np.ones(len(kept), int))
    return {"xyz": xyz[kept], "is_wood": columns["classification"] == WOOD, "trees": trees}


def main(folder: Path, seed: int, count: int) -> None:
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        dbh = rng.uniform(0.12, 0.6)
        tree = synthetic.tree_model(
            ("broadleaf", "conifer", "eucalypt", "savanna")[number % 4],
            dbh=dbh,
            height=(6 + 35 * dbh) * rng.uniform(0.8, 1.2) * (0.6 if number % 4 == 3 else 1),
            point_density=3000,
            seed=int(rng.integers(2**31)),
        )
        stations = [[8, 1, 1.5], [-5, 8, 1.5], [-4, -7, 1.5]]
        scan = scanned(tree.points, stations, 0.2)
        np.savez(folder / f"sylva_tree_{number}", **scan, volumes=[tree.wood_volume])
    kinds = {"broadleaf": 2, "conifer": 1, "eucalypt": 1}
    plot = synthetic.plot(18, 500, archetypes=kinds, point_density=700, seed=seed)
    stations = [
        [x, y, float(np.ravel(plot.ground_height(x, y))[0]) + 1.5]
        for x, y in ((9, 9), (1, 1), (1, 17), (17, 1), (17, 17))
    ]
    scan = scanned(plot.points, stations, 0.25)
    np.savez(folder / "sylva_stand", **scan, volumes=plot.trees["wood_volume"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
