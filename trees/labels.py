"""Labelled trees as people have them: in a dimension, in the classes, or as a file of each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..compute.array_types import Array, Bytes
from ..lidar.cloud import PLANT, Cloud, CloudSource
from ..lidar.io.las import EVERYTHING
from ..lidar.io.sources import Member, cloud_name
from ..messages import PhytomassError, listed, log
from ..models.randlanet.architecture import LEAF, UNLABELLED, WOOD

MOST_POINTS = 50_000_000  # in one labelled tree
_NO_LABEL = (-1, UNLABELLED)
_USUAL_FIELDS = ("label", "scalar_label", "column4")
_PART = re.compile(r"(?i:(?P<leaf>leaves|leafs?|foliage)|woody?)(?![a-z])")


@dataclass(frozen=True)
class LabelledTree:
    name: str
    cloud: Cloud
    xyz: Array  # local metres
    labels: Bytes


@dataclass(frozen=True)
class Coding:
    """The user's LABEL_FIELD, LEAF_LABELS and WOOD_LABELS."""

    field: str | None = None
    leaf: tuple[float, ...] = ()
    wood: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.leaf) != bool(self.wood):
            raise PhytomassError("Give both LEAF_LABELS and WOOD_LABELS, or neither.")
        if both := set(self.leaf) & set(self.wood):
            raise PhytomassError(f"{min(both):g} is in both LEAF_LABELS and WOOD_LABELS.")


def read_trees(sources: Sequence[CloudSource], coding: Coding) -> Iterator[LabelledTree]:
    """One at a time, from sources that were `paired`."""
    of_one_class: dict[int, str] = {}
    for source in sources:
        tree = _read_tree(source, coding)
        present = [label for label in (LEAF, WOOD) if (tree.labels == label).any()]
        if len(present) == 1:
            of_one_class[present[0]] = tree.name
        # Leaves with no wood among them are far easier to class than a tree.
        if len(of_one_class) == 2:
            raise PhytomassError(
                f"{of_one_class[LEAF]} holds only leaf and {of_one_class[WOOD]} only wood, so they "
                "may be the halves of a tree. Name such files NAME_leaf and NAME_wood, or set "
                "MERGE to join all the files."
            )
        yield tree


def paired(sources: Sequence[CloudSource]) -> list[CloudSource]:
    """Files such as oak_leaf and oak_wood make one tree."""
    groups: dict[str, list[CloudSource]] = {}
    for source in sources:
        word = _last_word(source.name)
        name = (
            re.sub(r"[\W_]+", "_", source.name[: word.start()] + source.name[word.end() :])
            if word
            else None
        )
        groups.setdefault(f"/{source.name}" if name is None else name.strip("_"), []).append(source)
    trees = []
    for name, group in groups.items():
        members = [member for source in group for member in source.members]
        if len(group) > 1 and _are_halves(members):
            group = [replace(group[0], name=name or "tree", members=members, merge=True)]
        trees += group
    return trees


def _last_word(name: str) -> re.Match[str] | None:
    """For leaf or wood. The last one counts, as in redwood_leaf."""
    return next(reversed(list(_PART.finditer(name))), None)


def _label_in_name(member: Member) -> int | None:
    word = _last_word(cloud_name(member if isinstance(member, Path) else member.path))
    return None if word is None else LEAF if word["leaf"] else WOOD


def _are_halves(members: Sequence[Member]) -> bool:
    return set(map(_label_in_name, members)) == {LEAF, WOOD}


def _read_tree(source: CloudSource, coding: Coding) -> LabelledTree:
    cloud = source.open()
    if cloud.count > MOST_POINTS:
        raise PhytomassError(
            f"{source.name} has {cloud.count:,} points; a labelled tree may have {MOST_POINTS:,}."
        )
    if _are_halves(source.members) and not coding.field:
        log.info("%s takes its labels from the names of its files.", source.name)
        by_file = np.array([_label_in_name(file) for file in cloud.files], np.uint8)
        labels = by_file.repeat([file.count for file in cloud.files])
    else:
        field = _label_dimension(cloud, coding)
        labels = _decode(_values(cloud, field), f"{field} of {cloud.name}", coding)
        if field == "classification":  # then a 2 or a 7 is no longer ground or noise
            cloud = replace(cloud, plant_classes=(*coding.leaf, *coding.wood))
    parts = [(chunk.xyz, chunk.kinds) for chunk in cloud.chunks()]
    xyz, kinds = map(np.concatenate, zip(*parts, strict=True))
    labels[kinds != PLANT] = UNLABELLED
    if (labels == UNLABELLED).all():
        raise PhytomassError(
            f"Every labelled point of {source.name} is classed as ground or noise."
        )
    return LabelledTree(source.name, cloud, xyz, labels)


def read_predictions(cloud: Cloud, field: str, coding: Coding) -> Bytes:
    """Another tool's labels: 0 and 1 like those of `leafwood`, or else coded as the true ones are."""
    values = _values(cloud, cloud.dimension(field))
    is_plain = not _others(values, (0, 1))
    return _decode(values, f"{field} of {cloud.name}", Coding() if is_plain else coding)


def _label_dimension(cloud: Cloud, coding: Coding) -> str:
    if coding.field:  # CloudCompare's prefix is dropped as a file is read
        return cloud.dimension(coding.field, re.sub(r"(?i)^scalar_", "", coding.field))
    try:
        return cloud.dimension(*_USUAL_FIELDS, *(["classification"] if coding.leaf else []))
    except PhytomassError as error:
        raise PhytomassError(
            f"{error} Set LABEL_FIELD, or for classification codes LEAF_LABELS and WOOD_LABELS."
        ) from None


def _values(cloud: Cloud, field: str) -> Array:
    return np.concatenate(
        [np.asarray(c.records[field], float) for c in cloud.chunks(wanted=EVERYTHING)]
    )


def _others(values: Array, known: Sequence[float]) -> str:
    """The values that are neither `known` nor a usual mark of no label, as a list in words."""
    odd = values[np.isfinite(values) & ~np.isin(values, [*known, *_NO_LABEL])]
    return listed(f"{value:g}" for value in np.unique(odd)[:20])


def _decode(values: Array, subject: str, coding: Coding) -> Bytes:
    leaf, wood = coding.leaf or (0,), coding.wood or (1,)
    labels = np.select([np.isin(values, leaf), np.isin(values, wood)], [LEAF, WOOD], UNLABELLED)
    others = _others(values, (*leaf, *wood))
    if not coding.leaf and (others or (labels == UNLABELLED).all()):
        raise PhytomassError(
            f"{subject} must be 0 for leaf and 1 for wood, but holds {others or 'neither'}. Say "
            "which values mean what with LEAF_LABELS and WOOD_LABELS."
        )
    if (labels == UNLABELLED).all():
        raise PhytomassError(
            f"{subject} holds {others or 'no label'}, and nothing in LEAF_LABELS or WOOD_LABELS."
        )
    if others:
        log.info("Points whose %s is %s are left out.", subject, others)
    return labels.astype(np.uint8)
