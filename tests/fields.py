"""Simulated trials whose true heights are known, as LiDAR or as a photogrammetric surface."""

from dataclasses import dataclass

import numpy as np
import rasterio
from helpers import UTM, box, write_las
from scipy.ndimage import gaussian_filter, map_coordinates


def level(x, y):
    return 0.02 * x + 0.01 * y


def rolling(x, y):
    return 0.06 * x + 0.25 * np.sin(x / 5 + 1) * np.cos(y / 6) + 0.03 * np.sin(y / 1.5 + x / 4)


def hillside(x, y):
    return 0.22 * x - 0.1 * y + 0.5 * np.sin(x / 8 + y / 11)


def texture(x, y, scale, seed):
    """A smooth random pattern with a standard deviation of 1, and bumps about 4 × `scale` wide."""
    pattern = gaussian_filter(np.random.default_rng(seed).normal(size=(400, 400)), 2, mode="wrap")
    places = np.array([x, y]) * 2 / scale
    return map_coordinates(pattern / pattern.std(), places, order=1, mode="grid-wrap")


def forest(side=60, density=12, seed=0):
    """Airborne LiDAR of trees up to 25 m, as heights."""
    rng = np.random.default_rng(seed)
    count = density * side**2
    heights = np.where(rng.random(count) < 0.7, 25 * rng.beta(5, 1.5, count), 0)
    return np.c_[rng.uniform(0, side, (count, 2)), heights]


def write_raster(path, values, pixel, crs=32755, corner=(0, 0), **profile):
    """`values` has its first row at the south. Its south-west `corner` counts from UTM."""
    west, south = UTM[:2] + corner
    place = rasterio.Affine(pixel, 0, west, 0, -pixel, south + len(values) * pixel)
    size = values.shape[::-1]
    with rasterio.open(
        path, "w", "GTiff", *size, 1, crs and f"EPSG:{crs}", place, "float32", **profile
    ) as raster:
        raster.write(values[::-1], 1)
    return path


@dataclass(frozen=True)
class Trial:
    """Lengths are metres. The trial starts `headland` from the scan's south-west corner."""

    shape: tuple[int, int] = (8, 4)
    plot: tuple[float, float] = (1.5, 4.0)
    alleys: tuple[float, float] = (0.5, 1.2)
    headland: float = 2.0
    tops: tuple[float, float] = (0.6, 0.9)
    land: object = level
    bed: float = 0.0  # each plot is on a bed this high
    ridge: float = 0.0  # ridges this high run along the plots
    weeds: float = 0.0  # they cover all that is not sown
    roughness: float = 0.03  # of the canopy's top
    noise: float = 0.008
    seed: int = 0

    @property
    def size(self):
        return self.shape * np.add(self.plot, self.alleys) - self.alleys + 2 * self.headland

    @property
    def boxes(self):
        corners = self.headland + np.array(list(np.ndindex(self.shape))) * np.add(
            self.plot, self.alleys
        )
        return np.c_[corners, corners + self.plot]

    @property
    def plots(self):
        return [box(*bounds) for bounds in self.boxes]

    def _nearest_plot(self, x, y):
        """Its number, and the distance outside it, which is negative within."""
        xy, pitch = np.stack([x, y], axis=-1) - self.headland, np.add(self.plot, self.alleys)
        place = np.clip((xy + np.divide(self.alleys, 2)) // pitch, 0, np.subtract(self.shape, 1))
        half = np.divide(self.plot, 2)
        outside = (np.abs(xy - place * pitch - half) - half).max(axis=-1)
        return (place @ [self.shape[1], 1]).astype(int), outside

    def soil(self, x, y):
        beds = self.bed * np.clip(1 - self._nearest_plot(x, y)[1] / 0.2, 0, 1)
        return self.land(x, y) + beds + self.ridge * (0.5 + 0.5 * np.cos(2 * np.pi * x / 0.9))

    def canopy(self, x, y):
        number, outside = self._nearest_plot(x, y)
        tops = np.random.default_rng(self.seed).uniform(*self.tops, np.prod(self.shape))[number]
        crop = tops + self.roughness * texture(x, y, 0.15, self.seed + 1) * (tops > 0)
        weeds = self.weeds * (1 + 0.3 * texture(x, y, 0.1, self.seed + 2))
        return np.where(outside <= 0, crop, weeds).clip(0)

    def truth(self, x, y, heights):
        """Each plot's true h_p95."""
        number, outside = self._nearest_plot(x, y)
        plots = np.where(outside <= 0, number, -1)
        return np.array([np.percentile(heights[plots == n], 95) for n in range(len(self.boxes))])

    def points(self, density=400, gaps=0.2, depth=1.0):
        """LiDAR and the true heights. Leaves stop all but `gaps` of the pulses, in the top `depth`."""
        rng = np.random.default_rng(self.seed)
        count = int(density * self.size.prod())
        x, y = (rng.random((count, 2)) * self.size).T
        stopped = (rng.random(count) >= gaps) * (1 - depth * rng.beta(1.5, 4, count))
        heights = self.canopy(x, y) * stopped + rng.normal(0, self.noise, count)
        return np.c_[x, y, self.soil(x, y) + heights] + UTM, heights

    def lidar(self, path, **options):
        xyz, heights = self.points(**options)
        return write_las(path, xyz), self.truth(*(xyz - UTM)[:, :2].T, heights)

    def pixels(self, pixel):
        return np.meshgrid(*(np.arange(pixel / 2, side, pixel) for side in self.size))

    def heights(self, pixel=0.05, blur=0.08):
        """As photogrammetry sees them, with the edges of the plots blurred."""
        heights = gaussian_filter(self.canopy(*self.pixels(pixel)), blur / pixel)
        return heights + np.random.default_rng(self.seed).normal(0, self.noise / 2, heights.shape)

    def surface(self, path, pixel=0.05, blur=0.08):
        """A raster, or its pixels as points if `path` is a LAZ, and each plot's true h_p95."""
        (x, y), heights = self.pixels(pixel), self.heights(pixel, blur)
        z = self.soil(x, y) + heights
        if path.suffix == ".laz":
            write_las(path, np.c_[x.ravel(), y.ravel(), z.ravel()] + UTM)
        else:
            write_raster(path, z + UTM[2], pixel)
        return path, self.truth(x, y, heights)

    def terrain(self, path, offset=lambda x, y: 0, pixel=0.05):
        x, y = self.pixels(pixel)
        return write_raster(path, self.soil(x, y) + offset(x, y) + UTM[2], pixel)
