"""Compare our logits with Open3D-ML's, on a checkpoint that it saved, with its patch and neighbours."""

from pathlib import Path

import numpy as np
from timing import SHARED, WORK, run_open3d

from phytomass.models.randlanet.pyramid import Level, as_frames
from phytomass.models.randlanet.storage import load_leaf_wood_model, to_cpu_network


def logit_difference(checkpoint: Path) -> float:
    """The greatest, from what `open3d_reference.py` wrote beside the checkpoint."""
    theirs, network = (
        np.load(checkpoint.with_suffix(".npz")),
        to_cpu_network(load_leaf_wood_model(checkpoint)),
    )
    levels = []
    for level, ratio in enumerate(network.architecture.ratios):
        xyz, neighbours, parent = (
            np.ascontiguousarray(theirs[f"{name}{level}"])
            for name in ("coords", "neighbor_indices", "interp_idx")
        )
        kept = np.arange(len(xyz) // ratio)
        levels.append(Level(neighbours.astype(np.int32), *as_frames(xyz), kept, parent[:, 0]))
    return float(np.abs(network.logits(levels) - theirs["logits"]).max())


if __name__ == "__main__":
    stand, checkpoint = SHARED / "data/trees/stands/lodgepole_pine.laz", WORK / "open3d.pth"
    run_open3d(Path(__file__).with_name("open3d_reference.py"), stand, checkpoint)
    print(f"The logits differ by at most {logit_difference(checkpoint):.1e}.")
