"""What the spatial model says of one trait: each genotype's value, and each plot's trend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ...compute.array_types import Array, Integers
from ...messages import PhytomassError
from .reml import LEAST_RATIO, Equations, Fit, best_fit
from .terms import trial_terms, usual_segments

LEAST_FREEDOM, MOST_LEVELS = 4, 2000
OK = "ok"
CONFOUNDED = "no BLUE: the levels of FACTORS share no genotype, so they cannot be compared"
NO_VARIANCE = "no genetic variance: the BLUPs are equal, and the rank is that of the BLUEs"


class Unsupported(PhytomassError):
    """The design, or these values, cannot support the model."""


@dataclass(frozen=True)
class Estimates:
    status: str
    heritability: float
    genetic_variance: float
    residual_variance: float
    genotypes: dict[str, Array]  # by column, for the genotypes in rising order of their codes
    plots: dict[str, Array]


def design_equations(
    columns: Array,
    rows: Array,
    genotypes: Integers,
    factors: Sequence[Integers],
    segments: Sequence[int] | None = None,
) -> Equations:
    count, lines = len(genotypes), len(np.unique(genotypes))
    if lines < 2:
        raise Unsupported("there is only one genotype" if lines else "no plot has a value")
    if lines == count:
        raise Unsupported(
            "no genotype is on more than one plot, so genotypes cannot be told from chance. The "
            "trial needs replicates or repeated checks"
        )
    if (levels := sum(len(np.unique(each)) for each in (columns, rows, *factors))) > MOST_LEVELS:
        raise Unsupported(
            f"there are {levels:,} rows, columns and levels of FACTORS; the limit is "
            f"{MOST_LEVELS:,}. Rows and columns must be counts, and not map coordinates"
        )
    segments = segments or (usual_segments(columns), usual_segments(rows))
    equations = Equations(trial_terms(columns, rows, factors, segments), genotypes)
    lost = equations.contrasts_lost()
    if count - lines - (equations.fixed_count - 1 - lost) < LEAST_FREEDOM:
        raise Unsupported(
            f"{count} plots of {lines} genotypes leave too few repeats to estimate the error"
        )
    if lost and (
        not factors or Equations(trial_terms(columns, rows, [], (2, 2)), genotypes).contrasts_lost()
    ):
        raise Unsupported(
            "the repeats of each genotype lie in one row or column, so genotypes cannot be told "
            "from the field's trend"
        )
    if lost == lines - 1:
        raise Unsupported("FACTORS divide the plots just as the genotypes do")
    return equations


def estimate(equations: Equations, values: Array) -> Estimates:
    mean, spread = values.mean(), values.std()
    if spread <= 1e-10 * abs(mean):
        raise Unsupported("every plot has the same value")
    standard = (values - mean) / spread
    genetic_sums = equations.members.T @ standard
    if standard @ standard - genetic_sums @ (genetic_sums / equations.replicates) < 1e-9:
        raise Unsupported("the plots of each genotype have one value, so it is no measurement")
    fit, lost = best_fit(equations, standard, fixed_genotypes=False), equations.contrasts_lost()
    has_variance = fit.solution.ratios[0] > 1000 * LEAST_RATIO
    blup, blup_error, _ = _predictions(fit)
    blue, blue_error, margin = np.full((3, len(blup)), np.nan)
    if not lost:
        blue, blue_error, margin = _predictions(best_fit(equations, standard, fixed_genotypes=True))
    ranks = np.argsort(np.argsort(-(blup if has_variance or lost else blue), kind="stable")) + 1
    trend = equations.terms.times(fit.effects)
    trend = spread * (trend - trend.mean())
    deviations = np.sqrt(fit.variance * (1 - fit.solution.leverages()).clip(1e-9))
    return Estimates(
        CONFOUNDED if lost else OK if has_variance else NO_VARIANCE,
        float(has_variance * fit.solution.dimensions[0] / (len(blup) - 1 - lost)),
        float(has_variance * fit.solution.ratios[0] * fit.variance * spread**2),
        float(fit.variance * spread**2),
        {
            "mean": mean + spread * genetic_sums / equations.replicates,
            "blue": mean + spread * blue,
            "blue_se": spread * blue_error,
            "blue_lo": mean + spread * (blue - margin),
            "blue_hi": mean + spread * (blue + margin),
            "blup": mean + spread * blup * has_variance,
            "blup_se": spread * blup_error,
            "rank": ranks.astype(float),
        },
        {
            "trend": trend,
            "residual": spread * fit.residuals,
            "corrected": values - trend,
            # One trial in twenty that has no outlier has a plot flagged.
            "outlier": 1.0 * (np.abs(fit.residuals) > -ndtri(0.025 / len(values)) * deviations),
        },
    )


def _predictions(fit: Fit) -> tuple[Array, Array, Array]:
    """Each genotype's mean over this field, its standard error, and half its 95% interval.

    The standard error is SpATS's. It takes in the doubt about the level of the whole surface, which
    is the same for every genotype and has no bearing on their means over this field.
    """
    solution, terms = fit.solution, fit.solution.equations.terms
    average = terms.sums(np.ones(len(fit.residuals))) / len(fit.residuals)
    without_field = average * (terms.owners == 0)
    without_field[1 : 1 + terms.plane] = 0
    in_field, at_large = (
        np.sqrt(fit.variance * solution.variances_of(weights).clip(0))
        for weights in (average, without_field)
    )
    freedom = fit.freedom - solution.dimensions[np.isfinite(solution.ratios)].sum()
    margin = stdtrit(max(freedom, LEAST_FREEDOM), 0.975) * in_field
    return fit.genetic + average @ fit.effects, at_large, margin
