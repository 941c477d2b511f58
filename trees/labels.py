"""Labelled trees, read whole."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Array
from ..lidar.cloud import PLANT, Cloud, CloudSource
from ..lidar.io.las import EVERYTHING
from ..messages import PhytomassError, listed, log
from ..models.randlanet.architecture import UNLABELLED

MOST_POINTS = 50_000_000  # in one labelled file


@dataclass(frozen=True)
class LabelledTree:
    name: str
    cloud: Cloud
    xyz: Array  # local metres
    labels: NDArray[np.uint8]


def read_labels(cloud: Cloud, field: str) -> NDArray[np.uint8]:
    """0 and 1 as they are; UNLABELLED for any other value, and for ground and noise."""
    parts, others = [], set()
    for chunk in cloud.chunks(wanted=EVERYTHING):
        values = np.asarray(chunk.records[field], float)
        known = (values == 0) | (values == 1)
        others |= set(np.unique(values[~known & np.isfinite(values)])[:20].tolist()) - {
            -1,
            UNLABELLED,
        }
        parts.append(np.where(known & (chunk.kinds == PLANT), values, UNLABELLED).astype(np.uint8))
    labels = np.concatenate(parts)
    odd = listed(f"{value:g}" for value in sorted(others))
    if (labels == UNLABELLED).all() or (
        others and not ((labels == 0).any() and (labels == 1).any())
    ):
        raise PhytomassError(
            f"{field} of {cloud.name} must be 0 for leaf and 1 for wood, but holds "
            f"{odd or 'neither'}."
        )
    if others:
        log.warning("%s: points whose %s is %s are left out.", cloud.name, field, odd)
    return labels


def read_tree(source: CloudSource, label_field: str | None) -> LabelledTree:
    cloud = source.open()
    if cloud.count > MOST_POINTS:
        raise PhytomassError(
            f"{cloud.name} has {cloud.count:,} points; a labelled file may have {MOST_POINTS:,}."
        )
    field = cloud.dimension(*([label_field] if label_field else ["label", "column4"]))
    xyz = np.concatenate([chunk.xyz for chunk in cloud.chunks()])
    return LabelledTree(source.name, cloud, xyz, read_labels(cloud, field))
