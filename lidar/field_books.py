"""Tables as breeders save them, their numbers, and their join to plots."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio

from .. import PhytomassError
from .common import Array, listed, log
from .las import reading
from .vectors import Layer, read_layer, split_source, unescaped

_TEXT, _SHEETS = (".csv", ".tsv", ".txt"), (".xlsx", ".ods")
_MISSING = {"", "na", "n/a", "nan", "null", "none", ".", "-", "#n/a"}
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})+({re.escape(other)}\d+)?")
    for mark, other in (",.", ".,")
}


def read_rows(source: Path) -> tuple[list[list[str]], str]:
    """Every row that is not blank, as text, and the delimiter."""
    path, sheet = split_source(source)
    with reading(path):
        if path.suffix.lower() in _SHEETS:
            columns = pyogrio.raw.read(
                path, layer=sheet or 0, HEADERS="DISABLE", FIELD_TYPES="STRING"
            )[3]
            rows, delimiter = (
                [[cell or "" for cell in row] for row in zip(*columns, strict=True)],
                ",",
            )
        else:
            try:
                lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
            except UnicodeDecodeError:
                raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8.") from None
            lines = [line for line in lines if not line.lower().startswith("sep=")]
            delimiter = max("\t;|,", key=lambda mark: _regularity(lines[:200], mark))
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=False))
    rows = [[unescaped(cell.strip(" \t\r\n\xa0\x1a\u200b")) for cell in row] for row in rows]
    return [row for row in rows if any(row)], delimiter


def _regularity(lines: list[str], delimiter: str) -> int:
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    return max(widths.values(), default=0)


def read_table(source: Path, wanted: Sequence[str] = ()) -> Layer:
    """A table whose header is the first row to hold the `wanted` names; rows above it are titles."""
    path = split_source(source)[0]
    if path.suffix.lower() not in (*_TEXT, *_SHEETS):
        return read_layer(source)
    rows, delimiter = read_rows(source)
    if not rows:
        raise PhytomassError(f"{path.name} is empty.")
    names = {name.lower() for name in wanted}

    def likeness(row: list[str]) -> tuple[int, int]:
        return len(names & {cell.lower() for cell in row}), 0 if names else sum(map(bool, row))

    header = max(rows[:50], key=likeness)
    body = [
        row
        for row in rows[rows.index(header) + 1 :]
        if row != header and not (row[0].startswith("#") and not any(row[1:]))
    ]
    for row in body:
        if any(row[len(header) :]):
            raise PhytomassError(
                f"{path.name} has a row with more cells than its header: "
                f"{delimiter.join(row)[:60]!r}. "
                "If it has decimal commas, separate the columns with semicolons."
            )
    if twice := [n for n, count in Counter(c.lower() for c in header if c).items() if count > 1]:
        raise PhytomassError(f"{path.name} has more than one column named {listed(twice)}.")
    columns = {
        name: pa.array(
            [row[index] or None if index < len(row) else None for row in body], pa.string()
        )
        for index, name in enumerate(header)
        if name
    }
    return Layer(
        path.name, pa.table(columns, metadata={"delimiter": delimiter}), np.full(len(body), None)
    )


def numbers(table: Layer, field: str) -> Array:
    """A field as numbers, NaN where missing. The decimal mark is told from the whole column."""
    cells = [text_of(value).replace("\u2212", "-") for value in table.values(field)]
    cells = [re.sub(r"(?<=\d)[ \xa0\u202f'’](?=\d{3}\b)", "", cell) for cell in cells]
    present = [cell for cell in cells if cell.lower() not in _MISSING]
    readings = {}
    for decimal, thousands in (".,", ",."):
        bare = {
            c: c.replace(thousands, "") if _GROUPED[thousands].fullmatch(c) else c for c in present
        }
        if all(_PLAIN.fullmatch(text) and thousands not in text for text in bare.values()):
            readings[decimal] = {cell: float(text.replace(",", ".")) for cell, text in bare.items()}
    where = f"The field {field} of {table.name}"
    if not readings:
        odd = next((cell for cell in present if not _PLAIN.fullmatch(cell)), None)
        problem = (
            f"holds {odd!r}, which is not a number" if odd else "mixes decimal points and commas"
        )
        raise PhytomassError(f"{where} {problem}.")
    if len(readings) == 2 and readings["."] != readings[","]:
        example = next(cell for cell in present if readings["."][cell] != readings[","][cell])
        if "," in example or (table.fields.schema.metadata or {}).get(b"delimiter") == b";":
            raise PhytomassError(
                f"{where} holds {example!r}, whose mark may be for decimals or thousands. "
                "Save it with no thousands separator, or with one more decimal."
            )
    chosen = next(iter(readings.values()))
    return np.array([chosen.get(cell, np.nan) for cell in cells], float)


def text_of(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def match_ids(wanted: Sequence[Any], offered: Sequence[Any]) -> list[int | None]:
    """For each wanted id, its place among the offered, which must each occur once.

    Spreadsheets drop leading zeros and people change case, so a sole near match counts too.
    """

    def loose(text: str) -> str:
        return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", text).casefold()

    wanted, offered = [text_of(v) for v in wanted], [text_of(v) for v in offered]
    exact = {text: row for row, text in enumerate(offered) if text}
    if twice := [
        text
        for text, count in Counter(offered).items()
        if count > 1 and text in set(wanted) and text
    ]:
        raise PhytomassError(
            f"These ids occur more than once, so the join is ambiguous: {listed(twice)}."
        )
    free = exact.keys() - set(wanted)
    counts = Counter(map(loose, free)), Counter(map(loose, set(wanted) - exact.keys()))
    near = {
        loose(text): exact[text]
        for text in free
        if counts[0][loose(text)] == counts[1][loose(text)] == 1
    }
    return [exact.get(text, near.get(loose(text))) for text in wanted]


def warn_unmatched(ids: Sequence[Any], what: str) -> None:
    if len(ids):
        log.warning("%d %s: %s.", len(ids), what, listed(map(text_of, ids), 30))
