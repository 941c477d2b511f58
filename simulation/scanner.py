"""A laser scanner: rays cast by Embree, with occlusion, beam width and range noise."""

import numpy as np
from numpy.typing import NDArray

from ..compute.directions import unit
from ..messages import PhytomassError
from .surfaces import Array


class Scene:
    def __init__(self, triangles: Array) -> None:
        try:
            from embreex.mesh_construction import TriangleMesh
            from embreex.rtcore_scene import EmbreeScene
        except ImportError:
            raise PhytomassError(
                "Simulating a scan needs the package embreex, which is not installed. It has no "
                "build for ARM Linux or macOS 12."
            ) from None
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, np.ascontiguousarray(triangles, np.float32))

    def _cast(self, origins: Array, directions: Array) -> tuple[Array, NDArray[np.int32]]:
        hits = self._scene.run(origins.astype(np.float32), directions.astype(np.float32), output=1)
        return np.where(hits["primID"] >= 0, hits["tfar"], 1e6), hits["primID"]

    def scan(
        self,
        origins: Array,
        directions: Array,
        rng: np.random.Generator,
        *,
        divergence: float,
        noise: float,
        pulse: float = 0.15,
    ) -> tuple[Array, NDArray[np.int32]]:
        """The first return of each beam, and the triangle that gave it.

        A beam is two rays `divergence` radians apart. Echoes less than `pulse` metres apart merge
        into one point between them: the ghost points that real scans have at edges.
        """
        origins = np.broadcast_to(origins, directions.shape)
        aside = rng.standard_normal(directions.shape, np.float32) * divergence / 2
        centre, centre_hit = self._cast(origins, directions)
        edge, edge_hit = self._cast(origins, directions + aside)
        hit = np.where(centre <= edge, centre_hit, edge_hit)
        seen = np.flatnonzero(hit >= 0)
        near, gap = np.minimum(centre, edge)[seen], np.abs(centre - edge)[seen]
        ranges = near + np.where(gap < pulse, gap * rng.random(len(seen)), 0)
        ranges += rng.normal(0, noise, len(seen))
        return origins[seen] + directions[seen] * ranges[:, None], hit[seen]


def sweep(station: Array, targets: Array, rays: int) -> Array:
    """About `rays` directions on a tripod scanner's angular grid, covering `targets`."""
    offsets = unit(targets - station)
    facing = np.arctan2(offsets[:, 1].mean(), offsets[:, 0].mean())
    azimuth = (np.arctan2(offsets[:, 1], offsets[:, 0]) - facing + np.pi) % (2 * np.pi) - np.pi
    angles = np.stack([azimuth + facing, np.arcsin(offsets[:, 2])], axis=1)
    # Only the patches of sky that hold a target are swept: the other rays would all miss.
    patch = 0.04
    patches = np.unique(np.floor(angles / patch) @ [1, 1j]) * patch
    steps = np.linspace(0, patch, max(int(np.sqrt(rays / len(patches))), 1), endpoint=False)
    azimuth, height = (
        patches.real[:, None, None] + steps,
        (patches.imag[:, None] + steps)[..., None],
    )
    parts = np.cos(height) * np.cos(azimuth), np.cos(height) * np.sin(azimuth), np.sin(height)
    return np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 3)
