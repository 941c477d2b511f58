"""Lines and ridge regressions, with each choice made by leaving groups out of their own data."""

from dataclasses import dataclass

import numpy as np

from ...compute.array_types import Array, Integers
from ...models.bionet.architecture import FEATURE_PENALTY

Groups = Integers  # for each plot, the number of the group that it is validated with
PENALTIES, _FACTORS = np.logspace(-2, 3, 11), np.logspace(-1.5, 0.5, 6)


@dataclass(frozen=True)
class Linear:
    weights: Array
    intercept: float
    power: int = 1  # 2 if it was fitted to square roots

    def __call__(self, x: Array) -> Array:
        return np.asarray(np.maximum(x @ self.weights + self.intercept, 0) ** self.power)


def _solve(
    x: Array, y: Array, groups: Groups, penalties: Array, weights: Array | None = None
) -> tuple[Linear, float]:
    """A fit with a penalty on each standardised column, and its leave-one-group-out squared error.

    `weights` are those of the plots.
    """
    mean, spread = x.mean(axis=0), x.std(axis=0)
    # A column that barely varies here must not be blown up: it may vary in other plots.
    spread = np.where(spread > 1e-4 * np.abs(mean) + 1e-9, spread, np.inf)
    design = np.c_[(x - mean) / spread, np.ones(len(y))]
    if weights is not None:
        design, y = design * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    solver = np.linalg.solve(design.T @ design + np.diag(np.r_[penalties + 1e-6, 0]), design.T)
    fitted = solver @ y
    residuals = y - design @ fitted
    left_out = residuals / np.maximum(1 - np.einsum("ij,ji->i", design, solver), 1e-9)
    names, sizes = np.unique(groups, return_counts=True)
    for name in names[sizes > 1] if len(names) > 1 else ():
        rows = groups == name
        left_out[rows] = np.linalg.lstsq(
            np.eye(rows.sum()) - design[rows] @ solver[:, rows], residuals[rows]
        )[0]
    slopes = fitted[:-1] / spread
    return Linear(slopes, float(fitted[-1] - mean @ slopes)), float(np.mean(left_out**2))


def best_line(x: Array, y: Array, groups: Groups, columns: list[int]) -> Linear:
    """A line on whichever one of `columns` validates best."""
    fits = [_solve(x[:, [column]], y, groups, np.zeros(1)) for column in columns]
    best = int(np.argmin([error for _, error in fits]))
    weights = np.zeros(x.shape[1])
    weights[columns[best]] = fits[best][0].weights[0]
    return Linear(weights, fits[best][0].intercept)


def ridge(
    x: Array, y: Array, groups: Groups, columns: list[int], least_penalty: float = 0
) -> Linear:
    """Ridge regressions on `columns`, averaged over penalties."""
    penalties = PENALTIES[least_penalty <= PENALTIES]
    fit = _averaged(
        [_solve(x[:, columns], y, groups, np.full(len(columns), p)) for p in penalties], len(y)
    )
    weights = np.zeros(x.shape[1])
    weights[columns] = fit.weights
    return Linear(weights, fit.intercept)


def last_layer(readings: Array, y: Array, groups: Groups) -> Linear:
    """The ridge that BioNet was trained through: its own mass is free, and its features keep their sizes."""
    mean = readings[:, 0].mean()
    usual = FEATURE_PENALTY * np.r_[0, mean**2 / (readings[:, 1:].var(axis=0) + 1e-12)]
    weights = 1 / (readings[:, 0] / mean + 0.1)
    fits = [_solve(readings, y, groups, factor * usual, weights) for factor in _FACTORS]
    return _averaged(fits, len(y))


def _averaged(fits: list[tuple[Linear, float]], count: int) -> Linear:
    """By how well they validate. With a few dozen plots the best penalty is itself uncertain."""
    errors = np.array([error for _, error in fits]) + 1e-12
    posterior = (errors.min() / errors) ** (count / 2)
    posterior /= posterior.sum()
    weights = posterior @ np.array([fit.weights for fit, _ in fits])
    return Linear(weights, float(posterior @ [fit.intercept for fit, _ in fits]))
