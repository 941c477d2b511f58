"""Scores of a leaf-wood prediction, in percent, as in Van den Broeck et al. 2023."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def confusion_matrix(truth: NDArray[Any], predicted: NDArray[Any]) -> NDArray[np.int64]:
    """Counts by [true, predicted], leaf then wood. Points with any other true label are left out."""
    known = truth <= 1
    pairs = 2 * truth[known].astype(np.int64) + (predicted[known] == 1)
    return np.bincount(pairs, minlength=4).reshape(2, 2)


def scores(confusion: NDArray[np.int64]) -> dict[str, float | None]:
    """None where a score has no points. mIoU is over the classes in the truth or the prediction."""

    def percent(part: int, whole: int) -> float | None:
        return float(100 * part / whole) if whole else None

    result = {}
    for label, name in enumerate(("leaf", "wood")):
        right, true = confusion[label, label], confusion[label].sum()
        called = confusion[:, label].sum()
        result[f"{name}_precision"] = percent(right, called)
        result[f"{name}_recall"] = percent(right, true)
        result[f"{name}_iou"] = percent(right, true + called - right)
    overlaps = [iou for iou in (result["leaf_iou"], result["wood_iou"]) if iou is not None]
    return {
        "miou": float(np.mean(overlaps)) if overlaps else None,
        "accuracy": percent(confusion.trace(), confusion.sum()),
        **result,
    }
