"""Which fields give the plots' ids, their positions and their genotypes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log, text_of
from .field_books import loose_id

USUAL_IDS = ("plot", "plot_id", "plotid", "plot_name", "plot_number", "id")
# A trial's own number comes before the key that a database gave the plot.
OWN_IDS = ("plot", "plot_number", "plot_name", "plot_id", "plotid")
GENOTYPES = (
    "genotype",
    "variety",
    "cultivar",
    "germplasm",
    "accession_name",
    "accession",
    "line",
    "entry",
    "seed_name",
    "germplasmName",
    "geno",
    "gen",
)
TRIALS = ("trial", "trial_name", "studyName", "experiment", "environment", "env")
# A position is a row, with a column or a range. A book's own come before those that `plotgrid` adds.
_POSITIONS = (
    ("row", "column"),
    ("row", "col"),
    ("row_number", "col_number"),
    ("row_number", "range_number"),
    ("rownumber", "colnumber"),
    ("row", "range"),
)
POSITIONS = tuple(dict.fromkeys(name for pair in _POSITIONS for name in pair))
_LIKE_AN_ID = re.compile(r"(?i)plot[\W_]*(id|name|no|nr|num|number|code)?\W*|id|name")


def id_field_of(
    *layers: Layer, given: str | None = None, usual: tuple[str, ...] = USUAL_IDS
) -> str | None:
    """The one given, or else the first usual name that all the `layers` have."""
    return given or next(
        (name for name in usual if all(layer.find(name) for layer in layers)), None
    )


def ids_of(layer: Layer, field: str | None) -> list[str]:
    """Rows with no id field are numbered from 1."""
    return layer.texts(field) if field else [str(row + 1) for row in range(len(layer))]


def ids_for_files(plots: Layer, given: str | None) -> list[str]:
    ids = ids_of(plots, id_field_of(plots, given=given))
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        log.warning(
            "These ids occur more than once, so later files end in _rowN: %s.", listed(twice)
        )
    return ids


def position_fields(layer: Layer) -> tuple[str, str] | None:
    """The fields of each plot's row, and of its column or range."""
    return next((pair for pair in _POSITIONS if all(map(layer.find, pair))), None)


def range_and_row(book: Layer) -> tuple[str, str] | None:
    """The fields that mean a grid's range and row. A book that has columns calls its ranges rows."""
    pairs = sorted(_POSITIONS, key=lambda pair: not pair[1].startswith("range"))
    pair = next((pair for pair in pairs if all(map(book.find, pair))), None)
    return pair[::-1] if pair and pair[1].startswith("range") else pair


def joining_fields(book: Layer, plots: Layer, given: str | None) -> tuple[str, str]:
    """The ids in each. Where their names differ, it is the one pair of id fields whose values match."""
    shared = id_field_of(book, plots, given=given)
    if shared and book.find(shared) and plots.find(shared):
        return shared, shared
    if given and not plots.find(given):
        book.values(given)  # refuses a name that neither has

    def candidates(layer: Layer) -> list[str]:
        if given and layer.find(given):
            return [given]
        return [name for name in layer.fields.column_names if _LIKE_AN_ID.fullmatch(name)]

    pairs = [
        (ours, theirs)
        for ours, theirs in product(candidates(book), candidates(plots))
        if _mostly_shared(book.values(ours), plots.values(theirs))
    ]
    joins = {(_texts(book.values(ours)), _texts(plots.values(theirs))) for ours, theirs in pairs}
    if len(joins) != 1:
        raise PhytomassError(
            f"Set ID_FIELD to the field that joins {book.name} "
            f"({listed(book.fields.column_names)}) to {plots.name} "
            f"({listed(plots.fields.column_names)}), and give it one name in both."
        )
    log.info("The field %s of the field book is joined to %s of the plots.", *pairs[0])
    return pairs[0]


def _texts(ids: Sequence[Any]) -> tuple[str, ...]:
    return tuple(loose_id(text_of(each)) for each in ids)


def _mostly_shared(ours: Sequence[Any], theirs: Sequence[Any]) -> bool:
    one, other = (set(_texts(ids)) - {""} for ids in (ours, theirs))
    return 2 * len(one & other) > min(len(one), len(other))
