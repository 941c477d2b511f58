"""Scans of simulated cereal plots and trials, from a buggy or a drone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..compute.directions import unit
from .cereals import Crop, grow_canopy, variety
from .scanner import Scene
from .surfaces import UP, Array, ground


@dataclass(frozen=True)
class Scanner:
    altitude: float  # metres
    density: float  # points on a square metre
    footprint: float  # metres across, at the ground
    noise: float  # metres, along the beam
    off_nadir: float = 0.0  # radians, of each of two flight lines; 0 for one pass overhead
    wobble: float = 0.0  # metres of error in the position
    pulse: float = 0.1  # echoes nearer than this, in metres, merge; wide in a phase scanner


BUGGY = Scanner(altitude=2.2, density=30_000, footprint=0.004, noise=0.008, pulse=0.6)
DRONE = Scanner(altitude=20, density=2500, footprint=0.02, noise=0.012, off_nadir=0.2, wobble=0.005)


def random_scanner(rng: np.random.Generator) -> Scanner:
    draw = rng.uniform
    if rng.random() < 0.45:
        return Scanner(
            draw(1.8, 3),
            4000 * 10 ** draw(0, 1),
            draw(0.001, 0.01),
            draw(0.002, 0.012),
            pulse=0.01 * 100 ** draw(0, 1),
        )
    return Scanner(
        draw(10, 40),
        200 * 30 ** draw(0, 1),
        0.004 * 12 ** draw(0, 1),
        draw(0.005, 0.025),
        draw(0, 0.4),
        draw(0, 0.012),
        0.01 * 50 ** draw(0, 1),
    )


def scan_from_above(
    scene: Scene, scanner: Scanner, size: Array, rng: np.random.Generator, floor: float = 0.0
) -> tuple[Array, NDArray[np.int32]]:
    """Sweep a patch of `size` that is centred on the origin, travelling along y."""
    count = int(scanner.density * size.prod())
    targets = np.c_[rng.uniform(-0.5, 0.5, (count, 2)) * size, np.full(count, floor)]
    sides = rng.choice([-1, 1], count) * np.tan(scanner.off_nadir) * scanner.altitude
    origins = np.c_[sides, targets[:, 1], np.full(count, floor)] + scanner.altitude * UP
    divergence = scanner.footprint / scanner.altitude
    xyz, hit = scene.scan(
        origins,
        unit(targets - origins),
        rng,
        divergence=divergence,
        noise=scanner.noise,
        pulse=scanner.pulse,
    )
    return xyz + rng.normal(0, scanner.wobble, xyz.shape), hit


@dataclass(frozen=True)
class SimulatedPlot:
    row: int
    column: int
    corners: Array  # (4, 2)
    xyz: Array  # its share of the field, alleys included
    is_soil: NDArray[np.bool_]
    mass: float  # g/m²
    crop: Crop


def scan_trial(
    crop: Crop,
    scanner: Scanner,
    shape: tuple[int, int],
    terrain: Callable[[Array], Array],
    rng: np.random.Generator,
    size: tuple[float, float] = (1.26, 3.0),
    alleys: tuple[float, float] = (0.5, 0.8),
    weeds: Crop | None = None,
    soil_step: float = 0.25,
    sown: Sequence[Crop] = (),
) -> Iterator[SimulatedPlot]:
    """Rows and columns of plots, each of its own variety, sown densely or thinly.

    `sown` gives each plot's crop instead, row by row.
    `weeds` grow everywhere, and have no mass. The soil is a mesh with sides of `soil_step` metres.
    """
    plot, pitch = np.array(size), np.add(size, alleys)
    for row, column in np.ndindex(shape):
        centre = (np.array([column, row]) + 0.5) * pitch
        own = (
            sown[row * shape[1] + column]
            if sown
            else variety(replace(crop, plants=crop.plants * rng.choice([1, 0.2])), rng)
        )
        triangles, grams = grow_canopy(own, plot, rng)
        if weeds:
            wild = grow_canopy(weeds, pitch, rng)[0]
            triangles, grams = np.r_[triangles, wild], np.r_[grams, np.zeros(len(wild))]
        triangles[..., 2] += terrain(triangles[:, 0, :2] + centre)[:, None]
        soil = ground(lambda xy, at=centre: terrain(xy + at), -pitch, pitch, soil_step)  # type: ignore[misc]
        # The sweep overshoots, because slanted beams stop short on the canopy.
        xyz, hit = scan_from_above(
            Scene(np.r_[triangles, soil]), scanner, pitch + [0.6, 0], rng, float(terrain(centre))
        )
        mine = (np.abs(xyz[:, :2]) < pitch / 2).all(axis=1)
        inside = (np.abs(triangles.mean(axis=1)[:, :2]) < plot / 2).all(axis=1)
        corners = centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * plot / 2
        mass = float(grams[inside].sum() / plot.prod())
        yield SimulatedPlot(
            row, column, corners, xyz[mine] + [*centre, 0], hit[mine] >= len(triangles), mass, own
        )
