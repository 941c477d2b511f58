"""Scans of simulated trees, with the truth for each point."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..compute.directions import unit
from .scanner import Scene, sweep
from .surfaces import UP, Array, blades
from .trees import Habit, Plant, grow_tree, leafy, random_habit, wander, woody

Labelled = tuple[Array, NDArray[np.uint8]]


@dataclass(frozen=True)
class Survey:
    """Where a scanner stood, and how well it measured. Lengths are metres."""

    stations: Array  # (n, 3)
    divergence: float  # radians
    noise: float  # along the beam, standard deviation
    sway: float  # wind moves each station's view by so much for each metre of height
    drift: float = 0.0  # registration moves all of it, which doubles surfaces


def tripods(rng: np.random.Generator, count: int | None = None) -> Survey:
    stations = _ring(rng, count or int(rng.integers(2, 8)), (6, 20), 1.5)
    return Survey(
        stations, rng.uniform(2e-4, 9e-4), rng.uniform(0.002, 0.008), rng.uniform(0, 0.0012)
    )


def walk(rng: np.random.Generator) -> Survey:
    """A handheld or backpack scanner, carried round the tree."""
    stations, noise = _ring(rng, 14, (2, 14), 1.5), rng.uniform(0.008, 0.03)
    return Survey(
        stations, rng.uniform(1e-3, 4e-3), noise, rng.uniform(0, 0.0015), noise * rng.random()
    )


def flight(rng: np.random.Generator) -> Survey:
    stations, noise = _ring(rng, 10, (3, 45), rng.uniform(50, 80)), rng.uniform(0.005, 0.03)
    return Survey(
        stations, rng.uniform(5e-4, 2e-3), noise, rng.uniform(0, 0.001), noise * rng.random()
    )


def _ring(rng: np.random.Generator, count: int, reach: tuple[float, float], height: float) -> Array:
    bearings = rng.uniform(0, 7) + 2 * np.pi * np.arange(count) / count
    radii = rng.uniform(*reach, count)
    return np.c_[np.cos(bearings) * radii, np.sin(bearings) * radii, np.full(count, height)]


def scan_triangles(
    triangles: Array,
    labels: NDArray[np.generic],
    survey: Survey,
    rng: np.random.Generator,
    rays: int,
    grid: float,
) -> Labelled:
    """One point is kept in each voxel of side `grid`."""
    scene = Scene(triangles)
    corners = triangles[rng.integers(len(triangles), size=20_000)]
    targets = np.einsum("nk,nkd->nd", rng.dirichlet([1, 1, 1], len(corners)), corners)
    targets = np.r_[targets, triangles[:5000, 0]]
    points, hits = [], []
    for station in survey.stations:
        directions = sweep(station, targets, rays // len(survey.stations))
        xyz, hit = scene.scan(
            station, directions, rng, divergence=survey.divergence, noise=survey.noise
        )
        swayed = xyz + rng.normal(0, survey.sway, 3) * (2 + xyz[:, 2:])
        points.append(swayed + rng.normal(0, survey.drift, 3))
        hits.append(hit)
    xyz, hit = np.concatenate(points), np.concatenate(hits)
    _, first = np.unique(
        np.floor(xyz / grid).astype(np.int64) @ [1 << 40, 1 << 20, 1], return_index=True
    )
    return xyz[first], labels[hit[first]].astype(np.uint8)


def scan_tree(habit: Habit, rng: np.random.Generator, rays: int = 1_000_000) -> Labelled:
    """One tree alone, as if cut out of a stand, at 2 cm."""
    tree = grow_tree(habit, rng)
    return scan_triangles(tree.triangles, tree.is_wood, tripods(rng), rng, rays, 0.02)


def training_scan(rng: np.random.Generator) -> Labelled:
    """A random plant under a random scanner: a tree, at times with lianas or undergrowth, a
    sapling or a shrub."""
    is_small = rng.random() < 0.1
    parts = _shrub(rng) if is_small else _tree(rng)
    plant = sum(parts[1:], parts[0])
    triangles, wood = plant.triangles, plant.is_wood
    surveys = [tripods(rng), tripods(rng, 1), walk(rng), flight(rng)]
    survey = surveys[rng.choice(4, p=[0.8, 0.2, 0, 0] if is_small else [0.64, 0.1, 0.14, 0.12])]
    if is_small:
        close = replace(survey, stations=survey.stations * [0.4, 0.4, 1], noise=survey.noise / 2)
        return scan_triangles(triangles, wood, close, rng, 300_000, rng.uniform(0.003, 0.015))
    dense = rng.random() < 0.4
    xyz, labels = scan_triangles(
        triangles, wood, survey, rng, 1_800_000 if dense else 400_000, rng.uniform(0.01, 0.03)
    )
    return (xyz, labels) if dense else _some(xyz, labels, int(15_000 * 8 ** rng.random()), rng)


def _some(xyz: Array, labels: NDArray[np.uint8], count: int, rng: np.random.Generator) -> Labelled:
    kept = rng.permutation(len(xyz))[:count]
    return xyz[kept], labels[kept]


def _tree(rng: np.random.Generator) -> list[Plant]:
    habit = random_habit(rng)
    parts = [grow_tree(habit, rng)]
    if not habit.conifer and rng.random() < 0.15:
        parts.append(_lianas(habit, rng))
    if habit.leaf_area_index and rng.random() < 0.25:
        parts.extend(undergrowth(rng))
    return parts


def _shrub(rng: np.random.Generator) -> list[Plant]:
    """One stem makes a sapling."""
    habit, parts = random_habit(rng, rng.uniform(0.8, 5)), []
    habit = replace(habit, dead_branches=0, buttress=0, shoot_reach=0.2, leaf_spread=0.03)
    for stem in range(rng.choice([1, 1, 3, 6])):
        plant = grow_tree(replace(habit, lean=rng.uniform(0, 0.6) * (stem > 0)), rng)
        turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()
        parts.append(replace(plant, triangles=plant.triangles @ turn))
    return parts


def _lianas(habit: Habit, rng: np.random.Generator) -> Plant:
    starts, lengths = rng.normal(0, 1, (3, 3)) * [1, 1, 0], np.full(3, 0.8 * habit.height)
    axes = wander(starts, np.tile(UP, (3, 1)), lengths, 60, 0.25, 0.1, rng)
    return woody(axes, np.ones((3, 60, 1)) * rng.uniform(0.01, 0.04, (3, 1, 1)), 6)


def undergrowth(rng: np.random.Generator) -> list[Plant]:
    parts = []
    for _ in range(rng.integers(2, 7)):
        sapling = replace(
            random_habit(rng, rng.uniform(1.5, 7)), leaf_area_index=2, dead_branches=0
        )
        plant = grow_tree(sapling, rng)
        parts.append(replace(plant, triangles=plant.triangles + rng.uniform(-4, 4, 3) * [1, 1, 0]))
    starts, headings = rng.normal(0, 2, (2, 2, 3)) * [1, 1, 0.05]
    logs = wander(starts + 0.2 * UP, unit(headings), rng.uniform(2, 8, 2), 8, 0.02, 0, rng)
    fallen = woody(logs, np.ones((2, 8, 1)) * rng.uniform(0.04, 0.2, (2, 1, 1)), 12)
    tufts = np.repeat(rng.uniform(-4, 4, (80, 3)) * [1, 1, 0], 100, axis=0)
    bases = tufts + rng.normal(0, 0.15, tufts.shape) + 0.25 * UP
    herbs = blades(bases, unit(rng.normal(size=bases.shape)), 0.15, 0.04, bases - tufts)
    return [*parts, fallen, leafy(herbs)]
