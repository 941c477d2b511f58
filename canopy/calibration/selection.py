"""Choose the plots whose cutting would teach a calibration most."""

from dataclasses import replace

import numpy as np

from ...compute.array_types import Array, Integers
from ..measuring import MeasuredPlot, are_surfaces, require_plots, value_table
from ..predictors import predictors_for

_BARE_SHARE = 0.1  # of the mean canopy height of the trial's taller plots


def choose_cuts(plots: list[MeasuredPlot], count: int) -> Integers:
    """The places of the plots to cut, the most useful first. The plots must have their predictors."""
    # A plot with no crop is the oddest of all, but there is nothing on it to cut.
    heights = value_table(plots, ["h_canopy"])[:, 0]
    least = (
        _BARE_SHARE
        * np.nanpercentile(np.r_[heights, 0], 90)
        * (not any(p.is_forest for p in plots))
    )
    plots = [
        replace(plot, status="no crop") if plot.values.get("missing") or height < least else plot
        for plot, height in zip(plots, heights, strict=True)
    ]
    require_plots(plots, count, f"COUNT={count}")
    usable = np.flatnonzero([plot.is_ok for plot in plots])
    predictors = value_table(plots, predictors_for(are_surfaces(plots)))[usable]
    return usable[most_informative(predictors, count)]


def most_informative(predictors: Array, count: int) -> list[int]:
    """Greedily, each plot that most lowers a ridge regression's variance over the whole trial."""
    spread = predictors.std(axis=0)
    x = (predictors - predictors.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
    # An odd plot would be chosen first, yet says little about the rest.
    x = np.c_[x.clip(-2.5, 2.5), np.full(len(x), 10.0)]
    trial, covariance = x.T @ x / len(x), np.eye(x.shape[1]) / 10
    chosen: list[int] = []
    for _ in range(min(count, len(x))):
        reach = x @ covariance
        variance = 1 + np.einsum("ij,ij->i", reach, x)
        gain = np.einsum("ij,ij->i", reach @ trial, reach) / variance
        gain[chosen] = -np.inf
        chosen.append(best := int(np.argmax(gain)))
        covariance -= np.outer(reach[best], reach[best]) / variance[best]
    return chosen
