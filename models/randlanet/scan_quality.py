"""What the network is told about a whole scan: how noisy it is, and whether its plant is small."""

from dataclasses import dataclass

import numpy as np

from ...compute.array_types import Array, Floats
from ...compute.neighbours import Neighbours, shuffled_rows

NOISE_RANGE = 0.002, 0.05  # metres: all that the network tells apart
USUAL_NOISE = 0.008  # for a cloud with no surface to measure it on
MOST_ZOOM = 10.0
_NEIGHBOURS, _PROBES = 24, 2500


@dataclass(frozen=True)
class ScanQuality:
    noise: float  # metres, standard deviation
    size: float  # metres: the vegetation's longest side

    @classmethod
    def of(cls, xyz: Floats) -> "ScanQuality":
        return cls(surface_noise(xyz), longest_side(xyz))

    def zoom(self, least_size: float) -> float:
        """A small plant is magnified, which gives it a finer grid and branches of a usual size."""
        return float(np.clip(least_size / max(self.size, 1e-9), 1, MOST_ZOOM))


def longest_side(xyz: Floats) -> float:
    """Without the outermost points, so that a stray does not make a sapling large."""
    return float(np.ptp(np.percentile(xyz, [0.5, 99.5], axis=0), axis=0).max())


def surface_noise(xyz: Floats) -> float:
    """The scatter of points about the smoothest surfaces in a cloud, which are mostly stems.

    In a dense and noisy scan the nearest points form a ball, so ever sparser samples are tried too.
    The points' order and their duplicates make no difference.
    """
    points, scatters = xyz.take(shuffled_rows(xyz), axis=0).astype(float), [np.empty(0)]
    while len(points) > 8 * _NEIGHBOURS:
        nearest = Neighbours(points).nearest(points[:_PROBES], _NEIGHBOURS)[1]
        scatters.append(_scatter_about_surfaces(points.take(nearest, axis=0)))
        points = points[: len(points) // 4]
    scatter = np.concatenate(scatters)
    return float(np.percentile(scatter, 8)) if len(scatter) >= 10 else USUAL_NOISE


def _scatter_about_surfaces(groups: Array) -> Array:
    """For each flat or slender group (n, points, 3), its distance from a fitted quadric."""
    offsets = groups - groups.mean(axis=1, keepdims=True)
    # Not `@`: MKL wakes its threads for each tiny product, which on a busy machine takes minutes.
    variances, axes = np.linalg.eigh(np.einsum("npi,npj->nij", offsets, offsets))
    is_flat = variances[:, 0] < 0.09 * variances[:, 2]
    z, y, x = (offsets[is_flat] @ axes[is_flat]).transpose(2, 0, 1)
    basis = np.linalg.qr(np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=2))[0]
    unexplained = np.square(z).sum(axis=1) - np.square(np.einsum("np,npi->ni", z, basis)).sum(
        axis=1
    )
    return np.asarray(np.sqrt(np.maximum(unexplained, 0) / (_NEIGHBOURS - 6)))
