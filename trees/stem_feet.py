"""Where the ground was, in a scan that has none: at the feet of its stems."""

import numpy as np

from ..compute.array_types import Array, Bytes
from ..lidar.terrain.model import Terrain
from ..lidar.terrain.scan import Scan
from .classifier import NOT_VEGETATION
from .isolation import could_be_ground

_LAYERS, _LAYER = 3, 0.4  # a foot has so many layers of wood, of so many metres
_NARROWEST_STAND = 3.0  # metres


class StemFeet:
    def __init__(self, scan: Scan, floor: Terrain) -> None:
        """`floor` passes through the scan's lowest points, and so may climb into a crown."""
        self._scan, self._floor = scan, floor
        self._wood_over_leaf = np.zeros((scan.cells.count, _LAYERS))

    def add(self, xyz: Array, labels: Bytes) -> None:
        cells = self._floor.rows_at(xyz)
        layers = ((xyz[:, 2] - self._scan.lowest[cells, 2]) / _LAYER).astype(int).clip(0)
        low = (layers < _LAYERS) & (labels != NOT_VEGETATION)
        np.add.at(self._wood_over_leaf, (cells[low], layers[low]), 2.0 * labels[low] - 1)

    def terrain(self) -> Terrain:
        """Level under one tree, and through every foot under a stand."""
        scan = self._scan
        upright = (self._wood_over_leaf > 0).all(axis=1) & (self._floor.heights(scan.lowest) < 0.3)
        feet = np.flatnonzero(upright)[could_be_ground(scan.lowest[upright])]
        if not len(feet) or np.ptp(scan.lowest[feet, :2], axis=0).max() < _NARROWEST_STAND:
            return Terrain.level(scan.cells, scan.lowest[:, 2].min(), "the lowest point")
        surface = scan.surface(np.isin(np.arange(scan.cells.count), feet), 2)
        return Terrain(scan.cells, surface.planes(scan.cells.centres), "the stems' feet")
