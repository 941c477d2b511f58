"""Tables as breeders save them: text in any usual encoding, or a workbook."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio

from ..lidar.io.csv_files import unescaped
from ..lidar.io.las import reading
from ..lidar.io.literal_paths import plain_input
from ..lidar.io.text_encoding import encoding_of
from ..lidar.io.vectors import Layer, read_layer, split_source
from ..messages import PhytomassError, listed, log

Rows = list[list[str]]

_TEXT, _SHEETS = (".csv", ".tsv", ".txt"), (".xlsx", ".ods")
_MEASURE = r"([mcdk]?m|[mk]?g|t|mg|ha|lbs?|bu|ac|in|ft|%|°c?|d|days?|plots?|plants?|dm|dw)"
_UNIT = re.compile(rf"[(\[].*[)\]]|({_MEASURE}(\^?[-−]?[123]|⁻?[¹²³])?[ /·.]*)+", re.IGNORECASE)


def read_sheets(source: Path) -> tuple[dict[str, Rows], str]:
    """Every row that is not blank, as text, for each sheet that has one. Also the delimiter."""
    path, chosen = split_source(source)
    with reading(path):
        if path.suffix.lower() in _SHEETS:
            sheets, delimiter = _workbook(path, chosen), ","
        else:
            content = path.read_bytes()
            text = content.decode(encoding_of(content)).removeprefix("\ufeff")
            lines = [line for line in text.splitlines(True) if not line.lower().startswith("sep=")]
            delimiter = max("\t;|,", key=lambda mark: _regularity(lines[:200], mark))
            sheets = {"": list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))}
    filled = {name: tidied for name, rows in sheets.items() if (tidied := _tidied(rows))}
    if not filled:
        raise PhytomassError(f"{path.name} is empty.")
    return filled, delimiter


def _workbook(path: Path, chosen: str | None) -> dict[str, Rows]:
    sheets = {}
    with plain_input(path) as file:
        for name in [chosen] if chosen else pyogrio.list_layers(file)[:, 0]:
            columns = pyogrio.raw.read(file, layer=name, HEADERS="DISABLE", FIELD_TYPES="STRING")[3]
            sheets[name] = [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
    return sheets


def _tidied(rows: Rows) -> Rows:
    rows = [[unescaped(cell.strip(" \t\r\n\xa0\x1a\u200b")) for cell in row] for row in rows]
    return [row for row in rows if any(row)]


def _regularity(lines: list[str], delimiter: str) -> int:
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    return max(widths.values(), default=0)


def read_table(source: Path | Layer, wanted: Sequence[str] = ()) -> Layer:
    """A table whose header is the first row to hold the most `wanted` names, on whichever sheet.

    Rows above it are titles.
    """
    if isinstance(source, Layer):
        return source
    path = split_source(source)[0]
    if path.suffix.lower() not in (*_TEXT, *_SHEETS):
        return read_layer(source)
    (sheets, delimiter), names = read_sheets(source), {name.lower() for name in wanted}

    def likeness(row: list[str]) -> tuple[int, int]:
        held = len(names & {cell.lower() for cell in row})
        return held, 0 if held else sum(map(bool, row))

    sheet = max(sheets, key=lambda name: max(map(likeness, sheets[name][:50])))
    if len(sheets) > 1:
        log.info("Of the sheets of %s, %s is read.", path.name, sheet)
    rows = sheets[sheet]
    header = max(rows[:50], key=likeness)
    below = rows[rows.index(header) + 1 :]
    body = [row for row in below if row != header and not _is_decoration(row)]
    for row in body:
        if any(row[len(header) :]):
            raise PhytomassError(
                f"{path.name} has a row with more cells than its header: "
                f"{delimiter.join(row)[:60]!r}. "
                "If it has decimal commas, separate the columns with semicolons."
            )
    body = [(row + [""] * len(header))[: len(header)] for row in body]
    if len(body) > 1 and _holds_units(body[0], body[1:]):
        units = listed(filter(None, body.pop(0)))
        log.info("The row under the header of %s holds units: %s.", path.name, units)
    columns = {
        name: pa.array([row[index] or None for row in body], pa.string())
        for index, name in enumerate(_distinct(header, names, path))
        if name
    }
    fields = pa.table(columns, metadata={"delimiter": delimiter})
    return Layer(path.name, fields, np.full(len(body), None))


def _is_decoration(row: list[str]) -> bool:
    """A comment, or a row of nothing but dashes and the like."""
    is_comment = row[0].startswith("#") and not any(row[1:])
    return is_comment or not any(character.isalnum() for cell in row for character in cell)


def _holds_units(first: list[str], rest: Rows) -> bool:
    """It has a unit, and no number, over the columns of numbers."""
    over_numbers = [
        cell
        for cell, column in zip(first, zip(*rest, strict=True), strict=True)
        if 2 * sum(bool(re.match(r"[-+]?\d", below)) for below in column) > sum(map(bool, column))
    ]
    has_number = any(re.match(r"[-+]?\d", cell) for cell in over_numbers)
    return not has_number and any(map(_UNIT.fullmatch, over_numbers))


def _distinct(header: list[str], wanted: set[str], path: Path) -> list[str]:
    """Columns of one name are numbered, unless it is a name that the job needs."""
    counts = Counter(name.lower() for name in header if name)
    if twice := [name for name in counts if counts[name] > 1 and name in wanted]:
        raise PhytomassError(f"{path.name} has more than one column named {listed(twice)}.")
    taken, names = set(counts), []
    for name in header:
        if counts[name.lower()] > 1:
            numbered = (f"{name}_{number}" for number in range(1, 2 * len(header)))
            name = next(each for each in numbered if each.lower() not in taken)
            taken.add(name.lower())
        names.append(name)
    return names
