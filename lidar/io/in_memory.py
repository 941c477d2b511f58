"""Clouds that a Python program holds: arrays, tables of points and laspy's LasData."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ...messages import PhytomassError
from .las import CHUNK, EVERYTHING, CloudFile, Fields
from .other_formats import ConvertedFile


class MemoryCloud:
    """A LasData, seen as a file. It is never changed."""

    def __init__(self, name: str, cloud: laspy.LasData) -> None:
        self.path, self.points, self.count = Path(name), cloud.points, len(cloud.points)
        # The points may have been filtered or moved since the header was read.
        self.header = header = copy.copy(cloud.header)
        header.scales, header.offsets = self.points.scales, self.points.offsets
        header.point_count = self.count
        if self.count:
            ends = np.array([[self.points[axis].min(), self.points[axis].max()] for axis in "XYZ"])
            header.mins, header.maxs = ends.T * header.scales + header.offsets

    def records(self, wanted: Fields = EVERYTHING) -> Iterator[laspy.ScaleAwarePointRecord]:
        header = self.header
        for start in range(0, self.count, CHUNK):
            array = self.points.array[start : start + CHUNK].copy()
            yield laspy.ScaleAwarePointRecord(
                array, self.points.point_format, header.scales, header.offsets
            )


def as_cloud_file(name: str, cloud: Any) -> CloudFile:
    """`cloud` is a LasData, an (n, 3) array, or a DataFrame with the columns x, y and z."""
    if isinstance(cloud, laspy.LasData):
        return MemoryCloud(name, cloud)
    if hasattr(cloud, "to_records"):
        cloud = cloud.select_dtypes(["number", "bool"]).astype(float).to_records(index=False)
    if not isinstance(cloud, np.ndarray):
        raise PhytomassError(
            f"{name} must be a path, an (n, 3) array, a LasData or a DataFrame of points, not "
            f"{type(cloud).__name__}."
        )
    if np.ma.is_masked(cloud):
        raise PhytomassError(f"{name} has masked values. Leave those points out first.")
    return ConvertedFile(Path(name), np.asarray(cloud))
