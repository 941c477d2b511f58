"""A season as a table: long, wide, or in the form that Breedbase uploads."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..compute.array_types import Array, Integers
from ..lidar.io.vectors import Layer, coded, new_layer
from ..messages import PhytomassError, listed, log
from .field_books import levels
from .growth_curves import CAUSES
from .plot_ids import id_field_of
from .season import Growth

_UNIT_NAMES = ("observationunit_name", "observationUnitName", "plot_name")


class _Series(NamedTuple):
    """A trait on one date, for every plot."""

    trait: str
    day: int
    values: Array
    causes: Integers | None = None  # of a curve's parameter
    is_rate: bool = False


def _all_series(growth: Growth) -> list[_Series]:
    """A trait's change for each day is a trait too, and so is each parameter of its curve."""
    series, days = [], growth.days
    for day in range(len(days)):
        series += [_Series(trait, day, values[:, day]) for trait, values in growth.values.items()]
        gap = (days[day] - days[day - 1]).days
        series += [
            _Series(f"{trait}_rate", day, (values[:, day] - values[:, day - 1]) / gap, None, True)
            for trait, values in growth.values.items()
            if day and trait != "missing"
        ]
    return series + [
        _Series(f"{trait}_{name}", len(days) - 1, values, curves.causes[name])
        for trait, curves in growth.curves.items()
        for name, values in curves.parameters.items()
    ]


def long_table(growth: Growth) -> Layer:
    """A row for each plot, date and trait."""
    series, design, count = _all_series(growth), growth.design, len(growth.records)
    days = np.array([each.day for each in series], np.int32)
    records = growth.records.astype(np.int32)[:, days].ravel()
    traits = np.tile(np.arange(len(series), dtype=np.min_scalar_type(len(series))), count)
    ours = {
        "date": coded([str(growth.days[each.day]) for each in series], traits),
        "trait": coded([each.trait for each in series], traits),
        "value": np.column_stack([each.values for each in series]).ravel(),
    }
    if design.find("status") or growth.curves:
        ours["status"] = _statuses(growth, series)
    is_mass = np.array([each.trait == "agb" for each in series])
    for name, end in zip(("lo", "hi"), growth.interval, strict=False):
        ours[name] = np.full(len(records), np.nan)
        ours[name].reshape(count, -1)[:, is_mass] = end
    if any(growth.models):
        models = [growth.models[s.day] if s.trait.startswith("agb") else None for s in series]
        ours["model"] = coded([model or None for model in models], traits)
    names = [name for name in design.fields.column_names if name.lower() != "status"]
    fields = pa.table({name: _compact(design.fields[name]).take(records) for name in names})
    table = Layer("season", fields, np.broadcast_to(np.array(None), len(records))).with_columns(
        ours
    )
    rest = table.fields.column_names[4 : -len(ours)]
    return replace(table, fields=table.fields.select([*names[:4], *ours, *rest]))


def _compact(column: pa.ChunkedArray) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column.combine_chunks()
    whole = column.combine_chunks().dictionary_encode()
    return coded(whole.dictionary.to_pylist(), whole.indices.fill_null(-1).to_numpy())


def _daily_statuses(growth: Growth) -> tuple[list[str], Integers]:
    """Their names, which start with CAUSES, and a code for each plot and date."""
    design = growth.design
    own, codes = (
        levels(design, "status") if design.find("status") else ([], np.full(len(design), -1))
    )
    names = [*CAUSES, "not in this date's result", *own]
    codes = np.array([*map(names.index, own), 0], np.int32)[codes[growth.records]]
    return names, np.where(growth.is_present, codes, len(CAUSES))


def _statuses(growth: Growth, series: Sequence[_Series]) -> pa.Array:
    names, daily = _daily_statuses(growth)
    codes = np.empty((len(daily), len(series)), np.min_scalar_type(len(names)))
    for column, each in enumerate(series):
        own = daily[:, each.day] if each.causes is None else each.causes
        codes[:, column] = np.where(own, own, daily[:, each.day - 1]) if each.is_rate else own
    return coded(names, codes.ravel())


def wide_table(growth: Growth) -> Layer:
    """A row for each plot, and a column for each trait and date."""
    order = {
        trait: place
        for place, trait in enumerate(dict.fromkeys(s.trait for s in _all_series(growth)))
    }
    columns = {
        each.trait + (f"_{growth.days[each.day]}" if each.causes is None else ""): each.values
        for each in sorted(_all_series(growth), key=lambda each: order[each.trait])
    }
    for name, end in zip(("agb_lo", "agb_hi"), growth.interval, strict=False):
        columns |= {f"{name}_{day}": end[:, n] for n, day in enumerate(growth.days)}
    design = growth.design.take(growth.records[:, -1])
    if status := design.find("status"):
        names, codes = _daily_statuses(growth)
        columns |= {f"status_{day}": coded(names, codes[:, n]) for n, day in enumerate(growth.days)}
        design = replace(design, fields=design.fields.drop_columns(status))
    return design.with_columns(columns)


def breedbase_table(growth: Growth, pairs: str | None) -> Layer:
    """Its simple form with timestamps: a row for each plot and date.

    `pairs` are such as `h_p95=plant height|CO_321:0000020`, with semicolons between them.
    """
    series, count = _all_series(growth), len(growth.records)
    known = list(dict.fromkeys(each.trait for each in series))
    found = [pair.partition("=") for pair in re.split(r"[;\n]", pairs or "") if pair.strip()]
    terms = {trait.strip(): term.strip() for trait, _, term in found}
    if odd := [trait for trait in terms if trait not in known or not terms[trait]]:
        raise PhytomassError(
            f"ONTOLOGY cannot pair {listed(odd)}. Write trait=term, for any of {listed(known, 30)}."
        )
    if len(set(terms.values())) < len(terms):
        raise PhytomassError("ONTOLOGY gives two traits the same term.")
    if not terms:
        log.warning(
            "Breedbase needs its own name for each trait. Set ONTOLOGY, or edit the header."
        )
        terms = {trait: trait for trait in known}
    cells = {term: np.full((count, len(growth.days)), None) for term in terms.values()}
    for each in (each for each in series if each.trait in terms):
        stamp, has_value = f"{growth.days[each.day]} 12:00:00+0000", np.isfinite(each.values)
        cells[terms[each.trait]][has_value, each.day] = [
            f"{np.format_float_positional(value, 6, fractional=False, trim='-')},{stamp}"
            for value in each.values[has_value]
        ]
    names, codes = growth.of_plots(id_field_of(growth.design, usual=_UNIT_NAMES) or "plot")
    columns = {_UNIT_NAMES[0]: coded(names, codes.repeat(len(growth.days)))}
    columns |= {term: pa.array(own.ravel(), pa.string()) for term, own in cells.items()}
    has_any = np.any([own.ravel().astype(bool) for own in cells.values()], axis=0)
    table = new_layer("season", np.full(len(has_any), None), None, columns)
    return table.take(np.flatnonzero(has_any))
