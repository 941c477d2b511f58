"""The work of `season`."""

import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ... import PhytomassError
from ...lidar.common import Array, listed, log
from ...lidar.field_books import numbers, text_of
from ...lidar.table_files import read_table
from ...lidar.traits import TRAITS
from ...lidar.vectors import Layer, new_layer, write_layer
from ..base import Run
from ..season import Season
from .plot_ids import GENOTYPES, USUAL_IDS, id_field_of, position_fields

_USUAL_TRAITS = (
    "agb",
    "agb_rel",
    *(t for t in TRAITS if t not in ("area", "density", "coverage", "voxel")),
)
_CURVES = ("agb", "agb_rel", "h_p95", "cover")
_MOST_NAMED = 12


def stack_season(job: Season, run: Run) -> None:
    dated = sorted(zip(_dates(job), job.input, strict=True))
    days, tables = (
        [day for day, _ in dated],
        [read_table(path, [job.id_field or "plot", "status"]) for _, path in dated],
    )
    field = id_field_of(*tables, given=job.id_field)
    if field is None:
        raise PhytomassError(
            f"Set ID_FIELD: the results have none of {listed(USUAL_IDS)} in common."
        )
    design: dict[str, list[str | None]] = {}
    ids = [_add_design(table, field, job.genotype_field, design) for table in tables]
    units = {
        unit
        for table in tables
        if table.find("agb_unit")
        for unit in table.values("agb_unit")
        if unit
    }
    if len(units) > 1:
        raise PhytomassError(f"The dates give `agb` in different units: {listed(sorted(units))}.")
    if missing := [
        trait for trait in job.traits or () if not any(table.find(trait) for table in tables)
    ]:
        raise PhytomassError(f"No result has the field {listed(missing)}.")
    place, values = {name: row for row, name in enumerate(design)}, {}
    for trait in job.traits or _USUAL_TRAITS:
        series = np.full((len(design), len(days)), np.nan)
        for column, table in enumerate(tables):
            if table.find(trait):
                series[[place[name] for name in ids[column]], column] = numbers(table, trait)
        if np.isfinite(series).any():
            values[trait] = series
    if not values:
        raise PhytomassError(
            "The results hold no trait. Give outputs of `plottraits` or `biomass`, or set TRAITS."
        )
    gaps = np.diff([day.toordinal() for day in days])
    rates = {f"{trait}_rate": np.diff(series) / gaps for trait, series in values.items()}
    rows = [
        (name, *design[name], day.isoformat(), trait, series[row, column - len(days)])
        for row, name in enumerate(design)
        for column, day in enumerate(days)
        for trait, series in (values | (rates if column else {})).items()
    ]
    columns = dict(
        zip(
            ("plot", "row", "column", "genotype", "date", "trait", "value"),
            zip(*rows, strict=True),
            strict=True,
        )
    )
    write_layer(new_layer("season", [None] * len(rows), None, columns), job.output, run.provenance)
    if job.report:
        curves = {
            trait: series for trait, series in values.items() if job.traits or trait in _CURVES
        }
        _write_curves(
            job.report,
            days,
            curves,
            [facts[2] for facts in design.values()],
            units.pop() if units else "",
        )


def _dates(job: Season) -> list[date]:
    texts = (
        re.split(r"[,;\s]+", job.dates.strip()) if job.dates else [path.name for path in job.input]
    )
    if len(texts) != len(job.input):
        raise PhytomassError(f"There are {len(job.input)} results and {len(texts)} dates.")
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
    table: Layer, field: str, genotype: str | None, design: dict[str, list[str | None]]
) -> list[str]:
    """Note each plot's row, column and genotype. Returns the table's ids."""
    ids = [text_of(value) for value in table.values(field)]
    if twice := [name or "(empty)" for name, count in Counter(ids).items() if count > 1]:
        raise PhytomassError(f"{table.name} has these ids more than once: {listed(twice)}.")
    place = position_fields(table) or (None, None)
    names = (*place, id_field_of(table, given=genotype, usual=GENOTYPES))
    if design and (odd := design.keys() ^ set(ids)):
        log.warning("These plots are not in every result: %s.", listed(sorted(odd)))
    facts = zip(*(table.values(name) if name else [None] * len(ids) for name in names), strict=True)
    for name, own in zip(ids, facts, strict=True):
        design[name] = [
            old or text_of(new) or None
            for old, new in zip(design.get(name, [None] * 3), own, strict=True)
        ]
    return ids


def _write_curves(
    path: Path, days: list[date], curves: dict[str, Array], genotypes: list[Any], unit: str
) -> None:
    from .report import ACCENT, MUTED, Report, new_figure

    report, names = Report("Growth curves"), sorted({name for name in genotypes if name})
    named = names if len(names) <= _MOST_NAMED else []
    report.paragraph(
        f"{len(genotypes)} plots on {len(days)} dates. Grey lines are plots; the others are means."
    )
    for trait, series in curves.items():
        figure, values = new_figure(9, 4), np.ma.masked_invalid(series)
        axes = figure.subplots()
        axes.plot(np.array(days), series.T, color=MUTED, linewidth=0.5, alpha=0.5)
        means = [values[[each == name for each in genotypes]].mean(axis=0) for name in named] or [
            values.mean(axis=0)
        ]
        lines = [
            axes.plot(np.array(days), mean, "o-", color=None if named else ACCENT)[0]
            for mean in means
        ]
        figure.legend(lines, named or ["All plots"], loc="outside right upper", frameon=False)
        axes.set(ylabel=f"{trait} ({unit})" if trait == "agb" else trait, xticks=days)
        axes.tick_params("x", rotation=30)
        report.heading(trait)
        report.picture(figure, f"{trait} through the season")
    report.save(path)
