"""Write tables as CSV in which a user's text stays text."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from ...compute.threads import map_on_threads

_BLOCK_ROWS = 2**15
# What a spreadsheet would run. Plain labels such as "-N" and "+P" are left as they are.
_FORMULA = re.compile(r"\s*([=@]|[-+].*[(|!+\-*/=&])", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_csv(fields: pa.Table, path: Path) -> None:
    columns = [_writable(column) for column in fields.columns]
    texts = (each.dictionary.drop_null() for each in columns if pa.types.is_dictionary(each.type))
    has_marks = any(_NEEDS_QUOTES.search("".join(each.to_pylist())) for each in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=2**13, quoting_style="needed" if has_marks else "none"
    )

    def lines(block: pa.RecordBatch) -> pa.Buffer:
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(block, buffer, options)
        return buffer.getvalue()

    blocks = pa.table(columns, fields.column_names).to_batches(_BLOCK_ROWS)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(as_text, fields.column_names))
    with path.open("wb") as stream:
        stream.write(header.getvalue().encode())
        stream.writelines(map_on_threads(lines, blocks))


def _writable(column: pa.ChunkedArray) -> Any:
    """Numbers as they are, and anything else as codes into its distinct texts."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if not (pa.types.is_string(column.type) or pa.types.is_dictionary(column.type)):
        texts = [None if cell is None else str(cell) for cell in column.to_pylist()]
        column = pa.chunked_array([texts], pa.string())
    coded = (
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    ).dictionary_encode()
    escaped = pa.array(map(as_text, coded.dictionary.to_pylist()), pa.string())
    return pa.DictionaryArray.from_arrays(coded.indices, escaped)


def as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    """Undo the apostrophe that keeps a formula as text in a CSV."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
