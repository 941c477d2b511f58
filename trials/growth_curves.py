"""Fit a logistic curve to each plot's values through a season."""

from dataclasses import dataclass

import numpy as np

from ..compute.array_types import Array, Integers

FEWEST_DATES = 4
CAUSES = (
    "ok",
    f"no curve: fewer than {FEWEST_DATES} dates have a value",
    "no curve: the values do not rise along one",
    "the fastest growth was not between the dates",
)
PARAMETERS = ("peak_rate", "peak_day", "final", "auc")
_DECLINE, _LEAST_FIT = 0.2, 0.7


@dataclass(frozen=True)
class Curves:
    parameters: dict[str, Array]  # for each plot; NaN where there is none
    causes: dict[str, Integers]  # among CAUSES


def fit_curves(days: Array, values: Array) -> Curves:
    """`values` is (plots, days), with NaN where there is none. `days` rise."""
    is_known = np.isfinite(values)
    # Lodging, ripening and harvest are no part of growth.
    highest = np.fmax.accumulate(values, axis=1)
    is_late = np.arange(len(days)) > np.argmax(np.where(is_known, values, -np.inf), axis=1)[:, None]
    is_used = is_known & ~(is_late & (values < (1 - _DECLINE) * highest))
    weights, heights = is_used.astype(float), np.where(is_used, values, 0)
    middle, rate = _best_shapes(days, heights, weights)
    shapes = _logistic(days, middle[:, None], rate[:, None])
    sizes = (shapes * heights).sum(axis=1) / np.maximum((shapes**2 * weights).sum(axis=1), 1e-12)
    curves, counts = sizes[:, None] * shapes, weights.sum(axis=1)
    misfit = (weights * (heights - curves) ** 2).sum(axis=1)
    total = (heights**2).sum(axis=1) - heights.sum(axis=1) ** 2 / np.maximum(counts, 1)
    is_poor = (misfit >= (1 - _LEAST_FIT) * total) | (sizes <= 0)
    causes = np.select([counts < FEWEST_DATES, is_poor], [1, 2], 0)
    first, last = (end(np.where(is_used, days, np.nan), axis=1) for end in _ENDS)
    timed = np.where((causes == 0) & ~((first < middle) & (middle < last)), 3, causes)
    # The area needs a curve only to fill in for the dates that a plot lacks.
    summed = np.where(is_known.all(axis=1), 0, causes)
    estimates = (
        (sizes * rate / 4, timed),
        (middle, timed),
        (curves[:, -1], np.where((causes == 0) & (middle >= last) & (last < days[-1]), 3, causes)),
        (np.trapezoid(np.where(is_known, values, curves), days), summed),
    )
    named = dict(zip(PARAMETERS, estimates, strict=True))
    return Curves(
        {name: np.where(why == 0, value, np.nan) for name, (value, why) in named.items()},
        {name: why for name, (_, why) in named.items()},
    )


_ENDS = np.fmin.reduce, np.fmax.reduce


def _logistic(days: Array, middle: Array, rate: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(rate * (days - middle) / 2))


def _best_shapes(days: Array, heights: Array, weights: Array) -> tuple[Array, Array]:
    """The day and rate of each plot's curve: the best of a grid, refined by Gauss-Newton steps."""
    span, gaps = days[-1] - days[0], np.diff(days)

    def bounded(middle: Array, log_rate: Array) -> tuple[Array, Array]:
        """A rise that is over between two dates could be any steeper, so none may be."""
        middle = middle.clip(days[0] - span / 2, days[-1] + span / 2)
        gap = np.interp(middle, days[:-1] + gaps / 2, gaps)
        return middle, log_rate.clip(np.log(1 / span), np.log(4.4 / gap))

    grid = np.meshgrid(
        days[0] + span * np.linspace(-0.2, 1.2, 43), np.log(np.geomspace(2, 60, 12) / span)
    )
    middles, log_rates = bounded(*(each.ravel() for each in grid))
    shapes = _logistic(days[:, None], middles, np.exp(log_rates))
    best = np.concatenate(
        [
            np.argmax((heights[rows] @ shapes) ** 2 / (weights[rows] @ shapes**2 + 1e-12), axis=1)
            for rows in np.array_split(np.arange(len(heights)), len(heights) // 5000 + 1)
        ]
    )

    def explained(middle: Array, log_rate: Array) -> tuple[Array, Array, Array]:
        shape = weights * _logistic(days, middle[:, None], np.exp(log_rate)[:, None])
        products = (shape * heights).sum(axis=1)
        size = products / ((shape**2).sum(axis=1) + 1e-12)
        return size * products, size[:, None], shape

    middle, log_rate, share = middles[best], log_rates[best], np.ones(len(best))
    for _ in range(8):
        now, size, shape = explained(middle, log_rate)
        slope = shape * (1 - shape) * np.exp(log_rate)[:, None]
        changes = np.stack([shape, -slope, slope * (days - middle[:, None])], axis=1)
        left = heights / np.where(size == 0, 1, size) - shape
        normal = changes @ changes.transpose(0, 2, 1) + 1e-9 * np.eye(3)
        step = share[:, None] * np.linalg.solve(normal, changes @ left[..., None])[..., 0]
        tried = bounded(middle + step[:, 1], log_rate + step[:, 2])
        is_better = explained(*tried)[0] > now
        middle, log_rate = np.where(is_better, tried, (middle, log_rate))
        share = np.where(is_better, 1, share / 3)
    return middle, np.exp(log_rate)
