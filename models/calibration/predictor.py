"""A calibrated biomass model as it is stored: weights on named predictors, an interval and a range."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .linear import Array

COVERAGE = 0.9


@dataclass(frozen=True)
class Predictor:
    unit: str
    weights: dict[str, float]  # every member is linear in its predictors, and so is the blend
    intercept: float
    spread: float  # the interval is ± spread · √mass
    least_mass: float  # below it the interval narrows no further
    ranges: dict[str, list[float]]  # the least and most of some traits in training
    trees: bool  # which constants the traits were measured with

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def predict(self, values: dict[str, float]) -> tuple[float, float, float]:
        """The mass and its interval."""
        mass = max(
            self.intercept + sum(weight * values[name] for name, weight in self.weights.items()),
            0.0,
        )
        margin = self.spread * max(mass, self.least_mass) ** 0.5
        return mass, max(mass - margin, 0.0), mass + margin

    def refusal(self, values: dict[str, float]) -> str | None:
        """Why this plot is too unlike those of training to be given a mass."""
        for name, (low, high) in self.ranges.items():
            floor, ceiling = (low / 5, high * 5) if name == "density" else _allowed(low, high)
            if not floor <= values[name] <= ceiling:
                seen = f"trained on {low:.3g} to {high:.3g}"
                return f"outside the training range: {name} {values[name]:.3g}, {seen}"
        return None


def _allowed(low: float, high: float) -> tuple[float, float]:
    """Thirty plots miss the tails of their own trial, so some reach beyond them is allowed."""
    span = high - low
    return max(low - max(span, 0.25 * low), 0.45 * low), min(
        high + max(span, 0.25 * high), 1.6 * high
    )


def interval_spread(predicted: Array, measured: Array, least_mass: float) -> float:
    """A conformal quantile of out-of-fold errors, each scaled as heavier plots' errors grow."""
    scaled = np.sort(np.abs(predicted - measured) / np.sqrt(np.maximum(predicted, least_mass)))
    return float(np.interp(COVERAGE * (len(scaled) + 1), np.arange(1, len(scaled) + 1), scaled))
