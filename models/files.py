"""Model files: safetensors, with a format version and plain JSON metadata. Nothing in one is run."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ..messages import PhytomassError

FORMAT_VERSION = 2
MOST_BYTES = 500_000_000
BUNDLED = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class ModelFile:
    kind: str  # "biomass" or "leafwood"
    about: dict[str, Any] = field(repr=False)
    arrays: dict[str, NDArray[Any]] = field(repr=False)
    name: str = "The model"  # for messages

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256(json.dumps([self.kind, self.about], sort_keys=True).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()

    def save(self, path: Path | str) -> None:
        # Through JSON and back, so that the checksum is of what a reader will see.
        stored = ModelFile(self.kind, json.loads(json.dumps(self.about)), self.arrays)
        metadata = {
            "format": "phytomass",
            "format_version": str(FORMAT_VERSION),
            "kind": self.kind,
            "about": json.dumps(stored.about),
            "checksum": stored.checksum,
        }
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        Path(path).write_bytes(safetensors.numpy.save(arrays, metadata))


@contextmanager
def interpreting(path: Path | str) -> Iterator[None]:
    """Whatever is wrong inside a model file becomes one plain message."""
    try:
        yield
    except PhytomassError:
        raise
    except Exception as error:
        raise PhytomassError(f"{path} is damaged or is not a Phytomass model: {error}") from error


def load_model_file(source: Path | ModelFile, kind: str) -> ModelFile:
    model = source if isinstance(source, ModelFile) else _read(source)
    if model.kind != kind:
        raise PhytomassError(
            f"{model.name} is a {model.kind} model, and this needs a {kind} model."
        )
    return model


def _read(path: Path) -> ModelFile:
    if not path.is_file():
        raise PhytomassError(f"The model {path} does not exist.")
    if path.stat().st_size > MOST_BYTES:
        raise PhytomassError(
            f"{path} has {path.stat().st_size:,} bytes; a model may have {MOST_BYTES:,}."
        )
    with interpreting(path), safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != "phytomass":
            raise ValueError("it lacks Phytomass's metadata.")
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise PhytomassError(
                f"{path} has model format {metadata['format_version']}, and this release reads up "
                f"to {FORMAT_VERSION}. Upgrade Phytomass."
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        model = ModelFile(metadata["kind"], json.loads(metadata["about"]), arrays, path.name)
        if model.checksum != metadata["checksum"]:
            raise ValueError("its checksum does not match.")
    return model
