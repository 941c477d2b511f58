"""The inputs that only Python can give: arrays, LasData, DataFrames, models and lists of tiles."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...lidar.io.in_memory import as_cloud_file
from ...lidar.io.sources import CloudList, Member, cloud_name
from ...messages import PhytomassError
from ...models.files import ModelFile


def as_clouds(key: str, value: Any) -> CloudList:
    """One cloud in memory; or a list of clouds and paths, or a dict that names them."""
    if isinstance(value, Iterator) and not (value := list(value)):  # such as Path.glob's
        raise PhytomassError(f"{key} has no clouds.")
    if isinstance(value, Mapping):
        members = [_as_member(f"{key} {name}", item) for name, item in value.items()]
        return CloudList(key, list(map(str, value)), members)
    if not isinstance(value, (list, tuple)):
        return CloudList(key, [key.lower()], [as_cloud_file(key, value)], is_one_cloud=True)
    members = [_as_member(f"{key} {number}", item) for number, item in enumerate(value, 1)]
    names = [
        cloud_name(member) if isinstance(member, Path) else str(number)
        for number, member in enumerate(members, 1)
    ]
    return CloudList(key, names, members)


def _as_member(name: str, item: Any) -> Member:
    is_path = isinstance(item, (str, os.PathLike))
    return Path(item).expanduser() if is_path else as_cloud_file(name, item)


def as_model(key: str, value: Any) -> ModelFile:
    if not isinstance(value, ModelFile):
        raise PhytomassError(
            f"{key} must be a path, or a model that training gave, not {type(value).__name__}."
        )
    return value
