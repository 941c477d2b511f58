"""Measure plots: their traits and, for the biomass models, their predictors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
import shapely

from ..compute.array_types import Array
from ..lidar.plot_clouds import PlotCloud
from ..messages import PhytomassError
from ..models.files import ModelFile
from .bionet_readings import WindowMasses, plot_readings, reading_names, windows_of
from .cells import bare_share, cut_into_cells, scanned_part, without_clearings
from .colours import colour_traits
from .predictors import further_predictors
from .stand import Stand
from .traits import COLOURS, OK, STAND, SUPPORT, TRAITS, Canopy, Settings, inspect, measure


@dataclass
class MeasuredPlot:
    status: str
    count: int  # of its points
    is_forest: bool  # which scale it was measured at
    is_surface: bool | None
    axes: Array  # with `corner`, they place the plot's own frame; see `PlotCloud`
    corner: Array
    outline: shapely.Geometry  # in the plot's own frame
    values: dict[str, float] = field(default_factory=dict)
    canopy: Canopy | None = None  # its points, if they were kept for training
    windows: WindowMasses | None = None  # if BioNet read it
    cells: "list[Cell] | None" = None  # if it is much larger than the plots of training
    stand: Stand | None = None

    @property
    def is_ok(self) -> bool:
        return self.status == OK

    def at_scale(self, is_forest: bool) -> "MeasuredPlot":
        """Measured again, with its predictors. Its canopy must have been kept."""
        if self.canopy is None:
            raise ValueError("The plot's canopy was not kept.")
        scale = Settings().scale(is_forest)
        values = self.values | measure(self.canopy, scale)
        values |= further_predictors(self.canopy, scale, values)
        return replace(self, is_forest=is_forest, values=values)

    def to_local(self, shapes: Any) -> Any:
        """Shapes in the plot's own frame, moved to the cloud's local metres."""
        return shapely.transform(shapes, lambda xy: self.corner + xy @ self.axes)


@dataclass(frozen=True)
class Cell:
    outline: shapely.Geometry  # of what was scanned, in local metres
    planted: float  # the share of it that is no clearing
    plot: MeasuredPlot  # of that share

    @property
    def standing(self) -> shapely.Geometry:
        """Where its mass is."""
        if self.plot.cells:
            return shapely.union_all([cell.standing for cell in self.plot.cells if cell.planted])
        return self.plot.to_local(self.plot.outline)


@dataclass(frozen=True)
class Measurer:
    """Call it on a batch of plots. It can be sent to a Dask worker."""

    settings: Settings = Settings()
    adds_predictors: bool = False
    adds_stand: bool = False  # and the colours
    keeps_canopies: bool = False
    bionet: ModelFile | None = None
    device: str = "cpu"
    cell_area: float | None = None  # a plot over `most_area` is also measured in cells of this
    most_area: float = np.inf
    most_bare: float = 0.0  # a cell with far more clearing is measured without it

    def __call__(self, clouds: list[PlotCloud]) -> list[MeasuredPlot]:
        plots = [self._measure(cloud) for cloud in clouds]
        for plot, cloud in zip(plots, clouds, strict=True):
            if self.adds_stand and plot.canopy:
                plot.values |= colour_traits(cloud)
                if not plot.is_forest:
                    plot.stand = Stand.of(plot.canopy.plot, self.settings.scale(False).cutoff)
                    plot.values |= plot.stand.traits() if plot.stand else {}
            if self.cell_area and plot.canopy and plot.outline.area > self.most_area:
                plot.cells = self.cells(cut_into_cells(plot.canopy.plot, self.cell_area))
        self._finish(plots)
        return plots

    def cells(self, clouds: list[PlotCloud]) -> list[Cell]:
        """Each is much like a plot of training, or else is divided until it is."""
        cells = []
        for cloud in map(scanned_part, clouds):
            plot, planted = self._measure(cloud), 1.0
            outline = plot.to_local(plot.outline)
            cutoff = self.settings.scale(plot.is_forest).cutoff
            bare = bare_share(plot.canopy.plot, cutoff) if plot.canopy else 0
            is_cleared = bare > min(2 * self.most_bare, (1 + self.most_bare) / 2)
            if is_cleared and bare == 1:
                planted, plot.canopy = 0.0, None
            elif plot.canopy and self.cell_area and outline.area > self.most_area:
                plot.cells = self.cells(cut_into_cells(plot.canopy.plot, self.cell_area))
            elif plot.canopy and is_cleared:
                standing, planted = without_clearings(plot.canopy.plot, cutoff)
                plot = self._measure(standing)
            cells.append(Cell(outline, planted, plot))
        self._finish([cell.plot for cell in cells])
        return cells

    def _finish(self, plots: list[MeasuredPlot]) -> None:
        if self.bionet:
            self._read_with_bionet(plots)
        if not self.keeps_canopies:
            for plot in plots:
                plot.canopy = None

    def _measure(self, cloud: PlotCloud) -> MeasuredPlot:
        status, values, canopy = inspect(cloud, self.settings.min_coverage)
        is_forest = self.settings.is_forest
        if is_forest is None:
            is_forest = bool(canopy and canopy.is_forest)
        if canopy:
            scale = self.settings.scale(is_forest)
            values |= measure(canopy, scale)
            values |= further_predictors(canopy, scale, values) if self.adds_predictors else {}
        place = cloud.axes, cloud.corner, cloud.outline
        return MeasuredPlot(
            status, cloud.count, is_forest, cloud.is_surface, *place, values, canopy
        )

    @cached_property
    def _network(self) -> Any:
        from ..models.bionet.storage import to_network
        from ..models.device import choose_device

        return self.bionet and to_network(self.bionet).to(choose_device(self.device))

    def _read_with_bionet(self, plots: list[MeasuredPlot]) -> None:
        sizes = self._network.architecture
        # Windows made for crops would cut a forest plot into thousands, to no purpose.
        low = [(p, p.canopy) for p in plots if p.canopy and p.values["h_p95"] < 6 * sizes.side]
        windows = [windows_of(canopy.plot, sizes) for _, canopy in low]
        if not windows:
            return
        means, readings = plot_readings(self._network, windows)
        for (plot, _), own, mean, each in zip(low, windows, means, readings, strict=True):
            plot.values |= dict(zip(reading_names(len(mean)), mean.tolist(), strict=True))
            plot.windows = WindowMasses(own.boxes, each[:, 0])


def value_table(plots: Sequence[MeasuredPlot], names: Sequence[str]) -> Array:
    """(plots, names), with NaN where a plot lacks a value."""
    values = (map(plot.values.get, names, repeat(np.nan)) for plot in plots)
    return np.fromiter(chain.from_iterable(values), float).reshape(len(plots), len(names))


def trait_columns(plots: Sequence[MeasuredPlot]) -> dict[str, Any]:
    has_colours = any("green" in plot.values for plot in plots)
    names = (*TRAITS, *SUPPORT, *STAND, *(COLOURS if has_colours else ()))
    return {
        "status": [plot.status for plot in plots],
        "n_points": np.array([plot.count for plot in plots]),
        **dict(zip(names, value_table(plots, names).T, strict=True)),
    }


def require_plots(plots: Sequence[MeasuredPlot], least: int, purpose: str) -> None:
    usable = sum(plot.is_ok for plot in plots)
    if usable < least:
        causes = Counter(plot.status for plot in plots if not plot.is_ok).most_common(1)
        others = "".join(
            f" Of the others, {count} have the status '{cause}'." for cause, count in causes
        )
        raise PhytomassError(f"Only {usable} plots can be used; {purpose} needs {least}.{others}")


def are_surfaces(plots: Sequence[MeasuredPlot]) -> bool:
    """Whether the usable plots are from surface models. Those and LiDAR cannot share a model."""
    kinds = {plot.is_surface for plot in plots if plot.is_ok}
    if {True, False} <= kinds:
        raise PhytomassError(
            "Some of the scans are LiDAR and some are surface models, whose heights mean different "
            "things. Run each kind by itself."
        )
    return True in kinds
