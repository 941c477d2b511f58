"""Run in Open3D-ML's own environment: open3d_reference.py CLOUD CHECKPOINT

It has Open3D-ML save a checkpoint of the paper's network, and writes beside it one patch of the
cloud with the neighbours that Open3D-ML found and the logits that it gave.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
import open3d.ml.torch as ml
import torch


def main(cloud: Path, checkpoint: Path) -> None:
    torch.manual_seed(0)
    xyz = laspy.read(cloud).xyz
    xyz = (xyz - xyz.min(axis=0)).astype(np.float32)
    sizes = {
        "dim_features": 3,
        "dim_output": [16, 64, 128, 256, 512],
        "sub_sampling_ratio": [4, 4, 4, 4, 2],
    }
    network = ml.models.RandLANet(
        num_layers=5,
        num_points=65536,
        num_classes=2,
        ignored_label_inds=[],
        grid_size=0.02,
        augment={"recenter": {"dim": [0, 1, 2]}},
        **sizes,
    )
    network.device = "cpu"

    def nearest(
        pc: np.ndarray, search_tree: object, num_points: int, **rest: object
    ) -> tuple[np.ndarray, ...]:
        rows = np.random.default_rng(0).permutation(
            np.argsort(np.linalg.norm(pc - pc[len(pc) // 2], axis=1))[:num_points]
        )
        return pc[rows], rows, pc[rows[:1]]

    network.trans_point_sampler = nearest
    split = {"split": "test"}
    patch = network.transform(
        network.preprocess({"point": xyz, "feat": None, "label": None}, split), split
    )
    batch = {
        name: [torch.from_numpy(each)[None] for each in value]
        if isinstance(value, list)
        else torch.from_numpy(value)[None]
        for name, value in patch.items()
    }
    with torch.no_grad():
        # Untrained norms are all alike, and would hide a wrong conversion.
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.7, 1.3)
                module.bias.normal_(0, 0.2)
        network.train()(batch)
        logits = network.eval()(batch)[0].numpy()
    with tempfile.TemporaryDirectory() as logs:
        os.chdir(logs)
        pipeline = ml.pipelines.SemanticSegmentation(
            network, device="cpu", optimizer={"lr": 1e-3}, scheduler_gamma=0.9886
        )
        pipeline.optimizer, pipeline.scheduler = network.get_optimizer(pipeline.cfg)
        pipeline.save_ckpt(0)
        shutil.copy(next(Path(logs).rglob("*.pth")), checkpoint)
    parts = ("coords", "neighbor_indices", "interp_idx")
    arrays = {f"{name}{level}": patch[name][level] for name in parts for level in range(5)}
    np.savez(checkpoint.with_suffix(".npz"), logits=logits, **arrays)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
