"""Both networks from arrays in memory, on a device beside the CPU. It needs no GIS library."""

import argparse
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def warm_time(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    work()
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main() -> None:
    runpy.run_path(str(Path(__file__).absolute().parents[1] / "__main__.py"))[
        "import_this_folder"
    ]()
    from phytomass.models.bionet import inference, storage, windows
    from phytomass.models.files import BUNDLED, load_model_file
    from phytomass.models.randlanet.inference import wood_probability
    from phytomass.models.randlanet.storage import load_leaf_wood_model, to_network
    from phytomass.simulation import cereals, trees

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--trees", type=int, default=30, help="of 240,000 points each, as in the paper's test set"
    )
    parser.add_argument("--plots", type=int, default=1000)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    clouds = [
        cereals.points_on(trees.grow_tree(trees.random_habit(rng), rng)[0], 240_000, rng)
        for _ in range(arguments.trees)
    ]
    size = np.array([1.5, 6.0])
    canopy = cereals.grow_canopy(cereals.Crop(), size, rng)[0] + [*size / 2, 0]
    surface = cereals.points_on(canopy, 200_000, rng).astype(np.float32)
    plots = [rng.choice(surface, 13_000) for _ in range(arguments.plots)]
    results = []
    for device in ("cpu", arguments.device):
        leaf_wood = to_network(load_leaf_wood_model(None)).to(device)
        bionet = storage.to_network(load_model_file(BUNDLED / "biomass.safetensors", "biomass")).to(
            device
        )

        def classify(network: Any = leaf_wood) -> np.ndarray:
            return np.concatenate([wood_probability(network, xyz) >= 0.5 for xyz in clouds])

        def weigh(network: Any = bionet) -> np.ndarray:
            cut = [windows.cut_windows(points, size, 1.0, 256, 16) for points in plots]
            return np.array(
                [each[:, 0].mean() for each in inference.describe_windows(network, cut)]
            )

        (first, labels), (second, masses) = warm_time(classify), warm_time(weigh)
        results.append((labels, masses))
        print(f"{device}: leaf-wood {first:.2f} s, BioNet {second:.2f} s")
    (labels, masses), (other_labels, other_masses) = results
    print(
        f"Labels agree on {np.mean(labels == other_labels):.3%}; masses within "
        f"{np.abs(other_masses / masses - 1).max():.3%}."
    )


if __name__ == "__main__":
    main()
