"""Leica's PTS: one scan or several, each a count and then that many lines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .text_cloud import Columns, parse_text, text_lines

_COLOURS = ("Red", "Green", "Blue")
_FURTHER = {4: ("Intensity",), 6: _COLOURS, 7: ("Intensity", *_COLOURS)}  # by the count of columns


def read_pts(path: Path) -> Iterator[Columns]:
    offset = None
    for columns in parse_text(_without_counts(text_lines(path)), path.name):
        further = _FURTHER.get(min(len(columns), 7), ())
        names = {f"column{number}": name for number, name in enumerate(further, 4)}
        columns = {names.get(name, name): values for name, values in columns.items()}
        if (intensity := columns.get("Intensity")) is not None:
            if offset is None:  # Leica's run from -2048, and other programs' from 0 to 1
                offset = 2048 * bool((intensity == np.round(intensity)).all())
            columns["Intensity"] = intensity + offset
        yield columns


def _without_counts(lines: Iterator[str]) -> Iterator[str]:
    """Counts become blank, so that the lines keep their numbers."""
    claimed = held = 0
    for line in lines:
        bare = line.strip()
        if bare.isdigit():
            claimed += int(bare)
            yield "\n"
        else:
            held += bool(bare)
            yield line
    if held < claimed:
        raise ValueError(
            f"it is truncated: it claims {claimed:,} points and holds {held:,}. Copy or export it "
            "again."
        )
