"""Training trees that are made from real ones: leaves on their skeletons, and grafted foliage."""

from pathlib import Path

import numpy as np
import scipy.io

from phytomass.simulation.trees import Skeleton


def read_skeleton(path: Path) -> Skeleton:
    """SimpleForest's table (.csv), or TreeQSM's cylinders as text or as MATLAB saves them."""
    if path.suffix == ".csv":
        rows = np.loadtxt(path, delimiter=",", skiprows=1)
        return Skeleton(rows[:, 2:8].reshape(-1, 2, 3), rows[:, 8], rows[:, 1].astype(int))
    if path.suffix == ".mat":
        columns = scipy.io.loadmat(path, simplify_cells=True)["qsm"]["cylinder"]
        rows = np.column_stack(
            [columns[n] for n in ("radius", "length", "start", "axis", "parent")]
        )
    else:
        rows = np.loadtxt(path)
    ends = np.stack([rows[:, 2:5], rows[:, 2:5] + rows[:, [1]] * rows[:, 5:8]], axis=1)
    return Skeleton(ends, rows[:, 0], rows[:, 8].astype(int) - 1)
