"""A calibrated biomass model as it is stored: weights on named predictors, an interval and a range."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

import numpy as np

from ...compute.array_types import Array
from .linear import Linear

COVERAGE = 0.9


class Member(TypedDict):
    """It adds share · max(intercept + Σ weight · predictor, 0) ^ power to the mass."""

    share: float
    weights: dict[str, float]
    intercept: float
    power: int


def as_member(fit: Linear, names: Sequence[str], share: float) -> Member:
    weights = {
        name: float(weight) for name, weight in zip(names, fit.weights, strict=True) if weight
    }
    return Member(share=float(share), weights=weights, intercept=fit.intercept, power=fit.power)


@dataclass(frozen=True)
class Predictor:
    unit: str
    members: list[Member]
    spread: float  # the interval is ± spread · √mass
    least_mass: float  # below it the interval narrows no further
    ranges: dict[str, list[float]]  # the least and most of some traits in training
    trees: bool  # which constants the traits were measured with

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def needs(self) -> set[str]:
        return {name for member in self.members for name in member["weights"]}

    def predict(self, values: dict[str, float]) -> tuple[float, float, float]:
        """The mass and its interval."""
        mass = 0.0
        for member in self.members:
            total = sum(weight * values[name] for name, weight in member["weights"].items())
            mass += member["share"] * max(member["intercept"] + total, 0.0) ** member["power"]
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
