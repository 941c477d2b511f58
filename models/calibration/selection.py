"""Choose the plots whose cutting would teach a calibration most."""

import numpy as np

from .linear import Array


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
