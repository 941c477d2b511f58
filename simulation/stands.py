"""Scans of simulated stands, with each point's tree and each tree's volume."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from .surfaces import Array, ground, uneven_slope
from .tree_scans import Survey, scan_triangles, undergrowth
from .trees import grow_tree, leafy, random_habit


@dataclass(frozen=True)
class Stand:
    xyz: Array
    is_wood: NDArray[np.bool_]
    trees: NDArray[np.uint8]  # from 1, and 0 for the ground and the undergrowth
    feet: Array  # (trees, 3)
    volumes: Array  # m³


def scan_stand(
    rng: np.random.Generator,
    count: int = 9,
    *,
    spacing: float = 5,
    heights: tuple[float, float] = (9, 22),
    noise: float = 0.004,
    has_undergrowth: bool = False,
    rays: int = 3_000_000,
) -> Stand:
    """Up to 127 trees on a slope, about `spacing` metres apart, seen from a grid of stations."""
    across, elevation = int(np.ceil(count**0.5)), uneven_slope(rng, rng.uniform(0, 0.3), 0.08)

    def grid(side: int, shift: float) -> Array:
        places = np.argwhere(np.ones((side, side))) + shift
        xy = spacing * (places + rng.uniform(-0.25, 0.25, places.shape))
        return np.c_[xy, elevation(xy)]

    feet, reach = grid(across, 0)[:count], np.full(2, across * spacing)
    rest = leafy(ground(elevation, np.full(2, -spacing), reach, 0.25))
    for plant in undergrowth(rng) if has_undergrowth else []:
        triangles = plant.triangles + [*(reach - spacing) / 2, 0]
        triangles[..., 2] = 0.3 * triangles[..., 2] + elevation(triangles[..., :2])
        rest += replace(plant, triangles=triangles)
    parts = [rest]
    for foot in feet:
        habit = random_habit(rng, rng.uniform(*heights))
        tree = grow_tree(replace(habit, leaf_area_index=max(habit.leaf_area_index, 1)), rng)
        turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()
        parts.append(replace(tree, triangles=tree.triangles @ turn + foot))
    survey = Survey(grid(across + 1, -0.5) + [0, 0, 1.5], 4e-4, noise, 0.0002)
    codes = np.concatenate([2 * number + part.is_wood for number, part in enumerate(parts)])
    triangles = np.concatenate([part.triangles for part in parts])
    xyz, codes = scan_triangles(triangles, codes, survey, rng, rays, 0.02)
    return Stand(xyz, codes % 2 == 1, codes // 2, feet, np.array([p.volume for p in parts[1:]]))
