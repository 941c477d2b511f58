"""Terrestrial scans of simulated trees, with the truth for each point."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .scanner import Scene, sweep
from .surfaces import UP, Array, blades, tubes, unit
from .trees import Habit, grow_tree, random_habit, wander

Labelled = tuple[Array, NDArray[np.uint8]]


def scan_triangles(
    triangles: Array, labels: NDArray[np.generic], rng: np.random.Generator, rays: int, grid: float
) -> Labelled:
    """Scan from a ring of stations, and keep one point in each voxel of side `grid`."""
    scene, count = Scene(triangles), int(rng.integers(2, 8))
    corners = triangles[rng.integers(len(triangles), size=20_000)]
    targets = np.einsum("nk,nkd->nd", rng.dirichlet([1, 1, 1], len(corners)), corners)
    targets = np.r_[targets, triangles[:5000, 0]]
    divergence, noise = rng.uniform(2e-4, 9e-4), rng.uniform(0.002, 0.008)
    sway = rng.uniform(0, 0.0012)
    points, hits = [], []
    for bearing in rng.uniform(0, 7) + 2 * np.pi * np.arange(count) / count:
        station = np.array([np.cos(bearing), np.sin(bearing), 0]) * rng.uniform(6, 20) + 1.5 * UP
        directions = sweep(station, targets, rays // count)
        xyz, hit = scene.scan(station, directions, rng, divergence=divergence, noise=noise)
        # Wind and registration move each station's view, more so higher up.
        points.append(xyz + rng.normal(0, sway, 3) * (2 + xyz[:, 2:]))
        hits.append(hit)
    xyz, hit = np.concatenate(points), np.concatenate(hits)
    _, first = np.unique(
        np.floor(xyz / grid).astype(np.int64) @ [1 << 40, 1 << 20, 1], return_index=True
    )
    return xyz[first], labels[hit[first]].astype(np.uint8)


def scan_tree(habit: Habit, rng: np.random.Generator, rays: int = 1_000_000) -> Labelled:
    """One tree alone, as if cut out of a stand, at 2 cm."""
    return scan_triangles(*grow_tree(habit, rng), rng, rays, 0.02)


def training_scan(rng: np.random.Generator) -> Labelled:
    """A random tree, at times with lianas or undergrowth, 1 to 15 cm between points."""
    habit = random_habit(rng)
    parts = [grow_tree(habit, rng)]
    if not habit.conifer and rng.random() < 0.15:
        parts.append(_lianas(habit, rng))
    if habit.leaf_area_index and rng.random() < 0.25:
        parts.extend(_undergrowth(rng))
    triangles, wood = (np.concatenate(column) for column in zip(*parts, strict=True))
    dense = rng.random() < 0.4
    xyz, labels = scan_triangles(
        triangles, wood, rng, 2_000_000 if dense else 500_000, rng.uniform(0.01, 0.03)
    )
    if dense:
        distance = np.linalg.norm(xyz - rng.choice(xyz), axis=1)
        kept = np.argsort(distance)[:120_000]
    else:
        kept = rng.permutation(len(xyz))[: int(15_000 * 6 ** rng.random())]
    return xyz[kept], labels[kept]


def _lianas(habit: Habit, rng: np.random.Generator) -> tuple[Array, NDArray[np.bool_]]:
    starts, lengths = rng.normal(0, 1, (3, 3)) * [1, 1, 0], np.full(3, 0.8 * habit.height)
    axes = wander(starts, np.tile(UP, (3, 1)), lengths, 60, 0.25, 0.1, rng)
    triangles = tubes(axes, np.ones((3, 60, 1)) * rng.uniform(0.01, 0.04, (3, 1, 1)), 6)
    return triangles, np.ones(len(triangles), bool)


def _undergrowth(rng: np.random.Generator) -> list[tuple[Array, NDArray[np.bool_]]]:
    parts = []
    for _ in range(rng.integers(2, 7)):
        sapling = replace(
            random_habit(rng, rng.uniform(1.5, 7)), leaf_area_index=2, dead_branches=0
        )
        triangles, wood = grow_tree(sapling, rng)
        parts.append((triangles + rng.uniform(-4, 4, 3) * [1, 1, 0], wood))
    starts, headings = rng.normal(0, 2, (2, 2, 3)) * [1, 1, 0.05]
    logs = wander(starts + 0.2 * UP, unit(headings), rng.uniform(2, 8, 2), 8, 0.02, 0, rng)
    fallen = tubes(logs, np.ones((2, 8, 1)) * rng.uniform(0.04, 0.2, (2, 1, 1)), 12)
    tufts = np.repeat(rng.uniform(-4, 4, (80, 3)) * [1, 1, 0], 100, axis=0)
    bases = tufts + rng.normal(0, 0.15, tufts.shape) + 0.25 * UP
    herbs = blades(bases, unit(rng.normal(size=bases.shape)), 0.15, 0.04, bases - tufts)
    return [*parts, (fallen, np.ones(len(fallen), bool)), (herbs, np.zeros(len(herbs), bool))]
