"""Find a trial's design and its traits in any table: one of our layers, a season, or a field book."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from ...compute.array_types import Array, Integers, Mask
from ...lidar.io.vectors import Layer
from ...messages import PhytomassError, listed, log
from ..dates import date_in
from ..field_books import holds_numbers, levels, numbers
from ..plot_ids import GENOTYPES, POSITIONS, TRIALS, USUAL_IDS, id_field_of, position_fields
from ..positions import counted, grid_positions

_REPLICATES, _BLOCKS = r"(?i)rep(licate|lication)?(_number)?", r"(?i)(i|sub)?bl(oc)?k(_number)?"
_NO_TRAIT = re.compile(
    r"(?i)(f|object)?id(_1)?|(.*[\W_])?(id|no|nr|number|row|col|column|range|date|year|code)(_\d+)?|x|y|"
    r"rep(licate|lication)?|(i|sub)?bl(oc)?k|check|is_a_control|lo|hi|model|lat(itude)?|"
    r"lon(gitude)?|easting|northing|treatment|trt|site|loc(ation)?|env|tier|pass|bed|set"
)


@dataclass(frozen=True)
class DesignFields:
    """Those that the user named."""

    genotype: str | None = None
    row: str | None = None
    column: str | None = None
    trial: str | None = None
    factors: Sequence[str] = ()


@dataclass(frozen=True)
class Observations:
    """One trait of one trial on one date."""

    trial: str | None
    date: str | None
    trait: str
    records: Integers  # the table's rows, one for each plot
    values: Array

    @property
    def title(self) -> str:
        trial = f" in {self.trial}" if self.trial else ""
        return self.trait + trial + (f" on {self.date}" if self.date else "")


class TrialTable:
    """Every array has an element for each row of the table. A code of -1 or a NaN means none."""

    def __init__(self, table: Layer, given: DesignFields) -> None:
        self.table, self._given = table, given
        self.is_long = bool(table.find("trait") and table.find("value"))
        genotype = id_field_of(table, given=given.genotype, usual=GENOTYPES)
        if not genotype:
            raise PhytomassError(
                f"Set GENOTYPE_FIELD, or give a TABLE with the genotypes: {table.name} has the "
                f"fields {listed(table.fields.column_names, 30)}."
            )
        self.genotype_names, self.genotypes = levels(table, genotype)
        if not self.genotype_names:
            raise PhytomassError(f"The field {genotype} of {table.name} names no genotype.")
        _warn_of_near_names(self.genotype_names)
        self.trial_field = id_field_of(table, given=given.trial, usual=TRIALS)
        self._trial_names, self.trials = self._levels(self.trial_field)
        self.rows, self.columns = self._positions()
        self.factors = self._factors()
        named = (genotype, self.trial_field, given.row, given.column, *given.factors)
        usual = (*USUAL_IDS, *GENOTYPES, *POSITIONS, "trait")
        self._design_fields = {name.lower() for name in (*named, *usual) if name}

    def _levels(self, field: str | None) -> tuple[list[str], Integers]:
        return levels(self.table, field) if field else ([], np.full(len(self.table), -1))

    def _positions(self) -> tuple[Array, Array]:
        table, given = self.table, self._given
        usual = [name for name in position_fields(table) or () if name]
        if given.row and given.column:
            usual = [given.row, given.column]
        elif one := given.row or given.column:
            others = [name for name in usual if name != one.lower()] or [
                name for name in POSITIONS if table.find(name) and name != one.lower()
            ]
            if not others:
                raise PhytomassError("Set both ROW_FIELD and COLUMN_FIELD.")
            usual = [one, others[-1]] if given.row else [others[0], one]
        if usual:
            rows, columns = (counted(table, name) for name in usual)
            if np.isfinite(rows + columns).any():
                return rows, columns
        if not (shapely.area(table.geometry) > 0).any():
            raise PhytomassError(
                f"{table.name} gives no row and column for its plots. Set ROW_FIELD and "
                "COLUMN_FIELD, or give a TABLE that has them or the plots' polygons."
            )
        log.info("Rows and columns are counted from the plots' polygons.")
        rows, columns = np.full((2, len(table)), np.nan)
        for records in _groups(self.trials):
            if (shapely.area(table.geometry[records]) > 0).any():
                rows[records], columns[records] = grid_positions(table.take(records))
        return rows, columns

    def _factors(self) -> list[Integers]:
        """Blocks are often numbered from 1 in each replicate, so they count within it."""
        factors = {name: levels(self.table, name)[1] for name in self._given.factors}
        replicates = next((factors[n] for n in factors if re.fullmatch(_REPLICATES, n)), None)
        for name, codes in factors.items():
            if replicates is not None and re.fullmatch(_BLOCKS, name):
                factors[name] = np.where(codes < 0, -1, _combined(replicates, codes))
        return list(factors.values())

    @cached_property
    def is_placed(self) -> Mask:
        """Whether the design says all that the model needs of the plot."""
        has_levels = np.min([self.genotypes, *self.factors], axis=0) >= 0
        return np.asarray(has_levels & np.isfinite(self.rows + self.columns))

    @cached_property
    def _places(self) -> Integers:
        """A code for each plot. Rows with no position or genotype get one each."""
        places = _combined(self.trials, *np.nan_to_num([self.rows, self.columns]))
        return np.where(self.is_placed, places, -1 - np.arange(len(places)))

    @cached_property
    def _traits(self) -> tuple[list[str], Integers]:
        return self._levels("trait" if self.is_long else None)

    @cached_property
    def _dates(self) -> tuple[list[str], Integers]:
        """In order. A field book's own date, such as each plot's harvest, divides nothing."""
        names, codes = self._levels(self.table.find("date"))
        has_repeats = _combined(self._places, self._traits[1]).max() + 1 < len(codes)
        if len(names) > 1 and not has_repeats:
            return self._levels(None)
        days = [date_in(name) for name in names]
        if all(days):
            keys: list = [str(day) for day in days]
        elif all(re.fullmatch(r"\d+", name) for name in names):  # such as days after sowing
            keys = list(map(int, names))
        elif len(names) > 1:
            odd = names[days.index(None)]
            raise PhytomassError(
                f"The field date of {self.table.name} holds {odd!r}. Write each as year-month-day."
            )
        else:
            keys = names
        rising, ranks = np.unique(keys, return_inverse=True)
        return list(map(str, rising)), np.r_[ranks, -1][codes]

    def usual_traits(self, ours: Sequence[str], not_traits: Collection[str]) -> list[str]:
        """`ours` in their order, the others of a long table, and then any other field of numbers."""
        table, taken = self.table, {*self._design_fields, *not_traits, *ours}
        taken |= {"value"} if self.is_long else set()
        fields = [name for name in ours if table.find(name)] + [
            name
            for name in table.fields.column_names
            if name.lower() not in taken and not _NO_TRAIT.fullmatch(name)
        ]
        names, codes = self._traits
        listed_first = [
            names[code]
            for code in codes[np.sort(np.unique(codes, return_index=True)[1])]
            if code >= 0
        ]
        traits = [name for name in ours if name in names] + listed_first
        traits += [name for name in fields if holds_numbers(table, name)]
        if not traits:
            raise PhytomassError(f"{table.name} has no field of numbers to analyse. Set TRAITS.")
        return list(dict.fromkeys(traits))

    def observations(self, traits: Sequence[str]) -> Iterator[Observations]:
        """By trait, trial and rising date."""
        records: Integers
        (dates, days), long = self._dates, [name.lower() for name in self._traits[0]]
        for trait in traits:
            if trait.lower() in long:
                names = self._traits[0]
                code = names.index(trait) if trait in names else long.index(trait.lower())
                records, values = np.flatnonzero(self._traits[1] == code), self._long_values
                is_dated = True
            elif self.table.find(trait) or not self.is_long:
                values = numbers(self.table, trait)
                records, is_dated = self._once_each(values)
            else:
                raise PhytomassError(
                    f"{self.table.name} has no trait {trait!r}. It has: "
                    f"{listed(self._traits[0], 40)}."
                )
            for group in _groups(_combined(self.trials[records], days[records] * is_dated)):
                own = records[group]
                self._refuse_shared_places(own)
                trial = [*self._trial_names, None][self.trials[own[0]]]
                day = [*dates, None][days[own[0]]] if is_dated else None
                yield Observations(trial, day, trait, own, values[own])

    @cached_property
    def _long_values(self) -> Array:
        return numbers(self.table, "value")

    def _once_each(self, values: Array) -> tuple[Integers, bool]:
        """The rows to read a field from, and whether it changes with the date. A yield does not."""
        days, records = self._dates[1], np.arange(len(values))
        if self.is_long:
            records = records[self.is_placed]
            records = records[
                np.unique(_combined(self._places, days)[records], return_index=True)[1]
            ]
        if days.max() < 1:
            return np.sort(records), True
        placed = records[self.is_placed[records]]
        _, firsts, plots = np.unique(self._places[placed], return_index=True, return_inverse=True)
        if np.array_equal(values[placed], values[placed[firsts]][plots], equal_nan=True):
            return np.sort(placed[firsts]), False
        return np.sort(records), True

    def _refuse_shared_places(self, records: Integers) -> None:
        _, firsts, counts = np.unique(self._places[records], return_index=True, return_counts=True)
        if counts.max() > 1:
            first = records[firsts[counts.argmax()]]
            raise PhytomassError(
                f"{self.table.name} has {counts.max()} plots at row {self.rows[first]:g}, column "
                f"{self.columns[first]:g}. If it holds several trials or sites, set TRIAL_FIELD. "
                "Otherwise check ROW_FIELD and COLUMN_FIELD, which must count across the whole "
                "trial."
            )

    @cached_property
    def has_no_crop(self) -> Mask:
        """Whether `plottraits` found the plot to be missing on that date."""
        if "missing" in self._traits[0]:
            is_flag = self._traits[1] == self._traits[0].index("missing")
            plots = _combined(self._places, self._dates[1])
            return np.isin(plots, plots[is_flag & (self._long_values == 1)])
        if self.table.find("missing") and self.table.find("bare"):
            return numbers(self.table, "missing") == 1
        return np.zeros(len(self.table), bool)


def _combined(*keys: Array | Integers) -> Integers:
    """A code from 0 for each combination, rising with the first key and then the next."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        distinct, own = np.unique(key, return_inverse=True)
        codes = codes * len(distinct) + own
    return np.unique(codes, return_inverse=True)[1]


def _groups(codes: Integers) -> list[Integers]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else []


def _warn_of_near_names(names: Sequence[str]) -> None:
    plain = ["".join(name.casefold().split()) for name in names]
    counts = Counter(plain)
    if near := [name for name, key in zip(names, plain, strict=True) if counts[key] > 1]:
        log.warning(
            "These differ only in case or spaces, and count as different: %s.", listed(near)
        )
