"""Restricted maximum likelihood for a mixed model with many genotypes.

Each plot has one genotype, so their block of the equations is diagonal and is eliminated. What is
left is as large as the other terms, however many plots and genotypes there are.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.optimize import nnls

from ...compute.array_types import Array, Integers
from .terms import Terms, incidence

# Of a variance to the residual's. The least stands for zero, where the slope could not be computed.
LEAST_RATIO, _MOST_RATIO = 1e-9, 1e7
_TOLERANCE, _NEAR_A_PEAK, _MOST_STEPS = 1e-4, 0.05, 300  # the first two are gains in deviance


class Equations:
    """What every trait that was measured on the same plots shares."""

    def __init__(self, terms: Terms, genotypes: Integers) -> None:
        self.terms, self.members = terms, incidence(genotypes)
        self.replicates = np.asarray(self.members.sum(axis=0))
        self.totals = sparse.csr_array(self.members.T @ terms.basis)  # of each genotype's plots
        # Genotypes with as many plots are shrunk alike, so one matrix serves them all.
        self.counts = np.unique(self.replicates)
        self.between = np.array(
            [terms.squares(self.totals[self.replicates == count]) for count in self.counts]
        )
        self.within = terms.squares(terms.basis) - np.tensordot(1 / self.counts, self.between, 1)
        self.fixed_count = int((terms.owners == 0).sum())

    def contrasts_lost(self) -> int:
        """How many fixed effects besides the intercept cannot be told from the genotypes."""
        fixed = self.within[: self.fixed_count, : self.fixed_count]
        return self.fixed_count - 1 - int(np.linalg.matrix_rank(fixed, 1e-7, hermitian=True))


@dataclass(frozen=True)
class Solution:
    """At given variances. Wherever there is one number for each term, the genotype's is the first."""

    equations: Equations
    ratios: Array  # of each term's variance to the residual's; infinite for fixed genotypes
    inverse: Array  # the covariance of the other terms' effects, over the residual variance
    dimensions: Array  # effective, of each term
    log_determinant: float

    @property
    def shrinkage(self) -> Array:
        """A genotype's effect is this times the sum of what is left on its plots."""
        return np.asarray(1 / (self.equations.replicates + 1 / self.ratios[0]))

    def solve(self, values: Array) -> tuple[Array, Array, Array]:
        """For (plots, k) values: the genotypes' effects, the other effects and the residuals."""
        terms, members = self.equations.terms, self.equations.members
        shrinkage = self.shrinkage[:, None]
        effects = self.inverse @ terms.sums(values - members @ (shrinkage * (members.T @ values)))
        left = values - terms.times(effects)
        genetic = shrinkage * (members.T @ left)
        return genetic, effects, left - members @ genetic

    def variances_of(self, weights: Array) -> Array:
        """Of the error in each genotype's effect plus `weights @ effects`, over the residual variance."""
        totals, mixing = self.equations.totals, self.equations.terms.mixing
        reach, shrinkage = mixing @ self.inverse, self.shrinkage
        own = _quadratic_forms(totals, reach @ mixing.T)
        cross = totals @ (reach @ weights)
        return np.asarray(
            shrinkage * (1 + shrinkage * own - 2 * cross) + weights @ self.inverse @ weights
        )

    def leverages(self) -> Array:
        """How much of each plot's own value is in its fitted value."""
        equations, mixing = self.equations, self.equations.terms.mixing
        shrinkage = equations.members @ self.shrinkage
        shared = sparse.diags_array(shrinkage) @ equations.members @ equations.totals
        rows = sparse.csr_array(equations.terms.basis - shared)
        return shrinkage + _quadratic_forms(rows, mixing @ self.inverse @ mixing.T)


def _quadratic_forms(rows: Any, matrix: Array) -> Array:
    blocks = (rows[start : start + 2000] for start in range(0, rows.shape[0], 2000))
    return np.concatenate([block.multiply(block @ matrix).sum(axis=1) for block in blocks])


def solution_at(equations: Equations, ratios: Array) -> Solution:
    owners, counts, genetic = equations.terms.owners, equations.counts, ratios[0]
    shrinkage, is_random = 1 / (counts + 1 / genetic), owners > 0
    # Scaling by the deviations keeps the matrix well conditioned as a variance goes to zero.
    scales = np.where(is_random, np.sqrt(ratios[owners]), 1)
    matrix = equations.within + np.tensordot(1 / counts - shrinkage, equations.between, 1)
    diagonal = is_random.astype(float)
    if np.isinf(genetic):  # then the genotypes take the intercept's place
        scales[0], diagonal[0] = 0, 1
    scaling = np.outer(scales, scales)
    matrix *= scaling
    matrix[np.diag_indices_from(matrix)] += diagonal
    factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("The mixed-model equations are singular.")
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    dimensions = np.bincount(owners, 1 - half.diagonal()).astype(float)
    inverse = half + half.T
    inverse[np.diag_indices_from(inverse)] /= 2
    inverse *= scaling
    dimensions[0] = len(replicates := equations.replicates)
    if np.isfinite(genetic):
        log_determinant += np.log1p(genetic * replicates).sum()
        taken = shrinkage**2 @ np.tensordot(equations.between, inverse) / genetic
        dimensions[0] = np.sum(replicates / (replicates + 1 / genetic)) - taken
    return Solution(equations, ratios, inverse, dimensions, log_determinant)


@dataclass(frozen=True)
class Fit:
    solution: Solution
    genetic: Array
    effects: Array
    residuals: Array
    variance: float  # of the residuals
    freedom: int  # plots less fixed effects

    @property
    def deviance(self) -> float:
        return float(self.freedom * np.log(self.variance) + self.solution.log_determinant)


def fit_at(equations: Equations, values: Array, ratios: Array) -> Fit:
    solution = solution_at(equations, ratios)
    genetic, effects, residuals = (each[:, 0] for each in solution.solve(values[:, None]))
    freedom = len(values) - equations.fixed_count - (len(genetic) - 1) * bool(np.isinf(ratios[0]))
    variance = max(float(values @ residuals) / freedom, 1e-12)
    return Fit(solution, genetic, effects, residuals, variance, freedom)


def best_fit(equations: Equations, values: Array, *, fixed_genotypes: bool) -> Fit:
    """`values` should have a mean of 0 and a variance of 1."""
    ratios = equations.terms.starts.copy()
    ratios[0] = np.inf if fixed_genotypes else 1
    fit = fit_at(equations, values, ratios)
    # The likelihood may have several peaks. Short steps from SpATS's start lead to the one it finds.
    is_cautious = True
    for _ in range(_MOST_STEPS):
        last = fit
        for ratios in _proposals(last, is_cautious=is_cautious):
            with suppress(np.linalg.LinAlgError):  # a step too far, for values with no noise
                if (tried := fit_at(equations, values, ratios)).deviance < last.deviance + 1e-9:
                    fit = tried
                    break
        gain = last.deviance - fit.deviance
        if gain < _TOLERANCE and not is_cautious:
            break
        is_cautious &= gain > _NEAR_A_PEAK
    return fit


def _proposals(fit: Fit, *, is_cautious: bool) -> list[Array]:
    """Newton's step on the average information, parts of it, and last Schall's, which is slow but sure."""
    solution, equations = fit.solution, fit.solution.equations
    terms, members, now = equations.terms, equations.members, solution.ratios
    is_free = np.isfinite(now)
    # For each term: its covariance matrix times the residuals.
    masked = terms.sums(fit.residuals)[:, None] * (terms.owners[:, None] == np.arange(len(now)))
    pulls = terms.times(masked)
    pulls[:, 0] = members @ (members.T @ fit.residuals)
    pulls, ratios = pulls[:, is_free], now[is_free]
    observed = fit.residuals @ pulls / fit.variance
    expected = np.maximum(solution.dimensions[is_free] / ratios, 1e-12)
    unspent = max(fit.freedom - solution.dimensions[is_free].sum(), 1e-6)
    noise = max(fit.residuals @ fit.residuals / unspent, 1e-12)
    steps = [ratios * observed / expected * fit.variance / noise]
    if not is_cautious and is_free.any():
        information = pulls.T @ solution.solve(pulls)[2] / fit.variance
        information -= np.outer(observed, observed) / fit.freedom
        newton = _bounded_step(ratios, observed - expected, information)
        steps = [ratios + share * (newton - ratios) for share in (1, 0.5, 0.15)] + steps
    return [np.r_[now[~is_free], step.clip(LEAST_RATIO, _MOST_RATIO)] for step in steps]


def _bounded_step(ratios: Array, slopes: Array, information: Array) -> Array:
    """The peak of a quadratic, among ratios that are not negative."""
    # Rounding spoils the information of a term that is near its bounds.
    scales = np.sqrt(np.abs(information.diagonal()) + 1e-30)
    sizes, axes = np.linalg.eigh((information / np.outer(scales, scales)).clip(-1, 1))
    roots = np.sqrt(sizes.clip(1e-6))
    target = roots * (ratios * scales @ axes) + (slopes / scales) @ axes / roots
    return np.asarray(nnls((axes * roots).T, target, maxiter=1000)[0] / scales)
