"""Where a network runs. Importing torch takes over a second, so the CPU is chosen without it."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..messages import PhytomassError, log

if TYPE_CHECKING:
    import torch


def choose_device(name: str) -> str:
    """One of "cpu", "cuda" and "mps"."""
    if name == "auto":
        name = "cuda" if _has_cuda() else "cpu"
    if name == "cpu":
        return name
    import torch

    if not (_has_cuda() if name == "cuda" else torch.backends.mps.is_available()):
        raise PhytomassError(f"This torch finds no {name} device. Set DEVICE to cpu.")
    return "cpu" if _fault_of(name) else name


def _has_cuda() -> bool:
    if "torch" not in sys.modules and not _may_have_cuda():
        return False
    import torch

    return torch.cuda.is_available()


@cache
def _may_have_cuda() -> bool:
    """False if torch is a build for the CPU, or a build for CUDA with no driver to go with it."""
    package: Any = find_spec("torch")
    if package is None:
        return False
    # torch.version, without the package around it.
    spec: Any = spec_from_file_location("version", Path(package.origin).with_name("version.py"))
    spec.loader.exec_module(build := module_from_spec(spec))
    if build.cuda:
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return False
    return bool(build.cuda or build.hip)


def _fault_of(name: str) -> str | None:
    """Why a GPU that torch finds cannot be used, as when the build has no kernels for the card."""
    import torch

    try:
        torch.ones(2, 2, device=name).matmul(torch.ones(2, 2, device=name)).sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def announce_device(network: str, name: str, scheduler: str | None = None) -> None:
    """Refuses a device that is missing here, unless it is the workers that need it."""
    if scheduler:
        log.info("%s runs on the Dask workers, with DEVICE %s.", network, name)
        return
    kind = choose_device(name)
    wanted = "cuda" if name == "auto" and _has_cuda() else name
    if wanted not in (kind, "auto"):
        log.warning("The GPU cannot be used: %s", _fault_of(wanted))
    if kind == "cuda":
        import torch

        log.info("%s runs on the GPU (%s).", network, torch.cuda.get_device_name())
    else:
        log.info("%s runs on the %s.", network, kind.upper())


@dataclass(frozen=True)
class Backend:
    """What does the work round a network's layers: our CPU kernels, or plain torch on any device."""

    uses_kernels: bool
    memory_budget: int = 0  # bytes for one of torch's batches; the kernels' fit the cache

    @classmethod
    def torch_within(cls, free: int) -> "Backend":
        # Half, since the allocator's blocks fragment. The limit leaves a large card to others too.
        return cls(False, min(max(free // 2, 2**25), 2**33))


KERNELS = Backend(uses_kernels=True)


def backend_for(device: "torch.device", held: int = 0) -> Backend:
    """On a GPU, batches follow the free memory, less `held` bytes that will stay there."""
    import torch

    if device.type == "cpu":
        return KERNELS
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + cached
    else:
        free = torch.mps.recommended_max_memory() // 4  # it is shared with everything else
    return Backend.torch_within(free - held)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For work that has threads of its own: torch's idle ones spin, and would take their cores."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
