"""The report of a trial's analysis: heritability, the field's maps and the genotypes' ranking."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..trials.spatial.analysis import Analysis, latest
from ..trials.spatial.estimates import OK, Estimates
from ..trials.spatial.observations import TrialTable
from .page import ACCENT, MUTED, Report, new_figure

_MOST_SECTIONS, _MOST_RANKED, _DATES_ACROSS = 6, 30, 11


def trial_report(trials: TrialTable, analyses: Sequence[Analysis]) -> Report:
    report, shown = Report("Trial analysis"), latest(analyses)
    report.heading("Heritability")
    report.paragraph(
        "This is the share of the differences between genotypes that is genetic, from 0 to 1. "
        "Under about 0.3, a ranking is mostly chance."
    )
    _heritabilities(report, analyses)
    if len(shown) > _MOST_SECTIONS:
        report.paragraph(
            f"Maps and rankings follow for the first {_MOST_SECTIONS} of {len(shown)}. The table of "
            "genotypes has them all. Set TRAITS to choose which are shown here."
        )
    for analysis in shown[:_MOST_SECTIONS]:
        if analysis.estimates:
            _section(report, trials, analysis, analysis.estimates)
    return report


def _heritabilities(report: Report, analyses: Sequence[Analysis]) -> None:
    for trial in dict.fromkeys(each.observed.trial for each in analyses):
        own = [each for each in analyses if each.observed.trial == trial]
        values = {
            (each.observed.trait, each.observed.date): f"{each.estimates.heritability:.2f}"
            for each in own
            if each.estimates
        }
        first, traits = (
            f"Trait in {trial}" if trial else "Trait",
            Counter(e.observed.trait for e in own),
        )
        dates = dict.fromkeys(e.observed.date for e in own if traits[e.observed.trait] > 1)
        days = sorted(dates, key=lambda day: (len(day or ""), day))
        with_values = {trait for trait, _ in values}
        series = [trait for trait in traits if traits[trait] > 1 and trait in with_values]
        for start in range(0, len(days), _DATES_ACROSS):
            some = days[start : start + _DATES_ACROSS]
            rows = ([trait, *(values.get((trait, day)) for day in some)] for trait in series)
            report.table([first, *(day or "No date" for day in some)], rows)
        if single := [(trait, value) for (trait, _), value in values.items() if traits[trait] == 1]:
            report.table([first, "Heritability"], single)


def _section(report: Report, trials: TrialTable, analysis: Analysis, estimates: Estimates) -> None:
    title, used = analysis.observed.title, analysis.observed.records[analysis.is_used]
    codes, counts = np.unique(trials.genotypes[used], return_counts=True)
    report.heading(title)
    report.paragraph(
        f"There are {len(used)} plots of {len(codes)} genotypes. Heritability is "
        f"{estimates.heritability:.2f}. "
        + ("" if estimates.status == OK else f"There is {estimates.status}. ")
        + ("Outliers are crossed, and kept in." if estimates.plots["outlier"].any() else "")
    )
    report.picture(_maps(trials, analysis, estimates), f"Maps of {title}")
    columns = estimates.genotypes
    order = np.argsort(columns["rank"])
    names = [trials.genotype_names[code] for code in codes]
    report.picture(
        _ranking(names, order, estimates, analysis.observed.trait), f"Ranking by {title}"
    )
    raw_ranks = np.argsort(np.argsort(-columns["mean"])) + 1
    report.table(
        ["Genotype", "Rank", "BLUP", "Its error", "BLUE", "95% from", "to", "Plots", "Raw rank"],
        (
            [names[row], int(columns["rank"][row])]
            + [columns[name][row] for name in ("blup", "blup_se", "blue", "blue_lo", "blue_hi")]
            + [counts[row], raw_ranks[row]]
            for row in order[:_MOST_RANKED]
        ),
    )


def _maps(trials: TrialTable, analysis: Analysis, estimates: Estimates) -> Figure:
    used, plots = analysis.observed.records[analysis.is_used], estimates.plots
    x, y = trials.columns[used], trials.rows[used]
    (x_edges, across), (y_edges, along) = _cells(x), _cells(y)
    raw = analysis.observed.values[analysis.is_used]
    reach = np.percentile(np.abs(raw - raw.mean()), 98) or raw.std()
    maps = {"Raw": raw, "Trend": plots["trend"], "Residual": plots["residual"]}
    figure = new_figure(10, 4)
    for axes, (name, values) in zip(figure.subplots(1, 3), maps.items(), strict=True):
        grid, middle = np.full((len(y_edges) - 1, len(x_edges) - 1), np.nan), values.mean()
        grid[along, across] = values
        limits = {"vmin": middle - reach, "vmax": middle + reach}
        figure.colorbar(axes.pcolormesh(x_edges, y_edges, grid, cmap="BrBG", **limits))
        axes.set(title=name, xlabel="Column", ylabel="Row", facecolor="#d0d0d0")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
    axes.plot(x[plots["outlier"] == 1], y[plots["outlier"] == 1], "x", color="#d62728")
    return figure


def _cells(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges that leave the gaps in a grid empty, and the cell of each position."""
    distinct, places = np.unique(positions, return_inverse=True)
    half = np.diff(distinct).min() / 2 if len(distinct) > 1 else 0.5
    return np.c_[distinct - half, distinct + half].ravel(), 2 * places


def _ranking(names: list[str], order: np.ndarray, estimates: Estimates, trait: str) -> Figure:
    columns = {name: values[order] for name, values in estimates.genotypes.items()}
    figure, ranks = new_figure(10, 3.8), columns["rank"]
    axes, is_crowded = figure.subplots(), len(order) > 150
    size = 1 if is_crowded else 4
    axes.vlines(ranks, columns["blue_lo"], columns["blue_hi"], MUTED, linewidth=0.8)
    axes.plot(ranks, columns["blue"], "o", color=MUTED, ms=size, label="BLUE and its 95% interval")
    axes.plot(ranks, columns["blup"], "o", color=ACCENT, ms=size, label="BLUP")
    axes.set(ylabel=trait, xlabel="Rank")
    if len(order) <= 60:
        axes.set_xticks(ranks, [names[row][:20] for row in order], rotation=90, fontsize=8)
        axes.set(xlabel="")
    axes.legend(frameon=False, loc="upper right")
    return figure
