"""How unlike the plots of training another one is, in everything that a model reads."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ...compute.array_types import Array, Integers, Mask

_MOST_NOVELTY, _MOST_OF_ONE = 5.0, 4.0
_AXES, _SLACK, _WIDENING = 12, 0.1, 0.1


class Likeness(TypedDict):
    """The spread of the training plots, for a Mahalanobis distance that a few dozen can support."""

    names: list[str]
    centre: list[float]
    scale: list[float]
    axes: list[list[float]]  # the principal ones, each scaled by how much of it is usual
    usual: float  # the distance of a plot that was held out


def novelty(likeness: Likeness, values: Array, most_of_one: float = np.inf) -> Array:
    """For rows of values, in the order of `names`. A usual plot has 1."""
    z = ((values - likeness["centre"]) / likeness["scale"]).clip(-most_of_one, most_of_one)
    explained = np.square(np.einsum("np,ap->na", z, np.array(likeness["axes"]))).sum(axis=1)
    return np.asarray(np.sqrt((np.square(z).sum(axis=1) - explained).clip(0)) / likeness["usual"])


def is_unlike(likeness: Likeness, values: Array) -> Mask:
    """It takes more than one value: a low percentile leaps as the canopy closes."""
    return novelty(likeness, values, _MOST_OF_ONE) > _MOST_NOVELTY


def widening(novelties: Array) -> Array:
    """What an interval is multiplied by."""
    return np.asarray(np.sqrt(1 - _WIDENING + _WIDENING * np.square(novelties)))


def fit_likeness(values: Array, names: Sequence[str], folds: Integers) -> tuple[Likeness, Array]:
    """Also each plot's novelty to the other folds."""
    distances = np.zeros(len(values))
    for fold in range(folds.max() + 1):
        others = _likeness(values[folds != fold], names, 1.0)
        distances[folds == fold] = novelty(others, values[folds == fold])
    usual = max(float(np.median(distances)), 0.1)
    return _likeness(values, names, usual), distances / usual


def _likeness(values: Array, names: Sequence[str], usual: float) -> Likeness:
    centre = values.mean(axis=0)
    # A closed canopy's cover, or a low percentile on the soil, barely varies. That is no reason to
    # make much of a small change in it.
    is_height = np.array([name.startswith(("h_", "top_p")) for name in names])
    least = 0.03 * np.abs(np.where(is_height, centre[is_height].max(initial=0), centre)) + 1e-4
    scale = np.hypot(values.std(axis=0), least)
    _, singular, axes = np.linalg.svd((values - centre) / scale, full_matrices=False)
    variances = singular[:_AXES, None] ** 2 / len(values)
    axes = axes[:_AXES] * np.sqrt(variances / (variances + _SLACK))
    return Likeness(
        names=list(names),
        centre=centre.tolist(),
        scale=scale.tolist(),
        axes=axes.tolist(),
        usual=usual,
    )
