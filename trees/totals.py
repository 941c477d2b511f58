"""Stems, basal area, volume and mass on a hectare, for each plot polygon."""

from typing import Any

import numpy as np
import shapely

from ..compute.array_types import Array
from ..lidar.plots import Polygons
from .measures import NO_TREE, OK, TOO_FEW
from .tree_table import TreeTable

_MOST_MISSING = 0.05  # of a plot's trees by size, before its total is unknown
_TOTALS = "trees", "unmeasured", "stems_ha", "basal_ha", "vol_ha", "agb_ha"


def plot_totals(table: TreeTable, columns: dict[str, Any], plots: Polygons) -> dict[str, Any]:
    """`plots` are in the local metres of the table's one cloud. A tree counts where its stem is."""
    xy = np.array([tree.position[:2] for tree in table.trees])
    is_tree = ~np.isin(columns["status"], [NO_TREE, TOO_FEW])
    stems = np.array([tree.values.get("stems", 1) for tree in table.trees], float)
    each = np.c_[stems, np.pi / 4 * columns["dbh"] ** 2, columns["wood_vol"], columns["agb"] / 1000]
    # Wood grows about as the cube of height, so a sapling with no measures hardly matters.
    sizes, rows, statuses = columns["height"] ** 3, np.full((len(plots), len(_TOTALS)), np.nan), []
    for row, plot in zip(rows, plots, strict=True):
        inside = is_tree & shapely.intersects_xy(plot, xy)
        row[:2] = inside.sum(), np.isnan(each[inside, :3]).any(axis=1).sum()
        if not plot.area:
            statuses.append("no area")
        elif plot.intersection(table.scanned.buffer(0.5)).area < 0.95 * plot.area:
            statuses.append("partly scanned")
        else:
            row[2:] = _sums(each[inside], sizes[inside]) * 10_000 / plot.area
            is_known = np.isfinite(row[2:5]).all()
            is_weighed = np.isfinite(row[5]) or np.isnan(columns["agb"]).all()
            problem = "have no wood density" if is_known else "could not be measured"
            statuses.append(OK if is_known and is_weighed else f"too many trees {problem}")
    totals = dict(zip(_TOTALS, rows.T, strict=True))
    counts = {name: totals[name].astype(int) for name in _TOTALS[:2]}
    return {"status": statuses, "area": shapely.area(plots)} | totals | counts


def _sums(values: Array, sizes: Array) -> Array:
    is_known = sizes @ np.isnan(values) <= _MOST_MISSING * sizes.sum()
    return np.where(is_known, np.nansum(values, axis=0), np.nan)
