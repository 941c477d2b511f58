"""Where a network runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from ..messages import PhytomassError, log


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if not available.get(name, True):
        raise PhytomassError(f"This torch finds no {name} device. Set DEVICE to cpu.")
    return torch.device("cpu" if _fault_of(name) else name)


def _fault_of(name: str) -> str | None:
    """Why a GPU that torch finds cannot be used, as when the build has no kernels for the card."""
    if name == "cpu":
        return None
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
    kind = choose_device(name).type
    wanted = "cuda" if name == "auto" and torch.cuda.is_available() else name
    if wanted not in (kind, "auto"):
        log.warning("The GPU cannot be used: %s", _fault_of(wanted))
    model = f"GPU ({torch.cuda.get_device_name()})" if kind == "cuda" else kind.upper()
    log.info("%s runs on the %s.", network, model)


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


def backend_for(device: torch.device, held: int = 0) -> Backend:
    """On a GPU, batches follow the free memory, less `held` bytes that will stay there."""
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
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
