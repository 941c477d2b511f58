"""Join a field book to a new grid of plots, by position or by id."""

from pathlib import Path

import pyarrow as pa

from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log, text_of, warn_unmatched
from .field_books import loose_id, match_ids, typed
from .plot_ids import (
    GENOTYPES,
    OWN_IDS,
    POSITIONS,
    USUAL_IDS,
    id_field_of,
    position_fields,
    range_and_row,
)
from .table_files import read_table


def joined(plots: Layer, table: Path | Layer, id_field: str | None, *, has_ids: bool) -> Layer:
    """`plots` has `plot`, `range` and `row`. With `has_ids`, its ids are the trial's own."""
    book = read_table(table, [id_field] if id_field else [*USUAL_IDS, *POSITIONS])
    pair = None if id_field or has_ids else range_and_row(book)
    found = _rows_of(plots, book, pair, id_field_of(book, given=id_field))
    names = {*USUAL_IDS, *GENOTYPES, (id_field or "").lower()}
    fields = typed(book, names).take(pa.array(found, pa.int64()))
    ours = {name: plots.fields[name] for name in plots.fields.column_names}
    if pair and (own := book.find(id_field_of(book, usual=OWN_IDS) or "plot")):
        ours["plot"] = fields[own]  # joined by position, the book says what each plot is called
    if position_fields(book) in (("row", "column"), ("row", "col")):
        del ours["row"]  # the book's goes with its column, and ours is something else
    for name, column in ours.items():
        own = book.find(name)
        if own and all(
            row is None or text_of(a) == text_of(b)
            for row, a, b in zip(found, column.to_pylist(), fields[own].to_pylist(), strict=True)
        ):
            fields = fields.drop_columns(own)
    both = Layer(book.name, fields, plots.geometry).with_columns(ours).fields
    in_order = both.select([*ours, *both.column_names[: -len(ours)]])
    return Layer(book.name, in_order, plots.geometry, plots.crs)


def _positions(layer: Layer, fields: tuple[str, str]) -> list[str]:
    pairs = zip(*map(layer.texts, fields), strict=True)
    return [" ".join(map(loose_id, pair)) for pair in pairs]


def _rows_of(
    plots: Layer, book: Layer, pair: tuple[str, str] | None, keys: str | None
) -> list[int | None]:
    """Each plot's row of the book."""
    if pair:
        wanted, offered = _positions(plots, ("range", "row")), _positions(book, pair)
        log.info(
            "The field book is joined by position: its %s is the range, and its %s the row.", *pair
        )
    elif keys:
        wanted, offered = plots.values("plot"), book.values(keys)
    else:
        raise PhytomassError(
            f"Set ID_FIELD to the column of {book.name} that holds the plots' numbers: "
            f"{listed(book.fields.column_names)}."
        )
    found = match_ids(wanted, offered)
    if all(row is None for row in found):
        raise PhytomassError(
            f"No row of {book.name} ({listed(offered, 4)}) matches a plot ({listed(wanted, 4)})."
        )
    taken = set(found)
    bare = [name for name, row in zip(wanted, found, strict=True) if row is None]
    warn_unmatched(bare, "plots have no row in the field book")
    spare = [name for row, name in enumerate(offered) if row not in taken]
    warn_unmatched(spare, "rows of the field book match no plot")
    return found
