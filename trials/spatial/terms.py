"""The terms of a trial's model other than genotype: a P-spline surface, rows, columns and factors.

The surface is the PS-ANOVA of Rodríguez-Álvarez et al. 2018, with its interaction on half the segments.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import block_diag, qr

from ...compute.array_types import Array, Integers

FIXED = "fixed"
MOST_USUAL_SEGMENTS = 50


@dataclass(frozen=True)
class Term:
    """Its design matrix is `basis @ mixing`. Random effects are independent, with one variance."""

    name: str
    basis: Any  # sparse, (plots, k)
    mixing: Array  # (k, effects)
    start: float = 1.0  # the first guess at its variance, over the residual's


@dataclass(frozen=True)
class Terms:
    """Side by side, with the fixed effects first and the intercept first of all."""

    basis: Any
    mixing: Array
    names: list[str]
    owners: Integers  # each effect's place among the names
    starts: Array
    plane: int = 0  # how many of the fixed effects after the intercept are the surface's slopes

    @classmethod
    def of(cls, terms: Sequence[Term], plane: int) -> "Terms":
        basis = sparse.hstack([term.basis for term in terms], format="csr")
        owners = np.repeat(np.arange(len(terms)), [term.mixing.shape[1] for term in terms])
        mixing = block_diag(*(term.mixing for term in terms))
        starts = np.array([term.start for term in terms])
        return cls(basis, mixing, [term.name for term in terms], owners, starts, plane)

    def times(self, effects: Array) -> Array:
        return np.asarray(self.basis @ (self.mixing @ effects))

    def sums(self, values: Array) -> Array:
        """The design's transpose times `values`."""
        return np.asarray(self.mixing.T @ (self.basis.T @ values))

    def squares(self, basis: Any) -> Array:
        """The cross-products of the effects, for rows that are sums of those of the basis."""
        return np.asarray(self.mixing.T @ (basis.T @ basis).toarray() @ self.mixing)


def usual_segments(positions: Array) -> int:
    """One for about every two rows or columns, and an even number."""
    return int(np.clip(len(np.unique(positions)) // 4 * 2, 2, MOST_USUAL_SEGMENTS))


def incidence(levels: Any) -> Any:
    """Sparse (plots, levels), with a 1 at each plot's level."""
    codes = np.unique(levels, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def trial_terms(
    columns: Array, rows: Array, factors: Sequence[Integers], segments: Sequence[int]
) -> Terms:
    """`segments` are those across the columns and along the rows."""
    x, y = _centred(columns), _centred(rows)
    plane = np.c_[np.ones(len(x)), x, y, x * y]
    fixed = sparse.hstack([sparse.csr_array(plane), *map(incidence, factors)], format="csr")
    kept = _independent(fixed)
    terms = [Term(FIXED, fixed[:, kept], np.eye(len(kept)))]
    curves = []
    axes = (("column", x, y, segments[0], segments[1]), ("row", y, x, segments[1], segments[0]))
    for name, own, other, count, other_count in axes:
        levels = incidence(own)
        if levels.shape[1] < 3:  # the plane already fits two exactly
            continue
        terms.append(Term(name, levels, np.eye(levels.shape[1])))
        basis, shapes, roughness = _splines(own, count)
        # Across the term, the other axis's coefficients are a level or a slope of length 1.
        mixing, steps = shapes / np.sqrt(roughness * (other_count + 3)), np.arange(other_count + 3)
        slope = other * other_count / 2 / steps.std()
        terms.append(_smooth(f"f({name})", basis, mixing))
        if other.any():
            terms.append(_smooth(f"f({name}) × slope", sparse.diags_array(slope) @ basis, mixing))
        curves.append(_splines(own, max(count // 2, 1)))
    if len(curves) == 2:
        (across, first, first_roughness), (along, second, second_roughness) = curves
        roughness = np.add.outer(first_roughness, second_roughness).ravel()
        mixing = np.kron(first, second) / np.sqrt(roughness)
        terms.append(_smooth("f(column, row)", _row_products(across, along), mixing))
    return Terms.of(terms, int((kept < plane.shape[1]).sum()) - 1)


def _centred(positions: Array) -> Array:
    """From -1 to 1."""
    return np.asarray(
        (2 * positions - positions.min() - positions.max()) / (np.ptp(positions) or 1)
    )


def _independent(fixed: Any) -> Integers:
    """The intercept, and as many of the other columns as are independent."""
    means = np.asarray(fixed.mean(axis=0)).ravel()
    covariance = (fixed.T @ fixed).toarray() / fixed.shape[0] - np.outer(means, means)
    triangle, order = qr(covariance, mode="r", pivoting=True)
    return np.asarray(np.r_[0, np.sort(order[np.abs(np.diag(triangle)) > 1e-10])])


def _splines(positions: Array, segments: int) -> tuple[Any, Array, Array]:
    """Cubic B-splines, and the eigenvectors and values of their penalty, less the straight lines."""
    basis = BSpline.design_matrix((positions + 1) / 2 * segments, np.arange(-3.0, segments + 4), 3)
    differences = np.diff(np.eye(segments + 3), 2, axis=0)
    roughness, shapes = np.linalg.eigh(differences.T @ differences)
    return basis, shapes[:, 2:], roughness[2:]


def _row_products(first: Any, second: Any) -> Any:
    """The Kronecker product of each plot's two rows."""
    wide = sparse.kron(first, np.ones((1, second.shape[1])), format="csr")
    return wide.multiply(sparse.kron(np.ones((1, first.shape[1])), second, format="csr"))


def _smooth(name: str, basis: Any, mixing: Array) -> Term:
    """Scaled so that its variance is that of its effect on an average plot, like the other terms'."""
    size = np.sum(mixing * ((basis.T @ basis) @ mixing)) / basis.shape[0]
    return Term(name, basis, mixing / np.sqrt(size), size)
