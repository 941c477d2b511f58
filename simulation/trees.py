"""Procedural trees: a skeleton grown one generation of branches at a time, then foliage."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..compute.directions import unit
from .surfaces import UP, Array, blades, tube_volume, tubes

JOINTS = 7
MOST_BRANCHES = 5000  # in one generation


@dataclass(frozen=True)
class Habit:
    """How one tree grows. Lengths are metres, angles radians."""

    conifer: bool
    height: float
    stem_radius: float
    bare_share: float  # of the height, under the crown
    crown_radius: float
    fork_at: float  # share of a branch's reach at which it forks; 1 for never
    branch_angle: float
    side_branches: float  # on each branch
    wiggle: float
    rise: float  # negative droops
    flatness: float  # 1 keeps side branches in level sprays
    dead_branches: int
    lean: float
    buttress: float
    leaf_length: float
    leafy_reach: float  # leaves grow this near to a tip
    shoot_reach: float  # this near to a tip, a leafy branch counts as leaf
    curtains: float  # the length of shoots that hang from the main branches, as on spruce
    leaf_spread: float
    leaf_tilt: float
    leaf_area_index: float


def random_habit(rng: np.random.Generator, height: float | None = None) -> Habit:
    draw, conifer = rng.uniform, bool(rng.random() < 0.4)
    height = height or draw(7, 36)
    forks = not conifer and rng.random() < 0.7
    return Habit(
        conifer=conifer,
        height=height,
        stem_radius=height * draw(0.004, 0.013),
        bare_share=draw(0.15, 0.7),
        crown_radius=height**0.7 * (draw(0.3, 0.55) if conifer else draw(0.35, 0.75)),
        fork_at=draw(0.3, 0.55) if forks else 1.0,
        branch_angle=draw(1.2, 1.8) if conifer else draw(0.55, 1.35),
        side_branches=draw(1, 3) if forks else draw(5, 11),
        wiggle=draw(0.03, 0.14) if conifer else draw(0.06, 0.28),
        rise=draw(-0.12, 0.1) if conifer else draw(-0.06, 0.18),
        flatness=draw(0.4, 1) if conifer else draw(0, 0.9),
        dead_branches=int(rng.choice([0, 30, 90] if conifer else [0, 0, 3, 10])),
        lean=abs(rng.normal(0, 0.08)),
        buttress=draw(0.5, 4) if forks and rng.random() < 0.35 else draw(0, 0.4),
        leaf_length=draw(0.04, 0.09) if conifer else draw(0.06, 0.22),
        leafy_reach=draw(0.6, 1.6) if conifer else draw(0.4, 1.3),
        shoot_reach=draw(0.4, 0.9) if conifer else draw(0.2, 0.7),
        curtains=draw(0.3, 1.3) if conifer and rng.random() < 0.55 else 0.0,
        leaf_spread=draw(0.01, 0.04) if conifer else draw(0.03, 0.13),
        leaf_tilt=3.0 if conifer else draw(0.25, 1.2),
        leaf_area_index=0.0 if not conifer and rng.random() < 0.12 else draw(0.7, 3.5),
    )


@dataclass(frozen=True)
class Plant:
    triangles: Array
    is_wood: NDArray[np.bool_]  # as a person would label each triangle
    volume: float = 0.0  # m³ of wood, with the shoots that count as leaf

    def __add__(self, other: "Plant") -> "Plant":
        return Plant(
            np.r_[self.triangles, other.triangles],
            np.r_[self.is_wood, other.is_wood],
            self.volume + other.volume,
        )


def woody(axes: Array, radii: Array, sides: int) -> Plant:
    triangles = tubes(axes, radii, sides)
    return Plant(triangles, np.ones(len(triangles), bool), tube_volume(axes, radii, sides))


def leafy(triangles: Array) -> Plant:
    return Plant(triangles, np.zeros(len(triangles), bool))


@dataclass(frozen=True)
class _Branches:
    axes: Array  # (n, joints, 3)
    reach: Array  # (n, joints), the distance left to the farthest tip
    radii: Array  # (n, joints)
    alive: NDArray[np.bool_]

    def at(self, which: NDArray[np.intp], share: Array) -> tuple[Array, Array, Array, Array]:
        """Position, direction, reach and radius at `share` of the way along branches `which`."""
        position = np.minimum(share, 1 - 1e-9) * (self.axes.shape[1] - 1)
        joint, part = position.astype(int), position % 1
        step = self.axes[which, joint + 1] - self.axes[which, joint]
        reach, radius = (
            values[which, joint] * (1 - part) + values[which, joint + 1] * part
            for values in (self.reach, self.radii)
        )
        return self.axes[which, joint] + step * part[:, None], unit(step), reach, radius


def grow_tree(habit: Habit, rng: np.random.Generator) -> Plant:
    """It stands at the origin."""
    stem = _stem(habit, rng)
    generations = [_crown_branches(stem, habit, rng)]
    while len(generations) < 7 and (generations[-1].reach[:, 0] > 0.5).any():
        generations.append(_offshoots(generations[-1], habit, rng))
    if habit.curtains:
        generations.append(_curtains(generations[0], habit, rng))
    return _bole(stem, habit, rng) + _clothe(generations, habit, rng)


def _clothe(generations: list[_Branches], habit: Habit, rng: np.random.Generator) -> Plant:
    """The branches' bark, and their leaves."""
    branches = _Branches(
        *(
            np.concatenate([vars(each)[name] for each in generations])
            for name in vars(generations[0])
        )
    )
    parts = []
    thick = branches.radii[:, 0] > 0.015
    # People who label scans give the shoots within the foliage to the leaves. They follow the main
    # branches further out.
    is_main = np.arange(len(thick)) < len(generations[0].alive)
    near_tip = branches.reach < habit.shoot_reach * np.where(is_main, 0.4, 1)[:, None]
    shoot = near_tip & branches.alive[:, None]
    for chosen, sides in ((thick, 8), (~thick, 3)):
        bark = woody(branches.axes[chosen], branches.radii[chosen, :, None], sides)
        is_wood = ~shoot[chosen, :-1] | (habit.leaf_area_index == 0)
        parts.append(replace(bark, is_wood=np.repeat(is_wood.ravel(), 2 * sides)))
    return parts[0] + parts[1] + leafy(_foliage(branches, habit, rng))


def wander(
    starts: Array,
    headings: Array,
    lengths: Array,
    joints: int,
    wiggle: float,
    rise: float,
    rng: np.random.Generator,
) -> Array:
    """Lines (n, joints, 3) that turn at random and bend up by `rise` at each joint."""
    turns = rng.normal(0, wiggle, (len(starts), joints - 1, 3)) + rise * UP
    turns[:, 0] = 0
    steps = unit(headings[:, None] + turns.cumsum(axis=1)) * lengths[:, None, None] / (joints - 1)
    return np.concatenate([starts[:, None], starts[:, None] + steps.cumsum(axis=1)], axis=1)


def _stem(habit: Habit, rng: np.random.Generator) -> _Branches:
    top = (
        1.0
        if habit.fork_at == 1
        else max(habit.bare_share, 1 - 2.2 * habit.crown_radius / habit.height)
    )
    heading, length = np.array([[habit.lean, 0, 1]]), np.array([habit.height * top])
    axes = wander(np.zeros((1, 3)), heading, length, 60, habit.wiggle / 10, 0.01, rng)
    reach = habit.height * (1 - np.linspace(0, top, 60))[None]
    radii = 0.005 + habit.stem_radius * (reach / habit.height) ** (0.8 if top == 1 else 0.35)
    return _Branches(axes, reach, radii, np.array([True]))


def _bole(stem: _Branches, habit: Habit, rng: np.random.Generator) -> Plant:
    sides = 40
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    flanges = np.abs(np.cos(rng.integers(3, 7) * angle / 2 + 0.6 * np.sin(angle))) ** 12 + 0.15
    flare = habit.buttress * np.exp(-stem.axes[..., 2:] / rng.uniform(0.5, 1.8)) * flanges
    bark = rng.normal(0, rng.uniform(0.005, 0.04), flare.shape)
    bark[..., -1] = bark[..., 0]
    return woody(stem.axes, stem.radii[..., None] * (1 + flare + bark), sides)


def _turn(headings: Array, angles: Array, flatness: float, rng: np.random.Generator) -> Array:
    aside = unit(np.cross(headings, rng.normal(size=headings.shape)))
    level = np.cross(headings, UP) * rng.choice([-1, 1], (len(headings), 1))
    aside = unit(aside * (1.01 - flatness) + level * flatness)
    return unit(headings * np.cos(angles)[:, None] + aside * np.sin(angles)[:, None])


def _extend(
    starts: Array,
    headings: Array,
    reach: Array,
    radius: Array,
    alive: NDArray[np.bool_],
    habit: Habit,
    rng: np.random.Generator,
) -> _Branches:
    drawn = np.where(reach > 1, np.minimum(habit.fork_at * rng.uniform(0.7, 1.3, len(reach)), 1), 1)
    drawn = np.maximum(drawn, habit.fork_at == 1)
    axes = wander(starts, headings, reach * drawn, JOINTS, habit.wiggle, habit.rise, rng)
    left = 1 - drawn[:, None] * np.linspace(0, 1, JOINTS)
    radii = np.maximum(radius[:, None] * left ** np.where(drawn < 1, 0.4, 0.7)[:, None], 0.0025)
    return _Branches(axes, reach[:, None] * left, radii, alive)


def _crown_branches(stem: _Branches, habit: Habit, rng: np.random.Generator) -> _Branches:
    crown = habit.height * (1 - habit.bare_share)
    if habit.fork_at == 1:
        depth = rng.random(
            int(crown * (rng.uniform(5, 10) if habit.conifer else rng.uniform(2, 4))) + 5
        )
        pointed = habit.conifer and habit.bare_share < 0.55
        profile = depth**0.8 if pointed else np.sqrt(np.sin(np.pi * 0.85 * depth))
        share, reach = 1 - depth * (1 - habit.bare_share), 0.3 + habit.crown_radius * profile
        angle = habit.branch_angle * (0.65 + 0.35 * depth)
    else:
        limbs, lower = rng.integers(2, 5), rng.integers(0, 9)
        share = np.r_[np.ones(limbs), rng.uniform(0.55, 1, lower)]
        reach = np.r_[np.full(limbs, stem.reach[0, -1] * 1.15), np.full(lower, habit.crown_radius)]
        angle = habit.branch_angle * np.r_[np.full(limbs, 0.45), np.ones(lower)]
    dead = habit.dead_branches
    alive = np.arange(len(share) + dead) < len(share)
    share = np.r_[share, rng.uniform(0.3, 1.1, dead) * habit.bare_share]
    reach = np.r_[
        reach * rng.uniform(0.65, 1.1, len(reach)), rng.uniform(0.1, 0.7, dead) * habit.crown_radius
    ]
    angle = np.r_[angle, np.full(dead, 1.6)] + rng.normal(0, 0.15, len(share))
    starts, headings, _, girth = stem.at(np.zeros(len(share), int), share)
    slender = np.minimum(reach * rng.uniform(0.005, 0.011), girth * 0.6)
    radius = np.where(share == 1, girth * 0.65, slender)
    return _extend(starts, _turn(headings, angle, 0, rng), reach, radius, alive, habit, rng)


def _offshoots(parents: _Branches, habit: Habit, rng: np.random.Generator) -> _Branches:
    vigour = np.where(parents.alive, 1, 0.25) * np.minimum(parents.reach[:, 0] / 1.2, 1)
    counts = rng.poisson(habit.side_branches * vigour) * (parents.reach[:, 0] > 0.5)
    sides = rng.permutation(np.repeat(np.arange(len(counts)), counts))[:MOST_BRANCHES]
    forks = np.repeat(np.flatnonzero((parents.reach[:, -1] > 0.1) & parents.alive), 2)
    which = np.r_[forks, sides]
    is_fork = np.arange(len(which)) < len(forks)
    starts, headings, reach, girth = parents.at(
        which, np.where(is_fork, 1, rng.uniform(0.25, 1, len(which)))
    )
    kept = np.where(
        is_fork, rng.uniform(0.75, 1.05, len(which)), rng.uniform(0.2, 0.55, len(which))
    )
    angle = np.where(is_fork, 0.42, 0.9) * rng.uniform(0.5, 1.4, len(which))
    headings = _turn(headings, angle, habit.flatness, rng)
    radius = girth * np.where(is_fork, 0.72, kept)
    return _extend(starts, headings, reach * kept + 0.15, radius, parents.alive[which], habit, rng)


def _curtains(parents: _Branches, habit: Habit, rng: np.random.Generator) -> _Branches:
    counts = rng.poisson(rng.uniform(2, 7) * parents.reach[:, 0]) * parents.alive
    which = np.repeat(np.arange(len(counts)), counts)
    starts, _, left, _ = parents.at(which, rng.uniform(0.1, 1, len(which)))
    lengths = habit.curtains * rng.uniform(0.2, 1, len(which)) * np.minimum(0.3 + left / 2, 1)
    axes = wander(
        starts, unit(rng.normal(0, 0.2, starts.shape) - UP), lengths, JOINTS, 0.06, -0.1, rng
    )
    reach = np.tile(np.linspace(0.2, 0, JOINTS), (len(which), 1))  # leafy all along
    return _Branches(axes, reach, np.full(reach.shape, 0.004), np.ones(len(which), bool))


def _foliage(branches: _Branches, habit: Habit, rng: np.random.Generator) -> Array:
    length, width = habit.leaf_length, habit.leaf_length * (0.4 if habit.conifer else 0.75)
    area = habit.leaf_area_index * np.pi * habit.crown_radius**2
    count = min(int(area / (length * width / 2)), 250_000)
    span = branches.reach[:, 0] - branches.reach[:, -1]
    in_leaf = np.clip(habit.leafy_reach - branches.reach[:, -1], 0, span) * branches.alive
    if not in_leaf.any():
        return np.empty((0, 3, 3))
    lengths = in_leaf / span * np.linalg.norm(branches.axes[:, -1] - branches.axes[:, 0], axis=1)
    which = rng.choice(len(in_leaf), count, p=lengths / lengths.sum())
    bases, headings, _, _ = branches.at(which, 1 - rng.random(count) * in_leaf[which] / span[which])
    bases += rng.normal(0, habit.leaf_spread, (count, 3)) * [1, 1, 1 - 0.6 * habit.flatness]
    normals = unit(UP + rng.normal(0, habit.leaf_tilt, (count, 3)))
    return blades(bases, normals, length, width, headings + rng.normal(0, 0.8, (count, 3)))
