"""A tree's cylinder model: the radii that can be measured, and the pipe rule for all the others."""

from dataclasses import dataclass

import numpy as np

from ..compute.array_types import Array, Integers, Mask
from ..compute.kernels import kernel
from .skeleton import Skeleton

THINNEST = 0.025  # metres: a circle on a thinner branch is mostly the beam's width and the noise
_PIPE_EXPONENT = 0.47  # of the load; at 0.5 a fork would keep its cross-section
_TAPER = 0.4  # the fall in the radius's logarithm along a tree's height of unbranched wood
_SLENDEREST = 0.005  # the least radius for each metre that a branch reaches
_DRIFT, _AT_FORK = 0.2, 0.2  # standard deviations of that logarithm: over the height, and at a fork
_TOO_THICK, _TOO_THIN = 0.25, 0.6  # how far from the rule a circle may be, and still count
_LEAST_LIMB = 15  # voxels: needles can make a clear sleeve round a shoot that carries less
_LOADS = 0.3, 0.3, 0.1, 0.03, 0.01, 0, 0


@dataclass(frozen=True)
class Cylinders:
    """Each parent comes before its children. The first starts on the ground."""

    starts: Array
    ends: Array
    radii: Array
    parents: Integers
    branches: Integers  # 0 is the stem
    orders: Integers  # 0 for the stem, 1 for its branches, and so on
    is_measured: Mask
    loads: Array  # the share of the tree that each carries

    @property
    def lengths(self) -> Array:
        return np.asarray(np.linalg.norm(self.ends - self.starts, axis=1))

    @property
    def volumes(self) -> Array:
        return np.pi * self.radii**2 * self.lengths


def fit_cylinders(skeleton: Skeleton, ground: float) -> Cylinders | None:
    """None if no part of the tree is thick enough, and scanned well enough, to measure."""
    parents, rows = skeleton.parents, np.arange(len(skeleton.parents))
    rough = np.linalg.norm(skeleton.middles - skeleton.middles[parents.clip(0)], axis=1)
    found = _radii(skeleton, rough.clip(1e-3), max(THINNEST, 1.5 * skeleton.noise))
    if found is None:
        return None
    (radii, is_measured), is_heir = found, skeleton.heirs[parents] == rows
    ends = _joints(skeleton, is_measured, is_heir)
    starts = ends[parents]
    starts[0] = *ends[0, :2], min(ground, ends[0, 2] - 0.01)
    lengths = np.linalg.norm(ends - starts, axis=1).clip(1e-3)
    # A side branch starts at its parent's bark, and not at its pith.
    hidden = np.where(is_heir | (rows == 0), 0, np.minimum(radii[parents] / lengths, 0.8))
    starts += (ends - starts) * hidden[:, None]
    radii = np.where(is_heir, (radii + np.minimum(radii[parents], 1.3 * radii)) / 2, radii)
    branches, orders = _branches(parents, is_heir)
    loads = skeleton.loads / skeleton.loads[0]
    return Cylinders(starts, ends, radii, parents, branches, orders, is_measured, loads)


def _joints(skeleton: Skeleton, is_measured: Mask, is_heir: Mask) -> Array:
    """Between measured circles they are smoothed: the middle of a few points makes a branch zigzag."""
    joints = np.where(is_measured[:, None], skeleton.centres, skeleton.middles)
    loose = np.flatnonzero(~is_measured & is_heir & (skeleton.heirs >= 0))
    for _ in range(2):
        if not is_measured[0] and skeleton.heirs[0] > 0:
            joints[0, :2] = joints[skeleton.heirs[0], :2]
        around = joints[skeleton.parents[loose]] + joints[skeleton.heirs[loose]]
        joints[loose] = (around + joints[loose]) / 3
    return joints


def _radii(skeleton: Skeleton, lengths: Array, thinnest: float) -> tuple[Array, Mask] | None:
    """The logarithm of the radius follows that of the load, and drifts along the branch. The
    circles pull it towards themselves, each the less as it disagrees with the rest.
    """
    loads, parents = skeleton.loads / skeleton.loads[0], skeleton.parents
    is_seen = skeleton.radii > thinnest
    if (is_seen & (loads > _LOADS[0])).sum() < 3:
        return None
    seen = np.log(np.where(is_seen, skeleton.radii, 1))
    variances = np.where(is_seen, skeleton.errors**2 + 0.03**2, np.inf)
    thinning, along = np.log(loads / loads[parents]), lengths / np.ptp(skeleton.middles[:, 2])
    drifts = _DRIFT**2 * along + _AT_FORK**2 * np.minimum(np.abs(thinning), 2)
    steps, trust = _PIPE_EXPONENT * thinning - _TAPER * along, 0.01 * (loads > _LOADS[0])
    agrees = is_seen & skeleton.is_clear & skeleton.is_clear[parents]
    agrees &= np.abs(seen - seen[parents]) < 0.2
    is_certain = agrees & agrees[parents] & (skeleton.loads > _LEAST_LIMB)
    # Twigs and leaves give false circles, always too wide. So the stem is settled first, and
    # lighter branches count only as far as they are no thicker than the rule would make them.
    for least_load in _LOADS:
        logs = _smoothed(parents, steps, drifts, seen, trust / variances + 1e-9)
        allowed = np.where(seen > logs, _TOO_THICK, _TOO_THIN)
        trust = (loads > least_load) / (1 + ((seen - logs) / allowed) ** 4) ** 2
        trust *= (logs > np.log(thinnest)) | (loads > _LOADS[0])
        trust[is_certain] = 1  # such as on a pruned or broken limb, which carries little
    logs = _smoothed(parents, steps, drifts, seen, trust / variances + 1e-9)
    sturdy = np.minimum(
        _SLENDEREST * _reaches(parents, lengths), min(THINNEST, np.exp(logs[0]) / 4)
    )
    return np.maximum(np.exp(logs), sturdy), is_seen & (trust > 0.2)


@kernel
def _reaches(parents: Integers, lengths: Array) -> Array:
    """From the middle of each cylinder to the farthest tip."""
    beyond = np.zeros_like(lengths)
    for child in range(len(parents) - 1, 0, -1):
        beyond[parents[child]] = max(beyond[parents[child]], beyond[child] + lengths[child])
    return beyond + lengths / 2


@kernel
def _smoothed(
    parents: Integers, steps: Array, drifts: Array, seen: Array, precisions: Array
) -> Array:
    """The likeliest values on a tree, where each is its parent's plus a step of variance `drifts`."""
    sums = precisions * seen
    for child in range(len(parents) - 1, 0, -1):
        passed = 1 / (1 + precisions[child] * drifts[child])
        precisions[parents[child]] += passed * precisions[child]
        sums[parents[child]] += passed * (sums[child] - precisions[child] * steps[child])
    values = np.full(len(parents), sums[0] / precisions[0])
    for child in range(1, len(parents)):
        expected = values[parents[child]] + steps[child]
        values[child] = (expected + drifts[child] * sums[child]) / (
            1 + drifts[child] * precisions[child]
        )
    return values


@kernel
def _branches(parents: Integers, is_heir: Mask) -> tuple[Integers, Integers]:
    branches, orders, count = np.zeros_like(parents), np.zeros_like(parents), 0
    for child in range(1, len(parents)):
        count += not is_heir[child]
        branches[child] = branches[parents[child]] if is_heir[child] else count
        orders[child] = orders[parents[child]] + (not is_heir[child])
    return branches, orders
