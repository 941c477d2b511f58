"""Find the plots that were cut: join the field book to the plots, and the rows to their clouds."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import PhytomassError
from ...lidar.common import Array, listed
from ...lidar.field_books import match_ids, numbers, text_of, warn_unmatched
from ...lidar.sources import cloud_name
from ...lidar.table_files import read_table
from ...lidar.vectors import Layer
from ..base import Run
from ..trainbiomass import TrainBiomass
from .measuring import PlotSet
from .plot_ids import USUAL_IDS, id_field_of, joining_fields


@dataclass(frozen=True)
class Cuts:
    """One entry for each measured mass, in the order in which `sets` will give their plots."""

    sets: list[PlotSet]
    ids: list[str]
    masses: Array
    groups: list[str]
    factors: list[str]


def find_cuts(job: TrainBiomass, run: Run) -> Cuts:
    first = PlotSet(job, run) if job.plots or not job.cloud_field else None
    if job.table:
        book = read_table(
            job.table, [job.measured, *([job.id_field] if job.id_field else USUAL_IDS)]
        )
    elif first and job.plots:
        book = first.layer
    else:
        raise PhytomassError("MEASURED names a field of PLOTS or of TABLE. Give one of them.")
    masses = _masses(book, job.measured)
    cut = np.flatnonzero(np.isfinite(masses))
    if job.table and job.plots and first:
        field, plot_field = joining_fields(book, first.layer, job.id_field)
    else:
        field, plot_field = id_field_of(book, given=job.id_field) or "", "plot"
    if not field and job.table and first:
        raise PhytomassError(
            f"Set ID_FIELD to the field of {book.name} that names the files: "
            f"{listed(book.fields.column_names)}."
        )
    ids = [text_of(value) for value in (book.values(field) if field else range(1, len(book) + 1))]
    clouds = (
        [text_of(value) for value in book.values(job.cloud_field)]
        if job.cloud_field
        else [""] * len(book)
    )
    if job.cloud_field and not all(clouds[row] for row in cut):
        raise PhytomassError(f"{job.cloud_field} is empty in a row that has a mass.")
    sets, rows, places = [], [], []
    for cloud in dict.fromkeys(clouds[row] for row in cut):
        own = [int(row) for row in cut if clouds[row] == cloud]
        dated = replace(job, input=job.input / cloud.replace("\\", "/"))
        plots = (
            first if first and not cloud else PlotSet(dated, run, first.layer if first else None)
        )
        if not job.table or (len(plots.layer) == len(own) == 1 and not job.plots):
            pairs = [(row if job.plots else 0, row) for row in own]
        else:
            pairs = _join(plots.layer.values(plot_field), ids, own, bool(job.plots))
        if pairs:
            layer = plots.layer
            plots.keep(np.array([plot for plot, _ in pairs]))
            sets.append(plots)
            rows += [row for _, row in pairs]
            places += [(layer, plot) for plot, _ in pairs]

    def column(name: str) -> list[str]:
        if book.find(name) or not places or not places[0][0].find(name):
            values = book.values(name)
            return [text_of(values[row]) for row in rows]
        values = places[0][0].values(name)
        return [text_of(values[plot]) for _, plot in places]

    named = [ids[row] for row in rows]
    groups = named if job.cloud_field else list(map(str, rows))
    groups = column(job.group_field) if job.group_field else groups
    if job.group_field and "" in groups:
        raise PhytomassError(f"{job.group_field} is empty in a row that has a mass.")
    factors = ["\t".join(levels) for levels in zip(*map(column, job.factors or ()), strict=True)]
    return Cuts(sets, named, masses[rows], groups, factors)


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
        wanted = [
            cloud_name(Path(name))
            if name not in plot_ids and Path(name).suffix[1:2].isalpha()
            else name
            for name in wanted
        ]
    match_ids(wanted, wanted)  # refuses a plot that has two masses
    found = match_ids(wanted, plot_ids)
    warn_unmatched(
        [name for name, plot in zip(wanted, found, strict=True) if plot is None],
        "measured rows match no plot",
    )
    return sorted((plot, row) for plot, row in zip(found, own, strict=True) if plot is not None)
