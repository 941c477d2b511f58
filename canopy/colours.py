"""Green cover and the usual RGB indices of a plot."""

import numpy as np

from ..lidar.plot_clouds import PlotCloud

_PIXEL = 0.05  # metres, at least


def colour_traits(plot: PlotCloud) -> dict[str, float]:
    """Each place counts once, though a cloud has more points on plants than on soil."""
    if plot.colours is None:
        return {}
    is_coloured = plot.colours.any(axis=1)  # black is what a point that no photograph saw gets
    colours, xy = plot.colours[is_coloured].astype(float), plot.points[is_coloured, :2]
    if 2 * len(colours) <= len(plot.colours) or (colours == colours[:, :1]).all():
        return {}
    pixel = max(_PIXEL, 4 * np.sqrt(plot.size.prod() / len(colours)))
    cells = (xy.clip(0) / pixel).astype(np.int64) @ [1, int(plot.size[0] / pixel) + 1]
    weights = 1 / np.bincount(cells)[cells]
    weights /= weights.sum()
    red, green, blue = colours.T
    # Canopeo's rule (Patrignani and Ochsner 2015), with a margin that needs no scale of brightness.
    is_green = (np.maximum(red, blue) < 0.95 * green) & (
        2 * green - red - blue > 0.05 * (red + green + blue)
    )
    red, green, blue = weights @ colours
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "green": float(weights @ is_green),
            "exg": (2 * green - red - blue) / (red + green + blue),
            "gli": (2 * green - red - blue) / (2 * green + red + blue),
            "ngrdi": (green - red) / (green + red),
            "vari": (green - red) / (green + red - blue),
        }
