"""Stack the results of several dates into each plot's growth through the season."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa
import shapely

from ..compute.array_types import Array, Integers
from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log
from .dates import date_in, dates_of, refuse_repeated
from .field_books import levels, numbers
from .growth_curves import FEWEST_DATES, Curves, fit_curves
from .plot_ids import GENOTYPES, TRIALS, USUAL_IDS, id_field_of, position_fields
from .positions import grid_positions

GROWING = ("agb", "agb_rel", "h_p95", "h_canopy", "cover", "green")
_MAIN = ("plot", "row", "column", "genotype")
INTERVAL = ("agb_lo", "agb_hi")


@dataclass(frozen=True)
class Growth:
    days: list[date]  # rising
    design: Layer  # a row for each plot and date; `plot`, `row`, `column` and `genotype` come first
    records: Integers  # (plots, days): the row of `design`, or another date's if the plot has none
    is_present: np.ndarray  # (plots, days)
    values: dict[str, Array]  # (plots, days) for each trait
    interval: list[Array]  # the ends of that of `agb`, if it has one
    curves: dict[str, Curves]
    unit: str  # of `agb`
    models: list[str]  # the name of each date's biomass model, or ""

    def of_plots(self, field: str) -> tuple[list[str], Integers]:
        names, codes = levels(self.design, field)
        return names, codes[self.records].max(axis=1)


def by_date(results: Sequence[Layer], dates: str | None, id_field: str | None) -> dict[date, Layer]:
    """A result of several flights has their dates in a field. Any other has its own in its name."""
    if dates:
        return dict(zip(dates_of([each.name for each in results], dates), results, strict=True))
    dated = []
    for result in results:
        ids, has_dates = id_field_of(result, given=id_field), result.find("date")
        is_single = not ids or len(levels(result, ids)[0]) == len(result)
        if not has_dates or (is_single and date_in(result.name)):
            dated.append((dates_of([result.name], None)[0], result))
            continue
        names, codes = levels(result, "date")
        if codes.min() < 0 or not all(map(date_in, names)):
            raise PhytomassError(f"Each date of {result.name} must be written as year-month-day.")
        days = dates_of(names, None)
        dated += [(day, result.take(np.flatnonzero(codes == n))) for n, day in enumerate(days)]
    refuse_repeated([day for day, _ in dated])
    return dict(dated)


def stack_dates(
    results: dict[date, Layer],
    traits: Sequence[str],
    ours: Collection[str],
    id_field: str | None = None,
    genotype_field: str | None = None,
    curved: Collection[str] = GROWING,
) -> Growth:
    """The design is every field but the `traits` and those that are `ours`.

    A trait that no result has a value for is left out.
    """
    days = sorted(results)
    tables = [results[day] for day in days]
    field = id_field_of(*tables, given=id_field)
    if field is None:
        raise PhytomassError(
            f"Set ID_FIELD: the results have none of {listed(USUAL_IDS)} in common."
        )
    places = _places(tables, field)
    count, starts = max(map(max, places)) + 1, np.cumsum([0, *map(len, tables)])
    records = np.full((count, len(days)), -1)
    for column, own in enumerate(places):
        records[own, column] = starts[column] + np.arange(len(own))

    def series(trait: str) -> Array:
        parts = [numbers(t, trait) if t.find(trait) else np.full(len(t), np.nan) for t in tables]
        return np.concatenate([*parts, [np.nan]])[records]

    values = {trait: found for trait in traits if np.isfinite(found := series(trait)).any()}
    if not values:
        raise PhytomassError(
            "The results hold no trait. Give outputs of `plottraits` or `biomass`, or set TRAITS."
        )
    spent = {name.lower() for name in (*traits, *ours, "fid", "fid_1", "date")} - {"status"}
    parts = [_design(table, field, genotype_field, spent) for table in tables]
    design = Layer("season", _joined(parts, np.concatenate(places)), np.full(starts[-1], None))
    has_interval = "agb" in values and any(table.find(INTERVAL[0]) for table in tables)
    # Days of the year, which go on past its end for a winter crop.
    elapsed = np.array([(day - date(days[0].year, 1, 1)).days + 1.0 for day in days])
    curved = [trait for trait in values if trait in curved and len(days) >= FEWEST_DATES]
    return Growth(
        days,
        design,
        np.where(records < 0, records.max(axis=1, keepdims=True), records),
        records >= 0,
        values,
        [series(end) for end in INTERVAL if has_interval],
        {trait: fit_curves(elapsed, values[trait]) for trait in curved},
        _unit(tables),
        _models(days, tables),
    )


def _places(tables: Sequence[Layer], field: str) -> list[list[int]]:
    """A number for each plot of each table. Where ids start again in each trial, both name a plot."""
    ids = [table.texts(field) for table in tables]
    trial = id_field_of(*tables, usual=TRIALS)
    if trial and any(len(set(own)) < len(own) for own in ids):
        ids = [
            list(map(" ".join, zip(table.texts(trial), own, strict=True)))
            for table, own in zip(tables, ids, strict=True)
        ]
    for table, own in zip(tables, ids, strict=True):
        if twice := [name or "(empty)" for name, count in Counter(own).items() if count > 1]:
            raise PhytomassError(f"{table.name} has these ids more than once: {listed(twice)}.")
        if not own:
            raise PhytomassError(f"{table.name} has no rows.")
    counts = Counter(name for own in ids for name in own)
    if odd := sorted(name for name in counts if counts[name] < len(tables)):
        log.warning("These plots are not in every result: %s.", listed(odd))
    place = {name: row for row, name in enumerate(counts)}
    return [[place[name] for name in own] for own in ids]


def _design(table: Layer, field: str, genotype: str | None, spent: set[str]) -> pa.Table:
    sources = (
        field,
        *(position_fields(table) or (None, None)),
        id_field_of(table, given=genotype, usual=GENOTYPES),
    )
    columns = {
        name: table.texts(source) if source else [""] * len(table)
        for name, source in zip(_MAIN, sources, strict=True)
    }
    spent = spent | {source.lower() for source in sources if source}
    rest = table.fields.select([n for n in table.fields.column_names if n.lower() not in spent])
    ours = {name: [text or None for text in texts] for name, texts in columns.items()}
    both = replace(table, fields=rest).with_columns(ours).fields
    return both.select([*ours, *both.column_names[: -len(ours)]])


def _joined(parts: list[pa.Table], plots: Integers) -> pa.Table:
    """One under another. A field that a date lacks is filled in from the plot's other dates."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.column_names):
        kinds = {part[name].type for part in parts if name in part.column_names}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()
        own = [
            p[name] if name in p.column_names else pa.chunked_array([pa.nulls(len(p))])
            for p in parts
        ]
        column = pa.chunked_array([chunk for each in own for chunk in each.cast(kind).chunks], kind)
        # An empty cell of the user's stays empty: a cut, say, is of one date.
        lacks = np.repeat([name not in p.column_names for p in parts], list(map(len, parts)))
        is_known = np.asarray(column.is_valid())
        lacks = ~is_known if name in _MAIN else lacks & (name != "status")
        if lacks.any():
            known, donors = np.flatnonzero(is_known)[::-1], np.full(plots.max() + 1, -1)
            donors[plots[known]] = known
            column = column.take(
                np.where(lacks & (donors[plots] >= 0), donors[plots], np.arange(len(plots)))
            )
        columns[name] = column
    return pa.table(columns)


def with_positions(results: dict[date, Layer]) -> dict[date, Layer]:
    """If no result has rows and columns, the fullest one gets them from its polygons, if it can."""
    day = max(results, key=lambda day: len(results[day]))
    layer = results[day]
    if any(map(position_fields, results.values())) or not (shapely.area(layer.geometry) > 0).any():
        return results
    try:
        rows, columns = grid_positions(layer)
    except PhytomassError:
        return results
    log.info("Rows and columns are counted from the plots' polygons.")
    return results | {day: layer.with_columns({"row": rows, "column": columns})}


def _unit(tables: Sequence[Layer]) -> str:
    units = {unit for t in tables if t.find("agb_unit") for unit in levels(t, "agb_unit")[0]}
    if len(units) > 1:
        raise PhytomassError(f"The dates give `agb` in different units: {listed(sorted(units))}.")
    return units.pop() if units else ""


def _models(days: Sequence[date], tables: Sequence[Layer]) -> list[str]:
    models = ["+".join(levels(t, "agb_model")[0]) if t.find("agb_model") else "" for t in tables]
    if len(set(models) - {""}) > 1:
        log.warning(
            "The masses come from different models, so a change between dates is partly the "
            "models' own difference: %s.",
            listed(f"{day} from {model}" for day, model in zip(days, models, strict=True) if model),
        )
    return models
