"""A field book's numbers and ids, as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ..compute.array_types import Array, Integers
from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log, text_of

_MISSING = {"", "na", "n/a", "nan", "null", "none", ".", "-", "#n/a"}
_NO_NAME = _MISSING - {"none"}  # which may be a treatment
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_QUANTITY = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?")  # no leading zeros, as an id may have
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})+({re.escape(other)}\d+)?")
    for mark, other in (",.", ".,")
}


def levels(table: Layer, field: str) -> tuple[list[str], Integers]:
    """A field's distinct texts in order, and each row's place among them: -1 where it has none."""
    coded = table.column(field).combine_chunks().dictionary_encode()
    texts = [text_of(value) for value in coded.dictionary.to_pylist()]
    names = sorted({text for text in texts if text.lower() not in _NO_NAME})
    places = {name: place for place, name in enumerate(names)}
    codes = np.array([*(places.get(text, -1) for text in texts), -1])
    return names, codes[coded.indices.fill_null(-1).to_numpy()]


def holds_numbers(table: Layer, field: str) -> bool:
    """Whether most of its values are numbers."""
    column = table.column(field).drop_null()
    some = [text_of(cell) for cell in column[:: len(column) // 200 + 1].to_pylist()]
    some = [text for text in some if text.lower() not in _MISSING]
    return 2 * sum(
        bool(re.fullmatch(r"[-+\u2212]?[\d.,'\s]+([eE][-+]?\d+)?", t)) for t in some
    ) > len(some)


def numbers(table: Layer, field: str) -> Array:
    """A field as numbers, NaN where missing. The decimal mark is told from the whole column."""
    column, metadata = table.column(field), table.fields.schema.metadata or {}
    has_semicolons = metadata.get(b"delimiter") == b";"
    if not (
        has_semicolons or pa.types.is_boolean(column.type) or pa.types.is_temporal(column.type)
    ):
        with suppress(pa.ArrowException):  # most columns are plain, and this is far faster
            plain = column.cast(pa.float64()).to_numpy()
            if not np.isinf(plain).any():
                return np.array(plain)
    cells = [cell.replace("\u2212", "-") for cell in table.texts(field)]
    cells = [re.sub(r"(?<=\d)[ \xa0\u202f'’](?=\d{3}\b)", "", cell) for cell in cells]
    present = [cell for cell in cells if cell.lower() not in _MISSING]
    remarks = [cell for cell in present if not re.search(r"\d", cell)]
    if 0 < 2 * len(remarks) < len(present):  # such as "lost" or "bird damage"
        quoted = listed(map(repr, remarks))
        log.warning("In %s of %s, these count as no value: %s.", field, table.name, quoted)
        present = [cell for cell in present if cell not in set(remarks)]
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
        if "," in example or has_semicolons:
            raise PhytomassError(
                f"{where} holds {example!r}, whose mark may be for decimals or thousands. "
                "Save it with no thousands separator, or with one more decimal."
            )
    chosen = next(iter(readings.values()))
    return np.array([chosen.get(cell, np.nan) for cell in cells], float)


def typed(table: Layer, names: set[str]) -> pa.Table:
    """Its fields, as numbers where nothing is lost by that. Those in `names` are whole numbers or text."""
    columns = {}
    for field in table.fields.column_names:
        columns[field] = table.fields[field]
        if not pa.types.is_string(columns[field].type):
            continue
        cells = {cell for cell in table.values(field) if text_of(cell).lower() not in _MISSING}
        are_whole = all(re.fullmatch(r"-?\d+", cell) for cell in cells)
        is_name = field.lower() in names and (
            not are_whole or len(cells) < len(set(table.values(field)) - {None})
        )
        if not cells or is_name or not all(map(_QUANTITY.fullmatch, cells)):
            continue
        with suppress(PhytomassError):  # its marks are ambiguous, so it stays as it was typed
            columns[field] = pa.array(numbers(table, field), from_pandas=True).cast(
                pa.int64() if are_whole else pa.float64()
            )
    return pa.table(columns)


def loose_id(text: str) -> str:
    """Without case, leading zeros, or the decimals that a spreadsheet gives a whole number."""
    return re.sub(r"^0*(\d+?)([.,]0+)?$", r"\1", unicodedata.normalize("NFC", text)).casefold()


def match_ids(wanted: Sequence[Any], offered: Sequence[Any]) -> list[int | None]:
    """For each wanted id, its place among the offered, which must each occur once.

    Spreadsheets drop leading zeros and people change case, so a sole near match counts too.
    """
    wanted, offered = [text_of(v) for v in wanted], [text_of(v) for v in offered]
    exact = {text: row for row, text in enumerate(offered) if text}
    needed = set(wanted) - {""}
    if twice := [text for text, count in Counter(offered).items() if count > 1 and text in needed]:
        raise PhytomassError(
            f"These ids occur more than once, so the join is ambiguous: {listed(twice)}."
        )
    free = exact.keys() - set(wanted)
    counts = Counter(map(loose_id, free)), Counter(map(loose_id, set(wanted) - exact.keys()))
    near = {
        loose_id(text): exact[text]
        for text in free
        if counts[0][loose_id(text)] == counts[1][loose_id(text)] == 1
    }
    return [exact.get(text, near.get(loose_id(text))) for text in wanted]
