import pickle

import numpy as np
import open3d_checkpoint
import pytest
import safetensors
import safetensors.numpy
import torch
from helpers import ROOT, field

import phytomass
from phytomass.models.files import BUNDLED

LEAF_WOOD = BUNDLED / "leafwood.safetensors"


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def refused(samples, model, message):
    with pytest.raises(phytomass.PhytomassError, match=message):
        phytomass.leafwood(input=samples / "tree.laz", model=model, output=model.with_name("o.laz"))
    assert not model.with_name("o.laz").exists()


@pytest.mark.parametrize(
    "save", [lambda content, path: path.write_bytes(pickle.dumps(content)), torch.save]
)
def test_pickled_code_is_never_run(save, samples, tmp_path):
    save({"model_state_dict": Trap(tmp_path / "sprung")}, tmp_path / "m.pth")
    refused(samples, tmp_path / "m.pth", "not a Phytomass model")
    assert not (tmp_path / "sprung").exists()


def test_a_checkpoint_in_open3d_mls_layout_gives_its_logits(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from open3d_parity import logit_difference

    torch.save({"model_state_dict": open3d_checkpoint.weights()}, checkpoint := tmp_path / "m.pth")
    logits = np.array(open3d_checkpoint.LOGITS.split(), float).reshape(-1, 2)
    np.savez(tmp_path / "m.npz", logits=logits, **open3d_checkpoint.patch())
    assert logit_difference(checkpoint) < 1e-4
    classed = phytomass.leafwood(input=field(3000), model=checkpoint, find_ground=False)["output"]
    assert len(set(classed.wood_prob)) > 5


def test_one_flipped_bit_is_noticed(samples, tmp_path):
    content = bytearray(LEAF_WOOD.read_bytes())
    content[-5000] ^= 1
    (tmp_path / "m").write_bytes(content)
    refused(samples, tmp_path / "m", "checksum")


def test_the_other_network_is_named(samples, tmp_path):
    (tmp_path / "m").write_bytes((BUNDLED / "biomass.safetensors").read_bytes())
    refused(samples, tmp_path / "m", "is a biomass model")


def test_a_newer_format_asks_for_an_upgrade(samples, tmp_path):
    with safetensors.safe_open(LEAF_WOOD, "numpy") as file:
        metadata = file.metadata() | {"format_version": "3"}
    safetensors.numpy.save_file(safetensors.numpy.load_file(LEAF_WOOD), tmp_path / "m", metadata)
    refused(samples, tmp_path / "m", "Upgrade Phytomass")
