"""The growth curves of a season."""

from collections.abc import Collection

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from ..compute.array_types import Array
from ..messages import listed
from ..trials.season import Growth
from .page import ACCENT, MUTED, Report, Sketch, new_figure


def growth_report(growth: Growth, traits: Collection[str]) -> Report:
    report, (names, genotypes) = Report("Growth curves"), growth.of_plots("genotype")
    days, shown = date2num(growth.days), [trait for trait in growth.values if trait in traits]
    report.paragraph(
        f"There are {len(genotypes)} plots of {len(names)} genotypes on {len(days)} dates. The "
        "curves join plain means. Analyse the trial to take the field's trend out of them."
    )
    if len(set(growth.models) - {""}) > 1:
        pairs = zip(growth.days, growth.models, strict=True)
        report.paragraph(
            "The masses come from different models, so a change between dates is partly the "
            f"models' own difference: {listed((f'{d} from {m}' for d, m in pairs if m), 100)}."
        )
    means = {trait: _means(growth.values[trait], genotypes, len(names)) for trait in shown}
    for trait in shown:
        label = f"{trait} ({growth.unit})" if trait == "agb" else trait
        report.heading(trait)
        figure = _overview(days, growth.values[trait], means[trait], label)
        report.picture(figure, f"{trait} through the season")
    if names and shown:
        report.heading("Each genotype")
        report.paragraph("Its mean is blue, and the trial's is grey. Each trait has one scale.")
        cells = [_small_curves(days, means[trait], growth.values[trait]) for trait in shown]
        report.table(["Genotype", *shown], zip(names, *cells, strict=True))
    return report


def _means(values: Array, groups: np.ndarray, count: int) -> Array:
    sums, known = np.zeros((2, count + 1, values.shape[1]))
    np.add.at(sums, groups, np.nan_to_num(values))
    np.add.at(known, groups, np.isfinite(values))
    return np.asarray(sums / np.where(known, known, np.nan))[:-1]


def _overall(values: Array) -> Array:
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))


def _overview(days: Array, values: Array, means: Array, label: str) -> Figure:
    figure = new_figure(9, 4)
    axes, curves = figure.subplots(), means if len(means) else values
    lines = [np.c_[days, curve][np.isfinite(curve)] for curve in curves]
    name = "Each genotype" if len(means) else "Each plot"
    axes.add_collection(LineCollection(lines, color=MUTED, linewidth=0.6, alpha=0.6, label=name))
    axes.plot(days, _overall(values), "o-", color=ACCENT, label="The whole trial")
    axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=3))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    axes.set(ylabel=label)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def _small_curves(days: Array, means: Array, values: Array) -> list[Sketch]:
    low, high = np.fmin.reduce(means, axis=None), np.fmax.reduce(means, axis=None)
    across = (days - days[0]) / (np.ptp(days) or 1)

    def line(curve: Array) -> Array:
        return np.c_[across, (curve - low) / (high - low or 1)][np.isfinite(curve)]

    trial = line(_overall(values))
    return [Sketch({MUTED: trial, ACCENT: line(curve)}) for curve in means]
