"""Clouds as delimited text, as scanners, CloudCompare, R and spreadsheets save them."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...messages import log
from .text_encoding import encoding_of

Columns = dict[str, NDArray[Any]]

_NUMBER = re.compile(r"(?i)[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)|na|#?n/a|null|")
_COMMENT = re.compile(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))")  # #DIV/0! is a spreadsheet's error
_WORDS = {"leaf": 0.0, "wood": 1.0, **dict.fromkeys(("", "na", "n/a", "#n/a", "null"), np.nan)}
_AXES = {"easting": "x", "northing": "y", "elevation": "z"}
_MOST_TITLE_LINES = 100


def text_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as start:
        encoding = encoding_of(start.read(2**14))
    with path.open(encoding=encoding) as stream:
        yield stream.readline().removeprefix("\ufeff")
        yield from stream


def parse_text(text: Iterator[str], name: str) -> Iterator[Columns]:
    """Batches of columns by name, with x, y and z among them."""
    opening = list(islice(text, _MOST_TITLE_LINES))
    start = next((row for row, line in enumerate(opening) if _is_data(line)), None)
    if start is None:
        raise ValueError("it has no line of x, y and z numbers near its top.")
    delimiter = _delimiter(opening[start])
    first = _cells(opening[start], delimiter)
    for number, line in enumerate(opening[:start], 1):
        cells = [] if _is_blank(line) else _cells(line, delimiter)
        if 2 * sum(bool(cell and _NUMBER.fullmatch(cell)) for cell in cells) > len(cells) > 1:
            raise ValueError(
                f"line {number} is neither a header nor a point: {line.strip()[:60]!r}"
            )
    names = _names(opening[:start], delimiter, first)
    used = [
        column
        for column, cell in enumerate(first)
        if names[column] and (_NUMBER.fullmatch(cell) or cell.lower() in _WORDS)
    ]
    if ignored := [each for column, each in enumerate(names) if each and column not in used]:
        log.warning("%s: columns of text are left out: %s", name, ", ".join(ignored))
    if not {"x", "y", "z"} <= {names[column] for column in used}:
        line = opening[start].strip()[:60]
        raise ValueError(f"line {start + 1} does not have numbers for x, y and z: {line!r}")
    lines, number = chain(opening[start:], text), start + 1
    while batch := list(islice(lines, 250_000)):
        values = _parse(batch, number, delimiter, len(first), used)
        yield {names[column]: values[:, index] for index, column in enumerate(used)}
        number += len(batch)


def _delimiter(line: str) -> str | None:
    """None for runs of blanks."""
    for mark in ";|\t":
        if line.count(mark) >= 2:
            return mark
    has_commas = re.search(r',[\s"]|",', line) or ("," in line and "." in line)
    return "," if has_commas or len(line.split()) < 3 else None


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = np.loadtxt([line], str, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
    return [str(cell).strip(' "') for cell in cells]


def _is_blank(line: str) -> bool:
    return bool(_COMMENT.match(line)) or not line.strip(' \t\n,;|"`-\x1a')


def _is_data(line: str) -> bool:
    if _is_blank(line):
        return False
    cells = [cell for cell in _cells(line, _delimiter(line)) if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return numbers >= 3 and 2 * numbers >= len(cells)


def _names(above: list[str], delimiter: str | None, first: list[str]) -> list[str]:
    """From the nearest line above the data that names x, y and z; else those come first."""
    for line in reversed(above):
        line = line.lstrip("#/ ").rstrip("\n")
        for mark in (delimiter, None, ",") if line.strip() else ():
            names = [_axis(name) for name in _cells(line, mark)]
            if not {"x", "y", "z"} <= set(names):
                continue
            if len(names) == len(first) - 1:  # an empty last column, or R's row names
                names = [*names, ""] if first[-1] == "" else ["", *names]
            if len(names) != len(first) or any(names.count(axis) > 1 for axis in "xyz"):
                raise ValueError(
                    f"its header names {', '.join(names)}, but its rows have {len(first)} columns. "
                    "If it has decimal commas, separate the columns with semicolons."
                )
            return names
    filled = [column for column, cell in enumerate(first) if cell]
    if delimiter == "," and len(filled) >= 6 and not any("." in cell for cell in first):
        raise ValueError("its commas may be decimal commas or separators. Add a header: x,y,z,…")
    given = dict(zip(filled, bare_names(len(filled)), strict=True))
    return [given.get(column, "") for column in range(len(first))]


def bare_names(count: int) -> list[str]:
    """For columns that have no header."""
    return ["x", "y", "z", *(f"column{number + 1}" for number in range(3, count))]


def _axis(name: str) -> str:
    bare = re.sub(r"\s*[(\[].*", "", name).lower()  # "X (m)"
    return _AXES.get(bare, bare) if bare in ("x", "y", "z", *_AXES) else name


def _parse(
    lines: list[str], number: int, delimiter: str | None, width: int, used: list[int]
) -> NDArray[np.float64]:
    text = "".join(lines)
    if "," in text and (delimiter != "," or '"' in text):
        inner = text if delimiter != "," else "".join(re.findall(r'"[^"]*"', text))
        if re.search(r"\d,\d", inner) and re.search(r"\d\.\d", text):
            raise ValueError(
                "its numbers hold both commas and points. Save it without thousands separators."
            )
    if delimiter != ",":
        text = text.replace(",", ".")
    try:
        values = np.loadtxt(
            text.split("\n"), comments=None, delimiter=delimiter, quotechar='"', ndmin=2
        )
        if values.shape[1] == width:
            return values[:, used]
    except ValueError:
        pass  # Line by line is slow, but takes words and gaps, and can say where a fault is.
    rows = []
    for at, line in enumerate(lines, number):
        if _is_blank(line):
            continue
        cells = (
            _cells(line, delimiter) if '"' in line else [c.strip() for c in line.split(delimiter)]
        )
        try:
            if len(cells) != width:
                raise ValueError
            rows.append([_value(cells[column]) for column in used])
        except ValueError:
            raise ValueError(
                f"line {at} is not {width} columns of numbers: {line.strip()[:60]!r}"
            ) from None
    return np.array(rows).reshape(-1, len(used))


def _value(cell: str) -> float:
    return _WORDS[cell.lower()] if cell.lower() in _WORDS else float(cell.replace(",", "."))
