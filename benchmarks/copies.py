"""Large inputs that are copies of smaller ones, laid side by side."""

from pathlib import Path

import laspy
import numpy as np


def repeated(source: Path, path: Path, shifts: np.ndarray, ground: bool = False) -> Path:
    """Copies of a cloud side by side, in one file."""
    if not path.exists():
        cloud = laspy.read(source)
        if ground:  # a tenth of the points are moved down to be a forest floor
            rng, floor = np.random.default_rng(0), np.arange(len(cloud.points)) % 10 == 0
            xyz = cloud.xyz
            xyz[floor] = rng.uniform(cloud.header.mins, cloud.header.maxs, (floor.sum(), 3))
            xyz[floor, 2] = cloud.header.mins[2] + rng.normal(0, 0.02, floor.sum())
            cloud.xyz = xyz
        with laspy.open(path.with_suffix(".partial.laz"), "w", header=cloud.header) as writer:
            for shift in shifts:
                points = cloud.points.copy()
                for axis, steps in zip("XY", shift / cloud.header.scales[:2], strict=True):
                    points.array[axis] += round(steps)
                writer.write_points(points)
        path.with_suffix(".partial.laz").replace(path)
    return path


def lattice(columns: int, rows: int, step: tuple[float, float]) -> np.ndarray:
    return np.indices((columns, rows)).reshape(2, -1).T * step
