"""Write the wood points alone, in one file or in a file for each tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ..compute.buckets import Buckets
from ..lidar.io.writing import CloudOutput, Write, file_names
from ..messages import text_of
from .stand import Membership


@contextmanager
def wood_files(
    path: Path, name: str, header: laspy.LasHeader, members: Membership | None, *, several: bool
) -> Iterator[Write]:
    """Gives a function to call with all of the cloud's classified records, in their order."""
    layout = header.point_format.dtype()
    raw = np.dtype((np.void, layout.itemsize))  # numpy copies this far faster than a record
    if members is None:
        with CloudOutput(path, several=several).writer(name, header) as write:
            yield lambda records: write(records.view(raw)[records["wood"] == 1].view(layout))
        return
    buckets, start = Buckets(raw), 0

    def add(records: NDArray[Any]) -> None:
        nonlocal start
        numbers = members.numbers[start : (start := start + len(records))]
        picks = np.flatnonzero((records["wood"] == 1) & (numbers > 0))
        buckets.add(numbers[picks], records.view(raw), picks)

    yield add
    output = CloudOutput(path, several=True)
    files = file_names([f"{name}_{text_of(each)}" for each in members.ids])
    for number in buckets.counts()[0].tolist():
        with output.writer(files[number - 1], header) as write:
            write(buckets.fetch(number).view(layout))
