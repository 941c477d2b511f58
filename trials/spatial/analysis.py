"""Analyse every trial, date and trait of a table, and lay the results out as tables."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import shapely

from ...compute.array_types import Integers, Mask
from ...compute.progress import Progress, no_progress
from ...lidar.io.vectors import Layer, coded, new_layer
from ...messages import PhytomassError, listed, log
from ..field_books import levels
from .estimates import OK, Estimates, Unsupported, design_equations, estimate
from .observations import Observations, TrialTable
from .reml import Equations

_OF_GENOTYPES = ("mean", "blue", "blue_se", "blue_lo", "blue_hi", "blup", "blup_se", "rank")
_OF_PLOTS = ("trend", "residual", "corrected", "outlier")
_OF_STAND = ("bare", "missing")


@dataclass(frozen=True)
class Analysis:
    observed: Observations
    is_used: Mask  # for each of its plots
    estimates: Estimates | None
    status: str


def analyse(
    trials: TrialTable,
    traits: Sequence[str],
    canopy_traits: Collection[str],
    segments: Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> list[Analysis]:
    """A plot with no crop is left out of the `canopy_traits`, and of those that are named after them."""
    observations, analyses = list(trials.observations(traits)), []
    last: dict[bytes, Equations] = {}  # the next trait is often measured on the same plots
    for observed in observations:
        is_used = np.isfinite(observed.values) & trials.is_placed[observed.records]
        if observed.trait.startswith(tuple(set(canopy_traits) - set(_OF_STAND))):
            is_used &= ~trials.has_no_crop[observed.records]
        used = observed.records[is_used]
        columns, rows, genotypes = trials.columns[used], trials.rows[used], trials.genotypes[used]
        factors = [codes[used] for codes in trials.factors]
        design = np.array([columns, rows, genotypes, *factors]).tobytes()
        try:
            if design not in last:
                last = {design: design_equations(columns, rows, genotypes, factors, segments)}
            estimates = estimate(last[design], observed.values[is_used])
            analyses.append(Analysis(observed, is_used, estimates, estimates.status))
        except Unsupported as reason:
            analyses.append(Analysis(observed, is_used, None, f"not analysed: {reason}"))
        progress(len(analyses) / len(observations))
    _report_gaps(trials, analyses)
    return analyses


def _report_gaps(trials: TrialTable, analyses: list[Analysis]) -> None:
    failed = [each for each in analyses if not each.estimates]
    if len(failed) == len(analyses):
        first = max(failed, key=lambda each: each.is_used.sum())
        reason = first.status.removeprefix("not analysed: ")
        raise PhytomassError(f"{first.observed.title} cannot be analysed: {reason}.")
    for status in Counter(each.status for each in failed):
        titles = (each.observed.title for each in failed if each.status == status)
        log.warning("These are %s: %s.", status, listed(titles, 5))
    if unplaced := max((~trials.is_placed[each.observed.records]).sum() for each in analyses):
        log.warning("%d plots lack a genotype, a position or a factor, and are left out.", unplaced)
    if empty := max(trials.has_no_crop[each.observed.records].sum() for each in analyses):
        log.warning("Up to %d plots have no crop, and are left out of the canopy's traits.", empty)


def headline(analyses: Sequence[Analysis]) -> Analysis:
    """The first trait's in the first trial, on the last date."""
    keys = [(each.observed.trait, each.observed.trial) for each in analyses]
    return analyses[keys.count(keys[0]) - 1]


def latest(analyses: Sequence[Analysis]) -> list[Analysis]:
    """For each trait and trial, its last date that could be analysed."""
    done = [each for each in analyses if each.estimates]
    return list({(each.observed.trait, each.observed.trial): each for each in done}.values())


def genotype_table(trials: TrialTable, analyses: Sequence[Analysis]) -> Layer:
    """A row for each trial, date, trait and genotype, the best first."""
    parts = []
    for each in analyses:
        codes = trials.genotypes[each.observed.records]
        present, counts = np.unique(codes[codes >= 0]), np.bincount(codes[each.is_used])
        counts = np.r_[counts, np.zeros(len(trials.genotype_names))][present]
        numbers = np.full((len(_OF_GENOTYPES), len(present)), np.nan)
        if each.estimates:
            numbers[:, counts > 0] = [each.estimates.genotypes[name] for name in _OF_GENOTYPES]
        parts.append(np.vstack([present, counts, numbers])[:, np.argsort(numbers[-1], stable=True)])
    owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    genotypes, counts, *estimated, ranks = np.hstack(parts)
    fitted = np.array([each.estimates is not None for each in analyses])
    statuses = [*(each.status for each in analyses), "no plot of this genotype has a value"]
    columns = {
        **_labels(analyses, owners),
        "genotype": coded(trials.genotype_names, genotypes.astype(int)),
        "status": coded(statuses, np.where((counts == 0) & fitted[owners], len(analyses), owners)),
        "plots": counts.astype(int),
        **dict(zip(_OF_GENOTYPES, estimated, strict=False)),
        "rank": np.ma.masked_array(np.nan_to_num(ranks).astype(int), np.isnan(ranks)),
    }
    for name in ("heritability", "genetic_variance", "residual_variance"):
        columns[name] = np.array([getattr(e.estimates, name, np.nan) for e in analyses])[owners]
    return new_layer("genotypes", np.full(len(owners), None), None, columns)


def _labels(analyses: Sequence[Analysis], owners: Integers) -> dict[str, pa.Array]:
    return {
        name: coded([getattr(each.observed, name) for each in analyses], owners)
        for name in ("trial", "date", "trait")
    }


def plot_table(trials: TrialTable, analyses: Sequence[Analysis], ours: Collection[str]) -> Layer:
    """A feature for each plot, date and trait, the first trait's last date first.

    The table's fields are kept, except for its traits and those that are `ours`.
    """
    first, table = latest(analyses)[0], trials.table
    analyses = sorted(analyses, key=lambda each: each is not first)
    records = np.concatenate([each.observed.records for each in analyses])
    is_used = np.concatenate([each.is_used for each in analyses])
    owners = np.repeat(np.arange(len(analyses)), [len(each.is_used) for each in analyses])
    values = np.concatenate([each.observed.values for each in analyses])
    numbers, done = np.full((len(_OF_PLOTS), len(records)), np.nan), [a.estimates for a in analyses]
    is_fitted = is_used & np.array([each is not None for each in done])[owners]
    numbers[:, is_fitted] = np.hstack([[e.plots[name] for name in _OF_PLOTS] for e in done if e])
    own, codes = levels(table, "status") if table.find("status") else ([], np.full(len(table), -1))
    statuses = [OK, "no value", "no genotype, position or factor", "no crop", *own]
    causes = np.select(
        [
            is_fitted,
            is_used,
            np.isnan(values) & np.isin(codes, np.flatnonzero(np.array(own, object) != OK))[records],
            np.isnan(values),
            ~trials.is_placed[records],
        ],
        [0, len(statuses) + owners, 4 + codes[records], 1, 2],
        3,
    )
    labels = {n: v for n, v in _labels(analyses, owners).items() if v.null_count < len(owners)}
    spent = {*ours, *labels, *(each.observed.trait.lower() for each in analyses)}
    spent |= {"value", "lo", "hi"} if trials.is_long else set()
    kept = [name for name in table.fields.column_names if name.lower() not in spent | {"fid"}]
    if not (shapely.area(table.geometry) > 0).any():
        table = replace(table, geometry=_diagram(trials), crs=None)
    plots = replace(table, fields=table.fields.select(kept), frame=None).take(records)
    return plots.with_columns(
        labels
        | {"status": coded([*statuses, *(each.status for each in analyses)], causes)}
        | {"value": values, **dict(zip(_OF_PLOTS[:-1], numbers, strict=False))}
        | {"outlier": np.ma.masked_array((numbers[-1] == 1).astype(int), ~is_fitted)}
    )


def _diagram(trials: TrialTable) -> np.ndarray:
    """A square for each plot, with its column as x and its row as y. Trials lie side by side."""
    offsets = (trials.trials - trials.trials.min()) * (
        np.nanmax(trials.columns) - np.nanmin(trials.columns) + 2
    )
    places, shared = np.unique(trials.columns + offsets + 1j * trials.rows, return_inverse=True)
    x, y = places.real, places.imag
    return np.asarray(shapely.box(x - 0.5, y - 0.5, x + 0.5, y + 0.5))[shared]
