"""The growth curves of a season."""

from collections.abc import Collection

import numpy as np

from ..trials.season import Growth
from .page import ACCENT, MUTED, Report, new_figure

USUAL_CURVES = ("agb", "agb_rel", "h_p95", "cover")
_MOST_NAMED = 12


def growth_report(growth: Growth, traits: Collection[str]) -> Report:
    days, genotypes = np.array(growth.days), [plot.genotype for plot in growth.plots.values()]
    report, names = Report("Growth curves"), sorted({name for name in genotypes if name})
    named = names if len(names) <= _MOST_NAMED else []
    report.paragraph(
        f"{len(genotypes)} plots on {len(days)} dates. Grey lines are plots; the others are means."
    )
    for trait in (trait for trait in growth.values if trait in traits):
        figure, values = new_figure(9, 4), np.ma.masked_invalid(growth.values[trait])
        axes = figure.subplots()
        axes.plot(days, growth.values[trait].T, color=MUTED, linewidth=0.5, alpha=0.5)
        groups = [values[[each == name for each in genotypes]] for name in named] or [values]
        colour = None if named else ACCENT
        lines = [axes.plot(days, group.mean(axis=0), "o-", color=colour)[0] for group in groups]
        figure.legend(lines, named or ["All plots"], loc="outside right upper", frameon=False)
        axes.set(ylabel=f"{trait} ({growth.unit})" if trait == "agb" else trait, xticks=growth.days)
        axes.tick_params("x", rotation=30)
        report.heading(trait)
        report.picture(figure, f"{trait} through the season")
    return report
