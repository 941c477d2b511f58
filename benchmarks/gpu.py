"""Both networks from arrays in memory, on a GPU beside the CPU. It needs no GIS library.

`--device cpu --free 3` runs the GPU's operations on the CPU, as if with 3 GB free. That shows
their agreement, and nothing of a GPU's speed.
"""

# ruff: noqa: E402 (the package must be made importable first)
import argparse
import runpy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

runpy.run_path(str(Path(__file__).absolute().parents[1] / "__main__.py"))["import_this_folder"]()

from phytomass.compute.threads import batches, map_on_threads
from phytomass.models.bionet import inference, storage, windows
from phytomass.models.device import Backend, backend_for
from phytomass.models.files import BUNDLED, load_model_file
from phytomass.models.randlanet.cpu_network import CpuNetwork
from phytomass.models.randlanet.inference import Predictor
from phytomass.models.randlanet.scan_quality import ScanQuality
from phytomass.models.randlanet.storage import (
    load_leaf_wood_model,
    to_cpu_network,
    to_torch_network,
)
from phytomass.models.randlanet.torch_inference import POINT_BYTES, TorchPredictor
from phytomass.simulation import cereals, trees

QUALITY = ScanQuality(noise=0.005, size=20)
PLOT = np.array([1.5, 6.0])


def classify(network: Any, free: int | None, clouds: list[np.ndarray]) -> np.ndarray:
    def predictor(held: int) -> Predictor:
        if isinstance(network, CpuNetwork):
            return Predictor(network)
        backend = Backend.torch_within(free - held) if free else backend_for(network.device, held)
        return TorchPredictor(network, backend)

    each = [predictor(POINT_BYTES * len(xyz)).wood_probability(xyz, QUALITY) for xyz in clouds]
    return np.concatenate(each) >= 0.5


def weigh(network: Any, free: int | None, plots: list[np.ndarray]) -> np.ndarray:
    def masses(batch: list[np.ndarray]) -> list[float]:
        cut = [windows.cut_windows(points, PLOT, 1.0, 256, 16) for points in batch]
        readings = inference.describe_windows(
            network, cut, Backend.torch_within(free) if free else None
        )
        return [each[:, 0].mean() for each in readings]

    return np.concatenate(list(map_on_threads(masses, batches(plots, len, 500_000))))


def warm_time(work: Callable[[list[Any]], np.ndarray], inputs: list[Any]) -> tuple[float, Any]:
    work(inputs[: len(inputs) // 20 + 1])
    start = time.perf_counter()
    result = work(inputs)
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--free", type=float, help="GB to size the batches for; else what is free")
    parser.add_argument("--trees", type=int, default=30, help="30 make the paper's test set's size")
    parser.add_argument("--points", type=int, default=240_000, help="in each tree")
    parser.add_argument("--plots", type=int, default=1000)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    clouds = [
        cereals.points_on(
            trees.grow_tree(trees.random_habit(rng), rng).triangles, arguments.points, rng
        )
        for _ in range(arguments.trees)
    ]
    canopy = cereals.grow_canopy(cereals.Crop(), PLOT, rng)[0] + [*PLOT / 2, 0]
    surface = cereals.points_on(canopy, 200_000, rng).astype(np.float32)
    plots = [rng.choice(surface, 13_000) for _ in range(arguments.plots)]
    torch.set_num_threads(1)  # as in a job, where the threads are ours
    results = []
    for device, free in (
        ("cpu", None),
        (arguments.device, int((arguments.free or 0) * 1e9) or None),
    ):
        model, is_plain = load_leaf_wood_model(None), device == "cpu" and not free
        leaf_wood = to_cpu_network(model) if is_plain else to_torch_network(model).to(device)
        bionet = storage.to_network(load_model_file(BUNDLED / "biomass.safetensors", "biomass"))
        first, labels = warm_time(partial(classify, leaf_wood, free), clouds)
        second, masses = warm_time(partial(weigh, bionet.to(device), free), plots)
        results.append((labels, masses))
        print(f"{device}: leaf-wood {first:.2f} s, BioNet {second:.2f} s", flush=True)
    (labels, masses), (other_labels, other_masses) = results
    print(
        f"Labels agree on {np.mean(labels == other_labels):.3%}; masses within "
        f"{np.abs(other_masses / masses - 1).max():.3%}."
    )
    if arguments.device == "cuda":
        print(f"{torch.cuda.get_device_name()}: {torch.cuda.max_memory_reserved() / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
