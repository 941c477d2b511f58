"""Nested cross-validation of several models and their blend."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...compute.array_types import Array, Integers, Mask
from .linear import Groups

TRUST = 12.0  # the blend leaves its prior by about 1 / √TRUST unless the data insist


def assign_folds(groups: Groups, count: int, seed: int) -> Integers:
    """Whole groups, shuffled, then the largest first into the emptiest fold."""
    names, inverse, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(names))
    filled, folds = np.zeros(min(count, len(names))), np.zeros(len(names), np.int64)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        folds[group] = np.argmin(filled)
        filled[folds[group]] += sizes[group]
    return folds[inverse]


def blend_weights(predictions: Array, measured: Array, prior: Array) -> Array:
    """Shares that sum to 1, from out-of-fold `predictions` (plots, members), drawn towards `prior`."""
    from scipy.optimize import nnls

    errors = predictions - measured[:, None]
    errors = errors / (np.sqrt(np.mean(errors**2, axis=0)).min() + 1e-12)
    pull = np.sqrt(TRUST)
    rows = np.r_[errors, pull * np.eye(len(prior)), np.full((1, len(prior)), 1e4)]
    weights = nnls(rows, np.r_[np.zeros(len(measured)), pull * prior, 1e4])[0]
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class Validation:
    members: Array  # (plots, members): each from a fit that never saw the plot's fold
    blend: Array  # (plots,): the weights too were chosen without that fold
    weights: Array  # for the final model


def cross_validate(
    fit_each: Callable[[list[Mask]], Iterable[Array]],
    measured: Array,
    folds: Integers,
    prior: Array,
    blended: Mask,
) -> Validation:
    """`fit_each` trains every model on each mask, and gives their predictions for all plots.

    Leaving out two folds serves the inner loop of both, which halves the fits.
    """
    names = range(folds.max() + 1)
    left_out: list[tuple[int, ...]] = [(name,) for name in names]
    if blended.sum() > 1:
        left_out += combinations(names, 2)
    fits = dict(zip(left_out, fit_each([~np.isin(folds, each) for each in left_out]), strict=True))

    def weights_from(predictions: Array, rows: Mask) -> Array:
        """From the out-of-fold predictions of `rows`."""
        weights = blended.astype(float)
        if blended.sum() > 1:
            start = prior[blended] / prior[blended].sum()
            weights[blended] = blend_weights(predictions[rows][:, blended], measured[rows], start)
        return weights

    members = np.array([fits[(fold,)][plot] for plot, fold in enumerate(folds)])
    blend = np.zeros(len(folds))
    for outer in names:
        inner, tested = np.zeros_like(members), folds == outer
        for pair in (each for each in left_out if len(each) == 2 and outer in each):
            other = folds == sum(pair) - outer
            inner[other] = fits[pair][other]
        blend[tested] = members[tested] @ weights_from(inner, ~tested)
    weights = weights_from(members, np.ones(len(folds), bool))
    return Validation(members.clip(0), blend.clip(0), weights)


def factor_means(levels: Groups, measured: Array, folds: Integers) -> Array:
    """The no-LiDAR prediction: the other folds' mean for the same level, or for all if it is new."""
    predictions = np.zeros(len(measured))
    for plot, fold in enumerate(folds):
        alike = (folds != fold) & (levels == levels[plot])
        predictions[plot] = measured[alike if alike.any() else folds != fold].mean()
    return predictions


def errors(predicted: Array, measured: Array) -> dict[str, float]:
    miss, weighed = predicted - measured, measured > 0
    return {
        "mae": float(np.abs(miss).mean()),
        "relative_mae": float(100 * np.mean(np.abs(miss[weighed]) / measured[weighed])),
        "rmse": float(np.sqrt(np.mean(miss**2))),
        "r2": float(1 - np.mean(miss**2) / measured.var()),
        "bias": float(miss.mean()),
    }
