"""RandLA-Net to and from model files. Only a torch network needs torch."""

import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files import BUNDLED, ModelFile, interpreting, load_model_file
from .architecture import POSITION_CODE, Architecture, layers_of
from .cpu_network import NORM_PARTS, CpuNetwork

if TYPE_CHECKING:
    from .torch_network import RandLANet


def to_model_file(network: "RandLANet", about: dict[str, Any]) -> ModelFile:
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    return ModelFile(
        "leafwood", {"architecture": asdict(network.architecture), "units": "m", **about}, arrays
    )


def to_cpu_network(model: ModelFile) -> CpuNetwork:
    return CpuNetwork(_checked_architecture(model), model.arrays)


def to_torch_network(model: ModelFile) -> "RandLANet":
    from .torch_network import RandLANet

    return RandLANet.with_weights(_checked_architecture(model), model.arrays)


def load_leaf_wood_model(path: Path | ModelFile | None) -> ModelFile:
    """The bundled model if there is no `path`."""
    if not isinstance(path, Path):
        return load_model_file(path or BUNDLED / "leafwood.safetensors", "leafwood")
    with interpreting(path):
        if zipfile.is_zipfile(path):
            from .open3d import read_checkpoint

            return to_model_file(read_checkpoint(path), {"provenance": {"checkpoint": path.name}})
        model = load_model_file(path, "leafwood")
        _checked_architecture(model)
        return model


def _checked_architecture(model: ModelFile) -> Architecture:
    """The kernels do not check their bounds, so the weights must have just the shapes that it needs."""
    sizes: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in model.about["architecture"].items()
    }
    architecture = Architecture(**sizes)
    if not all(0 < width <= 2048 and width % 16 == 0 for width in architecture.widths):
        raise ValueError("its widths are not multiples of 16 up to 2,048.")
    if len(architecture.ratios) != len(architecture.widths):
        raise ValueError("it does not have a sampling ratio for each level.")
    found = {name: array.shape for name, array in model.arrays.items() if "num_batches" not in name}
    if wrong := set(found.items()) ^ set(_weight_shapes(architecture).items()):
        raise ValueError(f"its weights {min(wrong)[0]} do not fit its architecture.")
    return architecture


def _weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for name, (kind, inputs, outputs) in layers_of(architecture).items():
        if kind == "unit":
            shapes |= {f"{name}.norm.{part}": (outputs,) for part in NORM_PARTS}
            shapes[f"{name}.linear.weight"] = outputs, inputs
        elif kind == "output":
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (outputs, inputs), (outputs,)
        else:
            shapes[f"{name}.scorer"] = outputs, outputs
            if not architecture.patch:
                shapes[f"{name}.embedding"] = POSITION_CODE, inputs
    return shapes
