"""Join a field book to a new grid of plots, by position or by id, or to results by id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log, text_of, warn_unmatched
from .field_books import levels, loose_id, match_ids, typed
from .plot_ids import (
    GENOTYPES,
    OWN_IDS,
    POSITIONS,
    USUAL_IDS,
    id_field_of,
    joining_fields,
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


def with_book(results: Sequence[Layer], table: Path | Layer, id_field: str | None) -> list[Layer]:
    """The results with the book's fields, and with its polygons if they have none.

    Where both give positions or genotypes, the book's are used.
    """
    book = read_table(table, [id_field] if id_field else [*USUAL_IDS, *POSITIONS])
    key, own_key = joining_fields(book, results[0], id_field)
    ids = [levels(result, own_key) for result in results]
    wanted = sorted({name for names, _ in ids for name in names})
    rows = dict(zip(wanted, _matched(book, wanted, book.values(key)), strict=True))
    replaced = {*(POSITIONS if position_fields(book) else ())}
    replaced |= {*map(str.lower, GENOTYPES if id_field_of(book, usual=GENOTYPES) else ())}
    fields, joined_results = typed(book, {*USUAL_IDS, *GENOTYPES}), []
    for result, (names, codes) in zip(results, ids, strict=True):
        found = np.array([-1 if rows[name] is None else rows[name] for name in names] + [-1])[codes]
        kept = [name for name in result.fields.column_names if name.lower() not in replaced]
        result = replace(result, fields=result.fields.select(kept), frame=None)
        new = fields.select([name for name in fields.column_names if not result.find(name)])
        new = new.take(pa.array(found, mask=found < 0))
        if not (shapely.area(result.geometry) > 0).any():
            result = replace(result, geometry=np.r_[book.geometry, None][found], crs=book.crs)
        joined_results.append(result.with_columns({name: new[name] for name in new.column_names}))
    return joined_results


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
    return _matched(book, wanted, offered)


def _matched(book: Layer, wanted: Sequence[object], offered: Sequence[object]) -> list[int | None]:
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
