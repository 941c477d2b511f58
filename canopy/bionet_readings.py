"""What BioNet reads from a plot's windows: a mass, and an embedding."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from ..compute.array_types import Array
from ..lidar.plot_clouds import PlotCloud
from ..lidar.plots import parts_within
from ..models.bionet.architecture import Architecture
from ..models.bionet.windows import Windows, cut_windows, window_boxes

BIONET_MASS = "bionet_0"
TALLEST_CROP = 2.5  # metres: the bundled network has seen nothing taller than 1.5


@dataclass(frozen=True)
class WindowMasses:
    boxes: Array  # (windows, 4): west, south, east and north, in the plot's own frame
    masses: Array  # on the network's own scale


def reading_names(count: int) -> list[str]:
    """As predictors: BIONET_MASS first, and then the embedding."""
    return [f"bionet_{column}" for column in range(count)]


def bionet_running(
    device: str | None, scheduler: str | None = None
) -> AbstractContextManager[None]:
    """Logs the device, and holds torch to one thread, since the plots already use every core.

    With no `device` there is no network, and torch is not imported.
    """
    if device is None:
        return nullcontext()
    from ..models.device import announce_device, one_torch_thread

    announce_device("BioNet", device, scheduler)
    return one_torch_thread()


def windows_of(plot: PlotCloud, sizes: Architecture) -> Windows:
    """With twice the points that go in at once: training thins them, and prediction takes both halves."""
    areas = None
    if not plot.fills_its_box:
        areas = shapely.area(parts_within(plot.outline, window_boxes(plot.size, sizes.side)[1]))
    windows = cut_windows(
        plot.points, plot.size, sizes.side, 2 * sizes.points, sizes.pixels, areas, sizes.bands
    )
    if areas is not None and sizes.features:
        _carry_past_outline(windows, plot.outline)
    return windows


def _carry_past_outline(windows: Windows, outline: shapely.Geometry) -> None:
    """Pixels beyond a round plot's edge would pass for gaps, so each copies the nearest within."""
    from scipy import ndimage

    pixels = windows.images.shape[-1]
    shares = (np.indices((pixels, pixels)).T + 0.5) / pixels
    shapely.prepare(outline)
    for row in np.flatnonzero(~shapely.contains(outline, shapely.box(*windows.boxes.T))):
        image, (low, high) = windows.images[row], windows.boxes[row].reshape(2, 2)
        is_beyond = ~shapely.contains_xy(outline, *(low + shares * (high - low)).T)
        if 0 < is_beyond.sum() < is_beyond.size:
            nearest = ndimage.distance_transform_edt(
                is_beyond, return_distances=False, return_indices=True
            )
            image[:] = image[:, *nearest]


def plot_readings(network: Any, plots: list[Windows]) -> tuple[Array, list[Array]]:
    """Each plot's windows averaged by area, and the windows' own readings."""
    from ..models.bionet.inference import describe_windows

    readings = describe_windows(network, plots)
    return np.array(
        [plot.shares @ each for plot, each in zip(plots, readings, strict=True)]
    ), readings
