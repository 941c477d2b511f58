"""Fit cylinders to many short pieces of stem or branch at once."""

from dataclasses import dataclass

import numpy as np

from ..compute.array_types import Array, Mask
from ..compute.directions import frames_along, unit

_TRIALS, _ROUNDS, _SECTORS = 20, 6, 12


@dataclass(frozen=True)
class Circles:
    """One for each piece, in metres."""

    centres: Array  # (n, 3), level with the piece's middle
    axes: Array  # (n, 3)
    radii: Array
    scatter: Array  # of the points about the bark, as a standard deviation
    arcs: Array  # the share of the way round that has points
    counts: Array  # of the points on the bark
    is_sound: Mask  # the points form a hollow tube, and enough of it to measure

    @property
    def errors(self) -> Array:
        """The standard error of each radius, as a share of it."""
        by_chance = self.scatter / self.radii / np.sqrt(self.counts) / self.arcs**2
        return np.asarray(np.hypot(by_chance, 0.01 + 0.15 * (1 - self.arcs) ** 2))


def fit_circles(points: Array, is_used: Mask, axes: Array, noise: float) -> Circles:
    """`points` is (n, m, 3), in random order with the used ones first. `axes` are first guesses."""
    counts = is_used.sum(axis=1, keepdims=True)
    middles = (points * is_used[..., None]).sum(axis=1) / counts
    frames = frames_along(axes)
    local = (points - middles[:, None]) @ frames.transpose(0, 2, 1)
    place = (local[..., 0] + 1j * local[..., 1]).astype(np.complex64)
    along = local[..., 2].astype(np.float32)
    centre, radius = _likeliest(place, is_used, noise)
    tilt = np.zeros_like(centre)
    for _ in range(_ROUNDS):
        offsets = place - centre - tilt * along
        distances = np.abs(offsets) + 1e-9
        gaps, outward = distances - radius, offsets / distances
        band = 3 * noise + 0.25 * np.abs(radius)
        weights = is_used * np.square(1 - np.minimum(np.square(gaps / band), 1))
        x, y = outward.real, outward.imag
        slopes = np.stack([x, y, x * along, y * along, np.ones_like(x)], axis=1)
        weighted = slopes * weights[:, None]
        # A short piece says little about its own direction, so the guess holds it.
        hold = np.square(band[:, 0] / 1.5)[:, None] * [0, 0, 1, 1, 0]
        normal = np.einsum("nip,njp->nij", weighted, slopes) + np.eye(5) * (hold[:, None] + 1e-4)
        pull = np.einsum("nip,np->ni", weighted, gaps)[..., None]
        pull[:, 2:4, 0] -= hold[:, 2:4] * np.c_[tilt.real, tilt.imag]
        step = np.linalg.solve(normal, pull).astype(np.float32)
        centre, tilt = centre + step[:, 0] + 1j * step[:, 1], tilt + step[:, 2] + 1j * step[:, 3]
        radius = radius + step[:, 4]
    is_on = weights > 0
    on = np.maximum(is_on.sum(axis=1), 1)
    scatter = np.sqrt((np.square(gaps) * is_on).sum(axis=1) / np.maximum(on - 4, 1))
    inside = (is_used & (gaps < -band)).sum(axis=1)
    # Noise moves more points outward than inward.
    radii = np.sqrt(np.maximum(radius[:, 0] ** 2 - np.minimum(scatter, 1.5 * noise) ** 2, 1e-6))
    sectors = np.where(is_on, np.angle(offsets) // (2 * np.pi / _SECTORS) % _SECTORS, -1)
    arcs = (sectors[..., None] == np.arange(_SECTORS)).any(axis=1).mean(axis=1).clip(0.01)
    is_sound = (on >= np.maximum(10, 0.6 * counts[:, 0])) & (inside <= 0.08 * on) & (arcs > 0.3)
    is_sound &= scatter < np.minimum(1.6 * noise + 0.1 * radii, 0.5 * radii * arcs)
    return Circles(
        middles + (np.c_[centre.real, centre.imag][:, None] @ frames[:, :2])[:, 0],
        unit(axes + (np.c_[tilt.real, tilt.imag][:, None] @ frames[:, :2])[:, 0]),
        radii.astype(float),
        scatter,
        arcs,
        on.astype(float),
        is_sound & (np.abs(tilt[:, 0]) < 0.7),
    )


def _likeliest(place: np.ndarray, is_used: Mask, noise: float) -> tuple[np.ndarray, Array]:
    """Of some circles through three points, the one with most points on it and fewest inside."""
    draws = np.random.default_rng(0).random((3, 1, _TRIALS))
    picks = (draws * is_used.sum(axis=1, keepdims=True)).astype(int)
    a, b, c = (np.take_along_axis(place, pick, axis=1) for pick in picks)
    b, c = b - a, c - a
    centres = (np.abs(b) ** 2 * c - np.abs(c) ** 2 * b) / (2j * (b.conj() * c).imag + 1e-12j)
    centres, radii = centres + a, np.abs(centres)
    spread = np.sqrt((np.abs(place) ** 2 * is_used).sum(axis=1) / is_used.sum(axis=1))[:, None]
    # The last trial is the circle about the points' middle, which suits a thin and noisy stem.
    centres[:, -1], radii[:, -1:] = 0, spread
    radii = np.where(radii < 3 * spread, radii, 0)
    width = (2 * noise + 0.1 * spread).astype(np.float32)[..., None]
    gaps = (np.abs(place[:, None] - centres[..., None]) - radii[..., None]) / width
    support = ((np.maximum(1 - gaps * gaps, 0) - (gaps < -1.5)) * is_used[:, None]).sum(axis=2)
    best = support.argmax(axis=1)[:, None]
    return np.take_along_axis(centres, best, axis=1), np.take_along_axis(radii, best, axis=1)
