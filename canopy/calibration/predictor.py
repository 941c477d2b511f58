"""A calibrated biomass model as it is stored: weights on named predictors, an interval and a range."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

import numpy as np

from ...compute.array_types import Array
from .linear import Linear
from .novelty import Likeness, is_unlike, novelty, widening

COVERAGE, _Z90 = 0.9, 1.645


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
    # Format 1 lacks the rest.
    likeness: Likeness | None = None
    area: float | None = None  # m², of the median training plot
    most_area: float | None = None
    most_bare: float = 0.0  # the share of clearing that three training plots in four stay within
    mass_by_height: float = 0.0  # for each metre of `h_canopy`
    low_mass_by_height: float = 0.0  # the same, in the lowest plots
    height_error: float = 0.0  # the usual `h_error` in training, which `spread` includes
    shared_error: float = 0.35  # the part of a plot's error that is the model's own

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def needs(self) -> set[str]:
        read = {name for member in self.members for name in member["weights"]}
        return read | set(self.likeness["names"] if self.likeness else ())

    def predict(self, values: dict[str, float]) -> tuple[float, float]:
        """The mass, and half its interval."""
        mass = 0.0
        for member in self.members:
            total = sum(weight * values[name] for name, weight in member["weights"].items())
            mass += member["share"] * max(member["intercept"] + total, 0.0) ** member["power"]
        margin = self.spread * max(mass, self.least_mass) ** 0.5 * self._widening(values)
        further = np.fmax(values.get("h_error", 0) ** 2 - self.height_error**2, 0) ** 0.5
        return mass, float(np.hypot(margin, _Z90 * self.mass_by_height * further))

    def _widening(self, values: dict[str, float]) -> float:
        if self.likeness is None:
            return 1.0
        return float(widening(novelty(self.likeness, _row(self.likeness, values)))[0])

    def refusal(self, values: dict[str, float]) -> str | None:
        """Why this plot is too unlike those of training to be given a mass."""
        for name, (low, high) in self.ranges.items():
            floor, ceiling = (low / 5, high * 5) if name == "density" else _allowed(low, high)
            if not floor <= values[name] <= ceiling:
                seen = f"trained on {low:.3g} to {high:.3g}"
                return f"outside the training range: {name} {values[name]:.3g}, {seen}"
        if self.needs() - values.keys():
            return f"outside the training range: h_p95 {values['h_p95']:.3g} is too tall for this BioNet"
        if self.likeness and is_unlike(self.likeness, _row(self.likeness, values))[0]:
            return "outside the training range: its canopy has another form, as when it is lodged"
        return None


def _row(likeness: Likeness, values: dict[str, float]) -> Array:
    return np.array([[values[name] for name in likeness["names"]]])


def _allowed(low: float, high: float) -> tuple[float, float]:
    """Thirty plots miss the tails of their own trial, so some reach beyond them is allowed."""
    span = high - low
    return max(low - max(span, 0.25 * low), 0.45 * low), min(
        high + max(span, 0.25 * high), 1.6 * high
    )


def interval_spread(
    predicted: Array, measured: Array, least_mass: float, novelties: Array
) -> float:
    """A conformal quantile of out-of-fold errors, each scaled as those of heavy or novel plots grow."""
    scales = np.sqrt(np.maximum(predicted, least_mass)) * widening(novelties)
    scaled = np.sort(np.abs(predicted - measured) / scales)
    return float(np.interp(COVERAGE * (len(scaled) + 1), np.arange(1, len(scaled) + 1), scaled))
