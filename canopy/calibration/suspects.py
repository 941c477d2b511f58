"""Cuts whose masses cannot be right: zeros typed for "not cut", and slipped decimal points."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ...compute.array_types import Array, Mask
from ...messages import PhytomassError, listed, log
from .linear import ridge

_GROSS_FACTOR, _GROSS_SPREADS, _SUSPECT_SPREADS = 4.0, 6.0, 4.0


def refuse_false_zeros(masses: Array, heights: Array, ids: Sequence[str]) -> None:
    """A bare plot may weigh nothing, but one with a canopy of mean height `heights` cannot."""
    if not masses.any():
        return
    is_false = (masses == 0) & (heights > np.percentile(heights[masses > 0], 25))
    if is_false.any():
        raise PhytomassError(
            f"These plots have a mass of 0, though the scan shows a canopy on them: "
            f"{_named(ids, is_false)}. Leave the cell empty for a plot that was not cut."
        )


def slipped_cuts(predictors: Array, masses: Array, ids: Sequence[str]) -> Mask:
    """Those that are several times what the other plots imply, or a small part of it."""
    roots = np.sqrt(masses)
    columns, rows = list(range(predictors.shape[1])), np.arange(len(masses))
    is_trusted = np.ones(len(masses), bool)
    # A gross error drags the fit towards itself, so the worst few are set aside in turn.
    for _ in range(3):
        known = predictors[is_trusted], roots[is_trusted], rows[is_trusted]
        expected = ridge(*known, columns, least_penalty=10)(predictors)
        misses = np.abs(roots - expected)
        is_trusted = misses <= np.percentile(misses, 85)
    spreads = misses / max(1.48 * np.median(misses), 0.02 * roots.mean())
    factors = ((np.maximum(roots, expected) + 1e-9) / (np.minimum(roots, expected) + 1e-9)) ** 2
    is_gross = (spreads > _GROSS_SPREADS) & (factors > _GROSS_FACTOR)
    if is_gross.sum() > max(0.1 * len(masses), 1):
        raise PhytomassError(
            f"The masses of {is_gross.sum()} plots are far from what the others imply: "
            f"{_named(ids, is_gross)}. Are they in another unit?"
        )
    if is_gross.any():
        log.warning(
            "These cuts are left out, since each is over %g times from what its scan implies. "
            "Check their decimal points: %s.",
            _GROSS_FACTOR,
            _named(ids, is_gross),
        )
    return is_gross


def suspect_cuts(masses: Array, predicted: Array, ids: Sequence[str]) -> list[str]:
    """Those whose cross-validated errors stand far out from the rest. They are kept."""
    misses = np.abs(np.sqrt(masses) - np.sqrt(predicted))
    is_suspect = misses > _SUSPECT_SPREADS * 1.48 * np.median(misses)
    if is_suspect.any():
        log.warning("These cuts fit badly, and are worth checking: %s.", _named(ids, is_suspect))
    return list(compress(ids, is_suspect))


def _named(ids: Sequence[str], chosen: Mask) -> str:
    return listed(list(compress(ids, chosen)))
