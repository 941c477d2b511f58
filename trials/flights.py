"""Tell a folder of dated flights from a folder of one scan's tiles."""

from collections.abc import Sequence
from datetime import date
from itertools import combinations
from pathlib import Path

import numpy as np

from ..lidar.frame import file_crs
from ..lidar.io.sources import (
    CloudList,
    Member,
    Source,
    is_collection,
    members_of,
    names_of,
    open_file,
)
from ..messages import PhytomassError, listed
from .dates import date_in, dates_of


def dated_flights(
    source: Source, dates: str | None, besides: Sequence[Path]
) -> dict[date, CloudList]:
    """By rising date, or empty if it is one scan. A flight is a file, several files or a folder."""
    parts = _parts(source, besides) if is_collection(source) else []
    if dates:
        names = [name for name, _ in parts] or [source.name]
        days: Sequence[date | None] = dates_of(names, dates)
        parts = parts or [(source.name, members_of(source))]
    else:
        days = [date_in(name) for name, _ in parts]
    flights: dict[date, list[tuple[str, list[Member]]]] = {}
    for day, part in zip(days, parts, strict=True):
        if day:
            flights.setdefault(day, []).append(part)
    members = {day: [m for _, own in flights[day] for m in own] for day in sorted(flights)}
    if not dates and (len(flights) < 2 or not _repeat(list(members.values()))):
        return {}
    if undated := [name for (name, _), day in zip(parts, days, strict=True) if not day]:
        raise PhytomassError(
            f"{source.name} holds flights of several dates, but {listed(undated)} has no date as "
            "year-month-day in its name. Rename it, move it, or give it as TERRAIN."
        )
    return {
        day: CloudList(flights[day][0][0], [str(day)] * len(own), own, is_one_cloud=True)
        for day, own in members.items()
    }


def dated_files(folder: Path, suffix: str, days: Sequence[date | None]) -> dict[date | None, Path]:
    """The folder's one file for each of the `days`."""
    if None in days:
        raise PhytomassError(
            f"{folder} is a folder, which needs a folder of dated flights as INPUT."
        )
    files = [each for each in sorted(folder.glob(f"[!.]*{suffix}")) if date_in(each.name) in days]
    found: dict[date | None, Path] = dict(
        zip(dates_of([f.name for f in files], None), files, strict=True)
    )
    if lacking := [day for day in days if day not in found]:
        raise PhytomassError(
            f"{folder.name} has no {suffix} file with the date {listed(lacking)} in its name. Give "
            "each flight one; a copy of another date's will do."
        )
    return found


def _parts(source: Source, besides: Sequence[Path]) -> list[tuple[str, list[Member]]]:
    """Each name, and its files. A folder's dated folders count if it has no cloud of its own."""
    try:
        members = members_of(source, besides=besides)
        is_notes = all(isinstance(m, Path) and m.suffix.lower() == ".csv" for m in members)
        folders = _dated_folders(source, besides) if is_notes else []
    except PhytomassError:
        if not (folders := _dated_folders(source, besides)):
            raise
    if folders:
        return [(each.name, members_of(each, besides=besides)) for each in folders]
    return [(name, [each]) for name, each in zip(names_of(source, members), members, strict=True)]


def _dated_folders(source: Source, besides: Sequence[Path]) -> list[Path]:
    others = {path.resolve() for path in besides}
    found = sorted(source.glob("[!.]*/")) if isinstance(source, Path) else []
    return [
        each
        for each in found
        if each.is_dir() and date_in(each.name) and each.resolve() not in others
    ]


def _repeat(flights: list[list[Member]]) -> bool:
    """Whether two dates show much the same ground. The tiles of one survey may have several too."""
    boxes, systems = [], []
    for members in flights:
        files = [open_file(member) for member in members]
        boxes.append(np.array([[file.header.mins[:2], file.header.maxs[:2]] for file in files]))
        systems.append(file_crs(files[0]))
        if len(boxes) > 1 and _overlap(*boxes[-2:]):
            return True
    differ = any(a and b and not a.to_2d().equals(b.to_2d()) for a, b in combinations(systems, 2))
    return differ or any(_overlap(*pair) for pair in combinations(boxes, 2))


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    """Each is (files, low and high, 2)."""
    sides = np.minimum(one[:, None, 1], other[:, 1]) - np.maximum(one[:, None, 0], other[:, 0])
    least = min(np.ptp(each, axis=1).prod(axis=1).sum() for each in (one, other))
    return bool(sides.clip(0).prod(axis=2).sum() > 0.6 * least)
