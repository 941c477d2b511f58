"""Find the plots that were cut: join the field book to the plots, and the rows to their clouds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..compute.array_types import Array, Integers
from ..lidar.io.sources import cloud_name
from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, warn_unmatched
from .cut_books import LONG_FORM, one_trait, plot_means, with_key
from .field_books import loose_id, match_ids, numbers
from .plot_ids import USUAL_IDS, id_field_of, ids_of, joining_fields
from .table_files import read_table


@dataclass(frozen=True)
class CutFields:
    """The names of the columns that describe the cuts."""

    mass: str
    plot: str | None = None
    cloud: str | None = None
    group: str | None = None
    factors: Sequence[str] | None = None


@dataclass(frozen=True)
class Cuts:
    """The lists have an entry for each mass, in the order of `scans`."""

    scans: dict[str, Integers]  # for each cloud's name, the places of its plots that were cut
    ids: list[str]
    masses: Array
    clouds: list[str]
    groups: list[str]  # cuts that must stay in one fold
    factors: dict[str, list[str]]


def find_cuts(
    table: Path | Layer | None,
    polygons: Layer | None,
    fields: CutFields,
    plots_of: Callable[[str], Layer],
) -> Cuts:
    """`plots_of` gives the plots of the cloud that a row names. The name is empty if there is one cloud."""
    wanted = [fields.mass, *(fields.plot.split(",") if fields.plot else USUAL_IDS), *LONG_FORM]
    polygons = polygons and with_key(polygons, fields.plot)
    book = polygons
    if table:
        book = with_key(one_trait(read_table(table, wanted), fields.mass), fields.plot)
    if book is None:
        raise PhytomassError("MEASURED names a field of PLOTS or of TABLE. Give one of them.")
    masses = _masses(book, fields.mass)
    if table and polygons:
        field, plot_field = joining_fields(book, polygons, fields.plot)
    else:
        field, plot_field = id_field_of(book, given=fields.plot) or "", "plot"
    if table and not (field or fields.cloud):
        raise PhytomassError(
            f"Set ID_FIELD to the field of {book.name} that names the files: "
            f"{listed(book.fields.column_names)}."
        )
    ids = ids_of(book, field)
    clouds = book.texts(fields.cloud) if fields.cloud else [""] * len(book)
    if table:
        masses = plot_means(book, masses, list(zip(clouds, ids, strict=True)))
    cut = np.flatnonzero(np.isfinite(masses)).tolist()
    if fields.cloud and not all(clouds[row] for row in cut):
        raise PhytomassError(f"{fields.cloud} is empty in a row that has a mass.")
    scans, rows = {}, []
    for cloud in sorted({clouds[row] for row in cut}):
        own, plots = [row for row in cut if clouds[row] == cloud], polygons or plots_of(cloud)
        if not table or (len(plots) == len(own) == 1 and not polygons):
            pairs = [(row if polygons else 0, row) for row in own]
        else:
            pairs = _join(plots.values(plot_field), ids, own, bool(polygons))
        if pairs:
            scans[cloud] = np.array([plot for plot, _ in pairs])
            rows += [row for _, row in pairs]

    def column(name: str) -> list[str]:
        """From the book, or else from the plots."""
        if book.find(name) or not (polygons and polygons.find(name)):
            values = book.texts(name)
            return [values[row] for row in rows]
        values = polygons.texts(name)
        return [values[plot] for plots in scans.values() for plot in plots]

    named = [ids[row] for row in rows]
    # All the dates and quadrats of one plot belong together, however its id is typed.
    names = clouds if fields.cloud and not (field or polygons) else ids
    own_plots = [loose_id(names[row]) or f"row {row}" for row in rows]
    groups = column(fields.group) if fields.group else own_plots
    if fields.group and "" in groups:
        raise PhytomassError(f"{fields.group} is empty in a row that has a mass.")
    factors = {name: column(name) for name in fields.factors or ()}
    return Cuts(scans, named, masses[rows], [clouds[row] for row in rows], groups, factors)


def _masses(book: Layer, field: str) -> Array:
    masses = numbers(book, field)
    if len(wrong := masses[(masses < 0) | np.isinf(masses)]):
        raise PhytomassError(
            f"{field} holds {wrong[0]:g}. Leave the cell empty for a plot that was not cut."
        )
    if np.isnan(masses).all():
        raise PhytomassError(f"{field} is empty in every row of {book.name}.")
    return masses


def _join(
    plot_ids: list[Any], ids: list[str], own: list[int], polygons: bool
) -> list[tuple[int, int]]:
    """Pairs of a plot and its row of the book."""
    wanted = [ids[row] for row in own]
    if not polygons:  # a book may give the files' names with their extensions
        files = {n for n in wanted if n not in plot_ids and Path(n).suffix[1:2].isalpha()}
        wanted = [cloud_name(Path(name)) if name in files else name for name in wanted]
    match_ids(wanted, wanted)  # refuses a plot that has two masses
    found = match_ids(wanted, plot_ids)
    lost = [name for name, plot in zip(wanted, found, strict=True) if plot is None]
    warn_unmatched(lost, "measured rows match no plot")
    return sorted((plot, row) for plot, row in zip(found, own, strict=True) if plot is not None)
