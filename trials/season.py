"""Stack the results of several dates into each plot's growth through the season."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from ..compute.array_types import Array
from ..lidar.io.vectors import Layer, new_layer
from ..messages import PhytomassError, listed, log, text_of
from .field_books import numbers
from .plot_ids import GENOTYPES, USUAL_IDS, id_field_of, position_fields


class Design(NamedTuple):
    """What the trial's design says of one plot."""

    row: str | None = None
    column: str | None = None
    genotype: str | None = None


@dataclass(frozen=True)
class Growth:
    days: list[date]  # rising
    plots: dict[str, Design]  # by id
    values: dict[str, Array]  # (plots, days) for each trait
    unit: str  # of `agb`

    def long_table(self) -> Layer:
        """A row for each plot, date and trait. A trait's change for each day is a trait too."""
        gaps, count = np.diff([day.toordinal() for day in self.days]), len(self.days)
        rates = {f"{trait}_rate": np.diff(series) / gaps for trait, series in self.values.items()}
        rows = [
            (name, *design, day.isoformat(), trait, series[row, column - count])
            for row, (name, design) in enumerate(self.plots.items())
            for column, day in enumerate(self.days)
            for trait, series in (self.values | (rates if column else {})).items()
        ]
        names = ("plot", *Design._fields, "date", "trait", "value")
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        return new_layer("season", [None] * len(rows), None, columns)


def stack_dates(
    results: dict[date, Layer],
    traits: Sequence[str],
    id_field: str | None = None,
    genotype_field: str | None = None,
) -> Growth:
    """Those of the `traits` that no result has a value for are left out."""
    days = sorted(results)
    tables = [results[day] for day in days]
    field = id_field_of(*tables, given=id_field)
    if field is None:
        raise PhytomassError(
            f"Set ID_FIELD: the results have none of {listed(USUAL_IDS)} in common."
        )
    plots: dict[str, Design] = {}
    ids = [_add_design(table, field, genotype_field, plots) for table in tables]
    units = {unit for t in tables if t.find("agb_unit") for unit in t.values("agb_unit") if unit}
    if len(units) > 1:
        raise PhytomassError(f"The dates give `agb` in different units: {listed(sorted(units))}.")
    place, values = {name: row for row, name in enumerate(plots)}, {}
    for trait in traits:
        series = np.full((len(plots), len(days)), np.nan)
        for column, table in enumerate(tables):
            if table.find(trait):
                series[[place[name] for name in ids[column]], column] = numbers(table, trait)
        if np.isfinite(series).any():
            values[trait] = series
    if not values:
        raise PhytomassError(
            "The results hold no trait. Give outputs of `plottraits` or `biomass`, or set TRAITS."
        )
    return Growth(days, plots, values, units.pop() if units else "")


def dates_of(names: Sequence[str], given: str | None) -> list[date]:
    """The dates that are `given` as a list, or else those in the results' `names`."""
    texts = re.split(r"[,;\s]+", given.strip()) if given else names
    if len(texts) != len(names):
        raise PhytomassError(f"There are {len(names)} results and {len(texts)} dates.")
    days = []
    for text in texts:
        found = re.search(r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)(?!\d)", text)
        try:
            days.append(date(*map(int, found.groups() if found else (0, 0, 0))))
        except ValueError:
            raise PhytomassError(
                f"{text!r} holds no date as year-month-day. Set DATES, such as "
                "2026-08-01,2026-09-15."
            ) from None
    if twice := [day for day, count in Counter(days).items() if count > 1]:
        raise PhytomassError(f"More than one result is dated {listed(twice)}.")
    return days


def _add_design(
    table: Layer, field: str, genotype: str | None, design: dict[str, Design]
) -> list[str]:
    """Note each plot's row, column and genotype. Returns the table's ids."""
    ids = table.texts(field)
    if twice := [name or "(empty)" for name, count in Counter(ids).items() if count > 1]:
        raise PhytomassError(f"{table.name} has these ids more than once: {listed(twice)}.")
    place = position_fields(table) or (None, None)
    names = (*place, id_field_of(table, given=genotype, usual=GENOTYPES))
    if design and (odd := design.keys() ^ set(ids)):
        log.warning("These plots are not in every result: %s.", listed(sorted(odd)))
    facts = zip(*(table.values(name) if name else [None] * len(ids) for name in names), strict=True)
    for name, own in zip(ids, facts, strict=True):
        pairs = zip(design.get(name, Design()), own, strict=True)
        design[name] = Design(*(old or text_of(new) or None for old, new in pairs))
    return ids
