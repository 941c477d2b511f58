"""BioNet to and from model files."""

from dataclasses import asdict

import torch

from ..files import ModelFile
from .architecture import Architecture
from .network import BioNet


def to_model_file(network: BioNet, *, pretrained: bool) -> ModelFile:
    """`pretrained` says that the network's own output is on the scale of `agb_rel`."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    return ModelFile(
        "biomass", {"architecture": asdict(network.architecture), "pretrained": pretrained}, arrays
    )


def to_network(model: ModelFile) -> BioNet:
    network = BioNet(Architecture(**model.about["architecture"]))
    network.load_state_dict({name: torch.tensor(array) for name, array in model.arrays.items()})
    return network.eval()
