"""Scores of leaf and wood, in percent, as in Van den Broeck et al. 2023."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.array_types import Array, Bytes, Integers
from .classifier import Classifier
from .defaults import THRESHOLD
from .labels import LabelledTree

ALL = "all trees"
PARTS = ("whole", "crown")
_OUTCOMES = ("leaf_as_leaf", "leaf_as_wood", "wood_as_leaf", "wood_as_wood")
_MOST_DRAWN = 150_000  # points


@dataclass(frozen=True)
class TreeScore:
    name: str
    confusion: dict[str, Integers]  # for each of PARTS
    side_view: Array | None = None  # (n, 3): x, z, and 2 · true label + predicted label

    @property
    def miou(self) -> float:
        return scores(self.confusion["whole"])["miou"] or 0.0


def predicted_labels(classifier: Classifier, tree: LabelledTree) -> Bytes:
    """Exactly as `leafwood` would give them."""
    return classifier.classify(tree.cloud).labels(THRESHOLD)


def score_tree(tree: LabelledTree, predicted: Bytes, *, draw: bool = False) -> TreeScore:
    # A leaf or wood point that was called ground is wrong, whichever it is.
    predicted = np.where(predicted <= 1, predicted, tree.labels != 1)
    # The crown is what lies above the lowest twentieth of the true leaves.
    leaves = tree.xyz[tree.labels == 0, 2]
    crown = tree.xyz[:, 2] >= (np.percentile(leaves, 5) if len(leaves) else np.inf)
    confusion = {
        "whole": confusion_matrix(tree.labels, predicted),
        "crown": confusion_matrix(tree.labels[crown], predicted[crown]),
    }
    if not draw:
        return TreeScore(tree.name, confusion)
    some = slice(None, None, len(predicted) // _MOST_DRAWN + 1)
    view = np.c_[tree.xyz[some, ::2], 2.0 * tree.labels[some] + predicted[some]]
    return TreeScore(tree.name, confusion, view)


def together(trees: Sequence[TreeScore]) -> TreeScore:
    return TreeScore(ALL, {part: np.sum([t.confusion[part] for t in trees], 0) for part in PARTS})


def headline(trees: Sequence[TreeScore]) -> dict[str, float | None]:
    whole, crown = map(scores, together(trees).confusion.values())
    mean = float(np.mean([tree.miou for tree in trees]))
    return {
        "miou": whole["miou"],
        "mean_miou": mean,
        "crown_miou": crown["miou"],
        "accuracy": whole["accuracy"],
    }


def score_columns(trees: Sequence[TreeScore]) -> dict[str, list[Any]]:
    """A row for each tree and part."""
    rows: list[dict[str, Any]] = [
        {"tree": tree.name, "part": part, **scores(matrix)}
        | dict(zip(_OUTCOMES, matrix.ravel(), strict=True))
        for tree in trees
        for part, matrix in tree.confusion.items()
    ]
    return {key: [np.nan if row[key] is None else row[key] for row in rows] for key in rows[0]}


def confusion_matrix(truth: Integers, predicted: Integers) -> Integers:
    """Counts by [true, predicted], leaf then wood. Points with any other true label are left out."""
    known = truth <= 1
    pairs = 2 * truth[known].astype(np.int64) + (predicted[known] == 1)
    return np.bincount(pairs, minlength=4).reshape(2, 2)


def scores(confusion: Integers) -> dict[str, float | None]:
    """None where a score has no points. mIoU is over the classes that are in the truth."""

    def percent(part: int, whole: int) -> float | None:
        return float(100 * part / whole) if whole else None

    result = {}
    for label, name in enumerate(("leaf", "wood")):
        right, true = confusion[label, label], confusion[label].sum()
        called = confusion[:, label].sum()
        result[f"{name}_precision"] = percent(right, called)
        result[f"{name}_recall"] = percent(right, true)
        result[f"{name}_iou"] = percent(right, true + called - right) if true else None
    overlaps = [iou for iou in (result["leaf_iou"], result["wood_iou"]) if iou is not None]
    return {
        "miou": float(np.mean(overlaps)) if overlaps else None,
        "accuracy": percent(confusion.trace(), confusion.sum()),
        **result,
    }


def isolation_scores(truth: Integers, found: Integers) -> tuple[float, float]:
    """F1 and the true trees' mean IoU, as shares, from each point's tree or 0.

    A tree is found at an IoU over a half. A segment that lies mostly on no tree is ignored.
    """
    rows, columns = (np.unique(np.r_[0, ids], return_inverse=True)[1][1:] for ids in (truth, found))
    shared = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(shared, (rows, columns), 1)
    unions = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    best = (shared[1:, 1:] / unions[1:, 1:]).max(axis=1, initial=0)
    segments = (shared[0, 1:] <= shared[1:, 1:].sum(axis=0)).sum()
    return float(2 * (best > 0.5).sum() / (segments + len(best))), float(best.mean())
