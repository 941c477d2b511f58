"""Class one cloud's points, tile by tile."""

import hashlib
import shutil
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array, Array32, Integers, Mask
from ..compute.cluster import map_tasks
from ..compute.progress import Progress, no_progress, part
from ..compute.threads import second_core
from ..lidar.cells import Cells
from ..lidar.cloud import GROUND, PLANT, Cloud
from ..lidar.terrain.choice import check_heights, describe, finished_scan, lowest_terrain
from ..lidar.terrain.model import Terrain
from ..lidar.terrain.scan import Scan
from ..lidar.tiling import Tile, Tiler
from ..messages import log
from ..models.device import announce_device, backend_for, choose_device
from ..models.files import ModelFile
from ..models.randlanet.inference import Predictor
from ..models.randlanet.scan_quality import USUAL_NOISE, ScanQuality, longest_side, surface_noise
from ..models.randlanet.storage import load_leaf_wood_model, to_cpu_network, to_torch_network
from .defaults import THRESHOLD, TILE_POINTS
from .forest_floor import CELL, ForestFloor

STEPS = 200  # a probability is kept as one byte, in so many steps
NOT_VEGETATION = 255
_RESUME_DAYS = 7
_NOISE_SAMPLE = 128, 4000  # columns, and points in each


@contextmanager
def loading(
    source: Path | ModelFile | None, device: str, scheduler: str | None = None
) -> Iterator[Future[ModelFile]]:
    """A GPU or a checkpoint needs torch, whose import takes as long as reading a small cloud."""

    def load() -> ModelFile:
        announce_device("RandLA-Net", device, scheduler)
        return load_leaf_wood_model(source)

    with ThreadPoolExecutor(1) as pool:  # leaving waits, so torch is never left half imported
        yield pool.submit(load)


def already_loaded(model: ModelFile) -> Future[ModelFile]:
    future: Future[ModelFile] = Future()
    future.set_result(model)
    return future


@dataclass(frozen=True)
class Classified:
    steps: NDArray[np.uint8]  # each point's probability of wood, or NOT_VEGETATION
    plants: Tiler  # every point that the file does not class as something else
    noise: float = USUAL_NOISE
    scan: Scan | None = None
    terrain: Terrain | None = None  # through the lowest points, even if they are no ground
    has_ground: bool = False

    @property
    def ground(self) -> Terrain | None:
        return self.terrain if self.has_ground else None

    def labels(self, threshold: float, rows: slice | Integers = slice(None)) -> NDArray[np.uint8]:
        table = (np.arange(256) >= threshold * STEPS - 1e-9).astype(np.uint8)
        table[NOT_VEGETATION] = NOT_VEGETATION
        return table[self.steps[rows]]

    def probabilities(self, rows: slice = slice(None)) -> Array32:
        table = np.where(np.arange(256) <= STEPS, np.arange(256) / STEPS, np.nan)
        return table.astype(np.float32)[self.steps[rows]]


@dataclass(frozen=True)
class Classifier:
    model: Future[ModelFile]
    device: str
    passes: int | None = None
    find_ground: bool = True
    tile_points: int = TILE_POINTS
    scheduler: str | None = None
    saved_tiles: Path | None = None  # a folder from which an interrupted run is resumed
    quiet: bool = False

    def classify(self, cloud: Cloud, progress: Progress = no_progress) -> Classified:
        tiler, cells, start, has_class_2 = Tiler(), Cells(cloud.count, finest=CELL), 0, False
        with second_core() as beside:
            for chunk in cloud.chunks(part(progress, 0, 0.1)):
                if self.model.done():
                    self.model.result()  # a bad model is refused before the long work
                beside(cells.add, chunk)
                plants = np.flatnonzero(chunk.kinds == PLANT)
                tiler.add(chunk.xyz.take(plants, axis=0), start + plants)
                start += len(chunk.xyz)
                has_class_2 |= bool((chunk.kinds == GROUND).any())
        steps = np.full(cloud.count, NOT_VEGETATION, np.uint8)
        if not cells.count:
            return Classified(steps, tiler)
        owners: deque[tuple[Integers, Mask]] = deque()
        with second_core() as beside:
            noise = beside(surface_noise, tiler.columns(*_NOISE_SAMPLE))
            scan = finished_scan(cloud, cells)
            terrain = lowest_terrain(scan)
            floor = ForestFloor(scan, terrain) if self.find_ground and not has_class_2 else None
            floor = floor if floor and floor.exists else None
            has_ground, top = has_class_2 or bool(floor), check_heights(cloud, terrain)
            size = longest_side(np.r_[scan.sample[::10], scan.lowest])
            tiles = _above_soil(tiler.tiles(self.tile_points), floor, owners)
            # The first is made while the noise is measured.
            tiles = chain(iter(list(islice(tiles, 1))), tiles)
        quality = ScanQuality(noise.result(), size)
        if not self.quiet:
            if has_ground:
                describe(cloud, terrain, top)
            else:
                log.info("%s has no ground, so all of it is taken as vegetation.", cloud.name)
        model = self.model.result()
        # Further passes gain about half a point of mIoU, and on a small cloud they cost little.
        usual = (
            1 if model.about["architecture"]["patch"] else min(max(1_000_000 // cloud.count, 1), 4)
        )
        resume = ""
        if self.saved_tiles and tiler.count > self.tile_points:
            resume = str(_resume_folder(self.saved_tiles.absolute(), cloud, model))
        task, done = (
            partial(_classify_tile, model, self.device, quality, self.passes or usual, resume),
            0,
        )
        for result in map_tasks(task, tiles, self.scheduler):
            own, is_low = owners.popleft()
            steps[own] = np.where(is_low & (result < THRESHOLD * STEPS), NOT_VEGETATION, result)
            done += len(result)
            progress(0.1 + 0.9 * done / tiler.count)
        if resume:
            shutil.rmtree(resume, ignore_errors=True)
        return Classified(steps, tiler, quality.noise, scan, terrain, has_ground)


def _above_soil(
    tiles: Iterator[Tile], floor: ForestFloor | None, owners: deque[tuple[Integers, Mask]]
) -> Iterator[tuple[Array, int]]:
    """Each tile's points, and how many are its own. `owners` gets their rows, and which are low."""
    for tile in tiles:
        xyz, own, is_low = tile.xyz, tile.own, np.zeros(len(tile.own), bool)
        del tile
        if floor:
            is_soil, is_low = floor.layers(xyz)
            xyz, kept = xyz.compress(~is_soil, axis=0), np.flatnonzero(~is_soil[: len(own)])
            own, is_low = own[kept], is_low[kept]
        if len(own):
            owners.append((own, is_low))
            yield xyz, len(own)


def _classify_tile(
    model: ModelFile,
    device: str,
    quality: ScanQuality,
    passes: int,
    resume: str,
    tile: tuple[Array, int],
) -> NDArray[np.uint8]:
    """`resume` is text, since a Windows path cannot be sent to a worker on Linux. It is no use there."""
    (xyz, own), folder = tile, Path(resume)
    # Named by its content, so a result is only ever reused for the very same points.
    saved = (
        folder / f"{hashlib.sha256(xyz.data).hexdigest()}-{passes}-{quality.noise:.5f}"
        if folder.is_absolute()
        else None
    )
    if saved and saved.is_file() and saved.stat().st_size == own:
        log.info("A tile of an interrupted run is reused.")
        return np.fromfile(saved, np.uint8)
    steps = (_wood_probability(model, device, xyz, quality, passes)[:own] * STEPS).astype(np.uint8)
    if saved:
        with suppress(OSError):  # it is only a saving of time
            saved.parent.mkdir(parents=True, exist_ok=True)
            steps.tofile(saved)
    return steps


def _wood_probability(
    model: ModelFile, device: str, xyz: Array, quality: ScanQuality, passes: int
) -> NDArray[np.float32]:
    if (chosen := choose_device(device)) != "cpu":
        from torch import OutOfMemoryError

        from ..models.randlanet.torch_inference import POINT_BYTES, TorchPredictor

        with suppress(OutOfMemoryError):
            network = to_torch_network(model).to(chosen)
            backend = backend_for(network.device, POINT_BYTES * len(xyz))
            return TorchPredictor(network, backend).wood_probability(xyz, quality, passes)
        log.warning(
            "The GPU has too little free memory, so a tile runs on the CPU. Lower TILE_POINTS."
        )
    return Predictor(to_cpu_network(model)).wood_probability(xyz, quality, passes)


def _resume_folder(root: Path, cloud: Cloud, model: ModelFile) -> Path:
    for old in root.glob("*"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _RESUME_DAYS * 86400:
                shutil.rmtree(old)
    job = f"{cloud.files[0].path.resolve()!r}{model.checksum}"
    return root / hashlib.sha256(job.encode()).hexdigest()[:24]
