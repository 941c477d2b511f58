"""Bring a field book of cuts to one shape: a row for each plot, one id, and a column of masses."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..compute.array_types import Array
from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log
from .field_books import loose_id

LONG_FORM = ("trait", "value")
_QUADRATS = ("quadrat", "sample", "subsample")


def one_trait(book: Layer, trait: str) -> Layer:
    """From Field Book's long export, where each row holds one value of one trait."""
    if book.find(trait) or not all(map(book.find, LONG_FORM)):
        return book
    traits = book.texts("trait")
    # An ontology's term may follow the name, after a bar.
    names = [(_words(each), _words(each.partition("|")[0])) for each in traits]
    rows = np.flatnonzero([_words(trait) in each for each in names])
    if not len(rows):
        raise PhytomassError(
            f"{book.name} has no trait {trait!r}. Its traits: {listed(sorted(set(traits)))}."
        )
    book = book.take(rows)
    book = _with_field(book, trait, book.texts("value"))
    # Repeats on one day are quadrats. Those on several days belong to different scans.
    days = {stamp[:10] for stamp in book.texts("timestamp")} if book.find("timestamp") else ()
    if len(days) == 1 and book.find("number") and not any(map(book.find, _QUADRATS)):
        return _with_field(book, _QUADRATS[0], book.texts("number"))
    return book


def _words(name: str) -> list[str]:
    return name.casefold().split()


def with_key(layer: Layer, key: str | None) -> Layer:
    """A `key` of several fields, such as "trial,plot", becomes a field of that name."""
    if not key or "," not in key or layer.find(key):
        return layer
    parts = zip(*(layer.texts(field) for field in key.split(",")), strict=True)
    return _with_field(layer, key, ["/".join(map(loose_id, p)) if all(p) else "" for p in parts])


def _with_field(layer: Layer, name: str, cells: list[str]) -> Layer:
    return replace(layer, fields=layer.fields.append_column(name, pa.array(cells, pa.string())))


def plot_means(book: Layer, masses: Array, plots: list[tuple[str, str]]) -> Array:
    """Where a column tells a plot's quadrats apart, its first row gets their mean, and the rest NaN.

    `plots` has each row's cloud and id.
    """
    field = next((name for name in _QUADRATS if book.find(name)), None)
    if field is None:
        return masses
    quadrats, rows_of, means = book.texts(field), defaultdict(list), masses.copy()
    for row in np.flatnonzero(np.isfinite(masses)):
        rows_of[plots[row]].append(row)
    several = [
        rows for rows in rows_of.values() if 1 < len(rows) == len({quadrats[r] for r in rows})
    ]
    for rows in several:
        means[rows], means[rows[0]] = np.nan, np.sort(masses[rows]).mean()
    if several:
        log.info(
            "%d plots have several rows that differ in %s. Each gets their mean.",
            len(several),
            field,
        )
    return means
