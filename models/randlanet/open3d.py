"""RandLA-Net from Open3D-ML's checkpoints."""

import zipfile
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..files import MOST_BYTES
from .architecture import PAPER
from .torch_network import RandLANet


def read_checkpoint(path: Path) -> RandLANet:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES or archive.testzip():
            raise ValueError(f"it fails its checksums, or unpacks to over {MOST_BYTES:,} bytes.")
    try:
        theirs = torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"]
    except Exception:
        raise ValueError(
            "it is not an Open3D-ML checkpoint of plain weights. Nothing in it was run."
        ) from None
    depth = sum(name.endswith("shortcut.conv.weight") for name in theirs)
    widths = tuple(
        len(theirs[f"encoder.{level}.shortcut.conv.weight"]) // 2 for level in range(depth)
    )
    stem, inputs = theirs["fc0.weight"].shape
    if inputs != 3 or len(theirs["fc1.3.conv.weight"]) != 2:
        raise ValueError("the network must take xyz alone and give two classes, leaf then wood.")
    network = RandLANet(replace(PAPER, widths=widths, ratios=PAPER.ratios[:depth], stem=stem))
    ours: dict[str, Tensor] = {}

    def unit(name: str, linear: str, norm: str | None = None, *, transposed: bool = False) -> None:
        linear, norm = (linear, norm) if norm else (f"{linear}.conv", f"{linear}.batch_norm")
        weight = theirs[f"{linear}.weight"].flatten(1)
        ours[f"{name}.linear.weight"] = weight.T if transposed else weight
        for part in ("weight", "bias", "running_var", "num_batches_tracked"):
            ours[f"{name}.norm.{part}"] = theirs[f"{norm}.{part}"]
        # A bias before normalisation only moves the mean.
        ours[f"{name}.norm.running_mean"] = (
            theirs[f"{norm}.running_mean"] - theirs[f"{linear}.bias"]
        )

    unit("encoder.0.stem", "fc0", "bn0")
    for level in range(depth):
        block = f"encoder.{level}"
        for name in ("mlp1", "mlp2", "shortcut", "pool1.mlp", "pool2.mlp"):
            unit(f"{block}.{name}", f"{block}.{name}")
        for turn in (1, 2):
            unit(f"{block}.pool{turn}.lse", f"{block}.lse{turn}.mlp")
            # The score's bias is the same for every neighbour, so the softmax drops it.
            ours[f"{block}.pool{turn}.scorer"] = theirs[f"{block}.pool{turn}.score_fn.0.weight"].T
        unit(f"decoder.{level}", f"decoder.{depth - 1 - level}", transposed=True)
    for name, source in (("middle", "mlp"), ("head.0", "fc1.0"), ("head.1", "fc1.1")):
        unit(name, source)
    ours["head.3.weight"], ours["head.3.bias"] = (
        theirs["fc1.3.conv.weight"].flatten(1),
        theirs["fc1.3.conv.bias"],
    )
    network.load_state_dict(ours)
    return network.eval()
