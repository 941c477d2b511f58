"""Training batches: patches of labelled trees, thinned, turned and made noisy at random."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ...compute.array_types import Array, Bytes, Floats, Integers
from .architecture import UNLABELLED, Architecture
from .scan_quality import ScanQuality
from .thinning import thin

_PRECISE = 0.015  # metres: a scan with less noise than this can stand in for a noisier one
_RUN = 8


@dataclass(frozen=True)
class LabelledCloud:
    xyz: NDArray[np.float32]  # (n, 3) metres, near the origin, in Morton order
    labels: Bytes
    noise: float
    zoom: float
    weight: float = 1.0  # how often it is drawn


@dataclass(frozen=True)
class Augmentation:
    points: int = 4096
    patches: int = 4
    most_thinning: float = 4.0
    scale: tuple[float, float] = (0.6, 1.3)
    tilt: float = 0.15  # radians, standard deviation
    jitter: float = 0.003  # metres, at most
    mobile_share: float = 0.4  # of the patches, which get a mobile scanner's noise
    mobile_noise: tuple[float, float] = (0.006, 0.036)  # metres


@dataclass(frozen=True)
class Batch:
    xyz: Array
    labels: Bytes
    noise: Array  # for each point, as it would be measured on its whole scan


def labelled_cloud(xyz: Floats, labels: Bytes, architecture: Architecture) -> LabelledCloud:
    """With one point in each small voxel, so that a patch of a dense scan still spans metres."""
    quality = ScanQuality.of(xyz)
    zoom = quality.zoom(architecture.least_size)
    voxels = thin(xyz.astype(float), architecture.grid / (1 if architecture.patch else 2 * zoom))
    first = np.unique(voxels.of_point, return_index=True)[1]
    return LabelledCloud(xyz[first].astype(np.float32), labels[first], quality.noise, zoom)


def draw_batch(
    clouds: Sequence[LabelledCloud], settings: Augmentation, rng: np.random.Generator
) -> Batch:
    """Several patches, stacked so far apart that they go through the network as one cloud."""
    weights = np.array([cloud.weight for cloud in clouds])
    drawn = rng.choice(len(clouds), settings.patches, p=weights / weights.sum())
    patches = [_draw_patch(clouds[index], settings, rng) for index in drawn]
    return Batch(
        np.concatenate([patch.xyz + [0, 0, 150 * floor] for floor, patch in enumerate(patches)]),
        np.concatenate([patch.labels for patch in patches]),
        np.concatenate([patch.noise for patch in patches]),
    )


def _draw_patch(cloud: LabelledCloud, settings: Augmentation, rng: np.random.Generator) -> Batch:
    is_mobile = cloud.noise < _PRECISE and rng.random() < settings.mobile_share
    centre = cloud.xyz[rng.choice(np.flatnonzero(cloud.labels != UNLABELLED))]
    # A mobile scanner often measures one spot many times, and each time with another error.
    repeats = 2 if is_mobile and rng.random() < 0.15 else 1
    wanted = settings.points // repeats
    count = int(wanted * (settings.most_thinning / repeats) ** rng.random())
    chosen = np.repeat(rng.permutation(_around(cloud.xyz, centre, count))[:wanted], repeats)
    turn = Rotation.from_euler("zx", [rng.uniform(0, 2 * np.pi), rng.normal(0, settings.tilt)])
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)) * turn
    scale = rng.uniform(*settings.scale)
    stretch = scale * rng.uniform(0.9, 1.1, 3) * [rng.choice([-1, 1]), 1, 1]
    xyz = ((cloud.xyz[chosen] - centre) * stretch) @ turn.as_matrix().T
    added = rng.uniform(*settings.mobile_noise) if is_mobile else rng.uniform(0, settings.jitter)
    xyz += added * (_mobile_errors(len(xyz), rng) if is_mobile else rng.normal(size=xyz.shape))
    noise = np.hypot(cloud.noise * scale, 0.9 * added) * rng.lognormal(0, 0.2)
    return Batch(xyz * cloud.zoom, cloud.labels[chosen], np.full(len(xyz), noise * cloud.zoom))


def _around(xyz: Floats, centre: Floats, count: int) -> Integers:
    """The rows nearest to `centre`. Points that are close in Morton order are tried in runs."""

    def nearest(points: Floats, wanted: int) -> Integers:
        offsets, last = points - centre, min(wanted, len(points)) - 1
        return np.argpartition(np.einsum("ij,ij->i", offsets, offsets), last)[: last + 1]

    runs = nearest(xyz[::_RUN], 2 * count // _RUN + 1)
    rows = (runs[:, None] * _RUN + np.arange(_RUN)).ravel()
    rows = rows[rows < len(xyz)]
    return rows[nearest(xyz.take(rows, axis=0), count)]


def _mobile_errors(count: int, rng: np.random.Generator) -> Array:
    """Of unit size: alike in every direction, or along the beams of a few passes that have drifted."""
    errors = rng.normal(size=(count, 3))
    if rng.random() < 0.6:
        return errors
    beams, drifts = rng.normal(size=(2, rng.integers(2, 7), 3))
    of_point = rng.integers(len(beams), size=count)
    beams /= np.linalg.norm(beams, axis=1, keepdims=True)
    along = beams[of_point] * rng.normal(0, 1.2, (count, 1))
    return np.asarray(0.4 * errors + along + 0.6 * drifts[of_point])
