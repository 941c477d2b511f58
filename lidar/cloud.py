"""One cloud, in one file or in tiles, streamed as chunks in local metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
from numpy.typing import NDArray

from .. import PhytomassError
from .common import Array, Progress, kernel, no_progress
from .frame import Frame, find_frame, parse_crs
from .las import GEOMETRY, CloudFile
from .sources import open_file, refuse_repeats

PLANT, GROUND, BUILT, NOISE = range(4)  # PLANT takes in the unclassified
_KINDS = np.full(256, PLANT, np.uint8)
_KINDS[2], _KINDS[[6, 9, 10, 11, 17]], _KINDS[[7, 18]] = GROUND, BUILT, NOISE
MOST_EXTENT = 5e6  # metres


@dataclass(frozen=True)
class Chunk:
    records: laspy.ScaleAwarePointRecord
    xyz: Array  # (n, 3) local metres
    kinds: NDArray[np.uint8]


@dataclass(frozen=True)
class Cloud:
    files: list[CloudFile]
    frame: Frame

    @property
    def name(self) -> str:
        first = self.files[0].path
        return first.name if len(self.files) == 1 else first.absolute().parent.name

    @property
    def count(self) -> int:
        return sum(file.header.point_count for file in self.files)

    def boxes(self) -> Array:
        """What each file's header claims, in local metres: (files, low and high, 3)."""
        corners = np.array([[file.header.mins, file.header.maxs] for file in self.files])
        return np.asarray((corners - self.frame.origin) * self.frame.units)

    def chunks(
        self, progress: Progress = no_progress, wanted: laspy.DecompressionSelection = GEOMETRY
    ) -> Iterator[Chunk]:
        done, count = 0, self.count
        for file, box in zip(self.files, self.boxes(), strict=True):
            for records in file.records(wanted):
                xyz, seen = _to_metres(
                    records.X,
                    records.Y,
                    records.Z,
                    records.scales,
                    records.offsets,
                    self.frame.origin,
                    self.frame.units,
                )
                _check_plausible(file, box, seen, xyz)
                kinds = _KINDS[np.asarray(records.classification)]
                kinds[np.asarray(records.withheld, bool)] = NOISE
                yield Chunk(records, xyz, kinds)
                done += len(records)
                progress(done / count)


def open_cloud(
    paths: list[Path],
    *,
    crs: str | None = None,
    units: str | None = None,
    merge: bool = False,
    plots_crs: pyproj.CRS | None = None,
    allow_empty: bool = False,
) -> Cloud:
    opened = [open_file(path) for path in paths]
    files = [file for file in opened if file.header.point_count]
    if not files and not (allow_empty and opened):
        raise PhytomassError(f"{paths[0] if paths else 'The input'} has no points.")
    if not merge and files:
        refuse_repeats(files)
    files = files or opened
    return Cloud(files, find_frame(files, parse_crs(crs), units, plots_crs))


def _check_plausible(file: CloudFile, claimed: Array, seen: Array, xyz: Array) -> None:
    if np.abs(seen).max() > 2 * MOST_EXTENT:
        raise PhytomassError(
            f"{file.path} spans {np.abs(seen).max() / 1000:,.0f} km or has a damaged header; "
            f"the limit is {2 * MOST_EXTENT / 1000:,.0f} km."
        )
    sides = claimed[1] - claimed[0]
    beyond, margin = np.maximum(claimed[0] - seen[0], seen[1] - claimed[1]), 0.5 * sides + 0.1
    if not sides.any() or (beyond <= margin).all():
        return
    # There is no checksum. Damage sends the rest of a LAZ chunk far astray, and a point or two of a
    # LAS; when more of a LAS is outside, its header is merely stale.
    astray = ((xyz < claimed[0] - margin) | (xyz > claimed[1] + margin)).any(axis=1).sum()
    if file.header.are_points_compressed or astray <= min(20, len(xyz) // 100):
        raise PhytomassError(
            f"{file.path} is damaged, or its header is stale: points lie {beyond.max():,.1f} m "
            "outside its stated bounds. Copy or export it again."
        )


@kernel
def _to_metres(x: Any, y: Any, z: Any, scales: Any, offsets: Any, origin: Any, units: Any) -> Any:
    xyz, seen = np.empty((len(x), 3)), np.empty((2, 3))
    for axis, stored in enumerate((x, y, z)):
        scale, offset, start, unit = scales[axis], offsets[axis], origin[axis], units[axis]
        least = most = stored[0]
        for point in range(len(x)):
            least, most = min(least, stored[point]), max(most, stored[point])
            xyz[point, axis] = (stored[point] * scale + offset - start) * unit
        seen[0, axis] = (least * scale + offset - start) * unit
        seen[1, axis] = (most * scale + offset - start) * unit
    return xyz, seen
