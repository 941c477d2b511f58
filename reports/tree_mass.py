"""The report of `treemass`: a table, and each tree's cylinders drawn over its points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ..compute.directions import unit
from ..trees.measures import OK, Tree
from ..trees.tree_mass import certainty
from ..trees.tree_table import TreeTable
from .page import ACCENT, Report, new_figure

_MEASURED, _IN_A_ROW, _MOST_ROWS = "#d62728", 4, 2000
_COLUMNS = {
    "dbh": "DBH (m)",
    "height": "Height (m)",
    "wood_vol": "Wood (m³)",
    "vol_seen": "Share measured",
    "agb": "Mass (kg)",
    "agb_chave": "Allometric (kg)",
    "status": "Status",
}


def tree_report(table: TreeTable, columns: dict[str, Any], drawn: dict[int, Tree]) -> Report:
    report, trees = Report("Trees and their wood"), table.trees
    order = sorted(range(len(trees)), key=lambda row: certainty(trees[row]))
    is_one_file = len(set(table.files)) == 1
    names = [
        f"Tree {tree}" if is_one_file else f"{file}, {tree}"
        for file, tree in zip(table.files, columns["tree"], strict=True)
    ]
    masses, sound = columns["agb"], sum(tree.status == OK for tree in trees)
    report.paragraph(
        f"Trees: {len(trees):,}, of which {len(trees) - sound:,} are doubtful or lack a value. Those "
        f"come first. The measured wood is {np.nansum(columns['wood_vol']):,.2f} m³"
        + (f", and {np.nansum(masses):,.0f} kg." if np.isfinite(masses).any() else ".")
    )
    report.heading("Models over points")
    report.paragraph(
        "Red cylinders were fitted to the points, and blue ones are from the pipe rule. Wood points "
        "are grey, and leaves green."
        + (f" Only {len(drawn)} trees are drawn." if len(drawn) < len(trees) else "")
    )
    shown = [row for row in order if row in drawn]
    for start in range(0, len(shown), _IN_A_ROW):
        figure, rows = new_figure(10, 4.2), shown[start : start + _IN_A_ROW]
        figure.set_layout_engine(None)  # solving the layout would take longer than drawing
        for place, row in enumerate(rows):
            axes = figure.add_axes(((place + 0.13) / _IN_A_ROW, 0.02, 0.85 / _IN_A_ROW, 0.87))
            _draw(axes, drawn[row])
            axes.set_title(f"{names[row]}\n{trees[row].status.partition(':')[0]}", fontsize=10)
        report.picture(figure, "; ".join(names[row] for row in rows))
    report.heading("Measures" if len(order) <= _MOST_ROWS else f"The first {_MOST_ROWS:,} trees")
    report.table(
        ["", *_COLUMNS.values()],
        ([names[row], *(columns[name][row] for name in _COLUMNS)] for row in order[:_MOST_ROWS]),
    )
    return report


def _draw(axes: Axes, tree: Tree) -> None:
    sample, foot = np.asarray(tree.sample), tree.position[::2]
    for label, colour in enumerate(("#9fd3a5", "#707070")):
        x, z = (sample[sample[:, 3] == label, :3:2] - foot).T
        axes.plot(x, z, ".", markersize=1.8, markeredgewidth=0, color=colour, zorder=1)
    if model := tree.model:
        starts, ends = model.starts[:, ::2] - foot, model.ends[:, ::2] - foot
        aside = unit(ends - starts)[:, ::-1] * [1, -1] * model.radii[:, None]
        outlines = np.stack([starts + aside, ends + aside, ends - aside, starts - aside], axis=1)
        colours = np.where(model.is_measured, _MEASURED, ACCENT).tolist()
        axes.add_collection(PolyCollection(list(outlines), facecolors=colours, alpha=0.7, zorder=2))
    axes.set_aspect(1, "datalim")
    axes.set_xticks([])
    axes.locator_params("y", nbins=4)
    axes.tick_params(labelsize=8)
