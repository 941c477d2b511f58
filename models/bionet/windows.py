"""Cut a plot into the windows that BioNet takes.

Every length is divided by one `side` that belongs to the model, so sizes keep their meaning:
scaling each plot to a unit sphere would throw the biomass away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...compute.array_types import Array, Array32, Integers
from ...compute.kernels import kernel

# The top, the mean height, the log of the count, and how deep the beams reached; then the filled
# voxels at two sizes, and the spread of the heights. A network reads as many as it was made for.
IMAGE_BANDS = 7
FEWEST_POINTS = 8
_XY_STEPS, _Z_STEPS, _Z_BITS = 2**12, 2**13, 20


@dataclass(frozen=True)
class Windows:
    """Of one plot."""

    points: NDArray[np.float32]  # (windows, points, 3), rising in height
    images: NDArray[np.float32]  # (windows, IMAGE_BANDS, pixels, pixels), of all the points
    shares: NDArray[np.float32]  # of the plot's area; they sum to 1
    boxes: NDArray[np.float64]  # (windows, 4): west, south, east, north, in the plot's metres


def window_boxes(
    size: NDArray[np.float64], side: float
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """How many windows fit each way, and their boxes. They are stretched to fill the plot."""
    shape = np.maximum(np.round(size / side - 0.03), 1).astype(np.int64)
    low = np.indices(shape.tolist()).reshape(2, -1).T * size / shape
    return shape, np.c_[low, low + size / shape]


def cut_windows(
    points: NDArray[np.float32],
    size: NDArray[np.float64],
    side: float,
    count: int,
    pixels: int,
    areas: NDArray[np.float64] | None = None,
    bands: int = IMAGE_BANDS,
) -> Windows:
    """`points` lie between the origin and `size`. `areas` is how much of each window is in the plot.

    The images may be left blank after the first so many `bands`.
    """
    shape, boxes = window_boxes(size, side)
    keys, images = _project(points, size / shape, shape, side, pixels)
    keys.sort()
    if bands > 4:
        _add_structure(keys, images)
    starts = np.searchsorted(keys, np.arange(len(boxes) + 1) * (_XY_STEPS**2 << _Z_BITS))
    counts = np.diff(starts)
    areas = np.ones(len(boxes)) if areas is None else areas
    # A sliver at the edge of a round plot shows too little; the other windows stand in for it.
    usable = counts >= min(FEWEST_POINTS, counts.max())
    usable &= areas >= 0.3 * areas[usable].max()
    samples = _sample(keys, starts[:-1][usable], counts[usable], count, size / shape / side)
    shares = (areas[usable] / areas[usable].sum()).astype(np.float32)
    return Windows(samples, images[usable], shares, boxes[usable])


@kernel
def _project(
    points: Array32, step: Array, shape: Integers, side: float, pixels: int
) -> tuple[Integers, Array32]:
    """The bird's-eye images, and each point packed in a key that sorts by window, then height."""
    keys = np.empty(len(points), np.int64)
    images = np.zeros((shape[0] * shape[1], IMAGE_BANDS, pixels, pixels), np.float32)
    per_x, per_y, per_z = _XY_STEPS / step[0], _XY_STEPS / step[1], _Z_STEPS / side
    for point in range(len(points)):
        x = min(max(int(points[point, 0] * per_x), 0), shape[0] * _XY_STEPS - 1)
        y = min(max(int(points[point, 1] * per_y), 0), shape[1] * _XY_STEPS - 1)
        z = min(max(int(points[point, 2] * per_z), 0), 2**_Z_BITS - 1)
        window, x, y = x // _XY_STEPS * shape[1] + y // _XY_STEPS, x % _XY_STEPS, y % _XY_STEPS
        keys[point] = ((window << _Z_BITS | z) * _XY_STEPS + x) * _XY_STEPS + y
        column, row = x * pixels // _XY_STEPS, y * pixels // _XY_STEPS
        images[window, 0, column, row] = max(images[window, 0, column, row], z / _Z_STEPS)
        images[window, 1, column, row] += z / _Z_STEPS
        images[window, 2, column, row] += 1
        images[window, 3, column, row] = max(
            images[window, 3, column, row], 1 / (1 + 8 * z / _Z_STEPS)
        )
    for window in range(len(images)):
        for column in range(pixels):
            for row in range(pixels):
                count = images[window, 2, column, row]
                images[window, 1, column, row] /= max(count, 1)
                images[window, 2, column, row] = np.log(1 + count) / 4
    return keys, images


@kernel
def _add_structure(keys: Integers, images: Array32) -> None:
    """Fill the last three bands from the sorted keys. The coarse voxels are as wide as a pixel."""
    pixels = images.shape[2]
    fine_layers, layers = np.full((3 * pixels, 3 * pixels), -1), np.full((pixels, pixels), -1)
    for key in keys:
        x, y, place = key // _XY_STEPS % _XY_STEPS, key % _XY_STEPS, key // _XY_STEPS**2
        window, z = place >> _Z_BITS, place % 2**_Z_BITS
        across, along = x * 3 * pixels // _XY_STEPS, y * 3 * pixels // _XY_STEPS
        column, row, layer = across // 3, along // 3, place * 3 * pixels // _Z_STEPS
        images[window, 4, column, row] += fine_layers[across, along] != layer
        images[window, 5, column, row] += layers[column, row] != layer // 3
        images[window, 6, column, row] += abs(z / _Z_STEPS - images[window, 1, column, row])
        fine_layers[across, along], layers[column, row] = layer, layer // 3
    for window in range(len(images)):
        image = images[window]
        image[4], image[5] = np.log1p(image[4]) / 4, image[5] / 8
        image[6] *= 3 / np.maximum(np.expm1(4 * image[2]), 1)


@kernel
def _sample(
    keys: Integers, starts: Integers, counts: Integers, count: int, extent: Array
) -> Array32:
    """Points at fixed ranks of height, which are the same in any order of the file.

    The ranks crowd towards the soil: in a closed canopy, the few deep returns say most about mass.
    """
    samples = np.empty((len(starts), count, 3), np.float32)
    for window in range(len(starts)):
        for rank in range(count):
            key = keys[starts[window] + int(((rank + 0.5) / count) ** 2 * counts[window])]
            across = (key // _XY_STEPS % _XY_STEPS + 0.5) / _XY_STEPS - 0.5
            samples[window, rank, 0] = across * extent[0]
            samples[window, rank, 1] = ((key % _XY_STEPS + 0.5) / _XY_STEPS - 0.5) * extent[1]
            samples[window, rank, 2] = (key // _XY_STEPS**2 % 2**_Z_BITS) / _Z_STEPS
    return samples
