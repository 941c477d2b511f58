"""What biomass models see of a plot: the classical predictors, and BioNet's reading of its windows."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from ...lidar.common import Array
from ...lidar.plot_clouds import PlotCloud
from ...lidar.predictors import further_predictors
from ...lidar.traits import Canopy, Settings
from ...models.bionet.architecture import Architecture
from ...models.bionet.windows import Windows, cut_windows, window_boxes
from ...models.files import ModelFile
from .measuring import Row

BIONET = "bionet_0"  # its own estimate; bionet_1 and on are its embedding
TALLEST_CROP = 2.5  # metres: the bundled network has seen nothing taller than 1.5


def torch_threads(device: str | None, scheduler: str | None = None) -> AbstractContextManager[None]:
    """Plots already run on every core. With no `device`, there is no network and torch is not imported."""
    if device is None:
        return nullcontext()
    from ...models.device import announce_device, one_torch_thread

    announce_device("BioNet", device, scheduler)
    return one_torch_thread()


def windows_of(plot: PlotCloud, sizes: Architecture) -> Windows:
    """With twice the points that go in at once: training thins them, and prediction takes both halves."""
    areas = None
    if not plot.fills_its_box:
        boxes = shapely.box(*window_boxes(plot.size, sizes.side)[1].T)
        areas = shapely.area(shapely.intersection(boxes, plot.outline))
    return cut_windows(plot.points, plot.size, sizes.side, 2 * sizes.points, sizes.pixels, areas)


def plot_readings(network: Any, plots: list[Windows]) -> tuple[Array, list[Array]]:
    """Each plot's windows averaged by area, and the windows' own readings."""
    from ...models.bionet.inference import describe_windows

    readings = describe_windows(network, plots)
    return np.array(
        [plot.shares @ each for plot, each in zip(plots, readings, strict=True)]
    ), readings


@dataclass
class Describe:
    """Adds predictors to rows. With a `network`, each row's `extra` is its windows' boxes and readings."""

    settings: Settings
    classical: bool = True
    network: ModelFile | None = None
    device: str = "cpu"
    _built: Any = None

    def __call__(self, canopies: list[Canopy], rows: list[Row]) -> None:
        for canopy, row in zip(canopies, rows, strict=True):
            if self.classical:
                row.values |= further_predictors(canopy, self.settings.scale(row.trees), row.values)
        if not self.network:
            return
        from ...models.bionet.storage import to_network
        from ...models.device import choose_device

        self._built = self._built or to_network(self.network).to(choose_device(self.device))
        sizes = self._built.architecture
        # Windows made for crops would cut a forest plot into thousands, to no purpose.
        fitting = [index for index, row in enumerate(rows) if row.values["h_p95"] < 6 * sizes.side]
        windows = [windows_of(canopies[index].plot, sizes) for index in fitting]
        if not windows:
            return
        for index, plot, mean, each in zip(
            fitting, windows, *plot_readings(self._built, windows), strict=True
        ):
            rows[index].values |= {
                f"bionet_{column}": value for column, value in enumerate(mean.tolist())
            }
            rows[index].extra = (plot.boxes, each[:, 0])
