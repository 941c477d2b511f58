"""How many labels of a real stand change with the tiling, the place on Earth, and a rerun."""

from pathlib import Path
from typing import Any

import laspy
import numpy as np
from scipy.spatial import KDTree
from timing import SHARED, WORK

import phytomass
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.tiling import Tiler

STAND = SHARED / "data/trees/stands/lodgepole_pine.laz"


def labels(source: Path, **settings: Any) -> np.ndarray:
    return np.array(
        laspy.read(
            phytomass.leafwood(input=source, output=WORK / "labels.laz", **settings)["output"]
        ).wood
    )


def near_a_seam(xyz: np.ndarray, tile_points: int) -> tuple[int, np.ndarray]:
    """The number of tiles, and which points are within 25 cm of another tile's."""
    tiler, near, count = Tiler(), np.zeros(len(xyz), bool), 0
    tiler.add(xyz, np.arange(len(xyz)))
    for tile in tiler.tiles(tile_points):
        own, buffer = np.split(tile.xyz[:, :2], [len(tile.own)])
        near[tile.own] = KDTree(buffer[::10]).query(own, distance_upper_bound=0.25)[0] < np.inf
        count += 1
    return count, near


def main() -> None:
    whole, cloud = labels(STAND), laspy.read(STAND)
    print(f"A rerun: {np.mean(labels(STAND) != whole):.3%}")
    xyz = np.concatenate([chunk.xyz for chunk in open_cloud([STAND]).chunks()])
    for tile_points in (1_000_000, 400_000):
        changed, (count, seam) = (
            labels(STAND, tile_points=tile_points) != whole,
            near_a_seam(xyz, tile_points),
        )
        print(
            f"{count} tiles: {changed.mean():.3%}; at seams {changed[seam].mean():.3%}, elsewhere "
            f"{changed[~seam].mean():.3%}"
        )
    header = laspy.LasHeader()
    header.scales, header.offsets = cloud.header.scales, cloud.header.offsets + [0, 6e6, 0]
    moved = laspy.LasData(header)
    moved.xyz = cloud.xyz + [0.37, 6e6, 12.51]
    moved.write(WORK / "moved.laz")
    print(f"Moved 6,000 km: {np.mean(labels(WORK / 'moved.laz') != whole):.3%}")


if __name__ == "__main__":
    main()
