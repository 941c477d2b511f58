"""Each stem's diameter as a tape gives it: across the axis, round the ridges, above a buttress."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from ..compute.array_types import Array, Integers, Mask
from ..compute.directions import frames_along, unit
from ..compute.neighbours import Neighbours
from ..lidar.survey import convex_hull
from .circles import fit_circles
from .cylinders import Cylinders

BREAST_HEIGHT = 1.3  # metres along the stem
_STEP, _STEPS_TO_COMPARE = 0.3, 5
_HIGHEST, _HIGHEST_WITHOUT_BUTTRESS = 8.0, 2.3  # metres
_HIGHEST_RIDGE = 0.01  # metres
_MOST_POINTS, _ENOUGH_POINTS = 400, 100


@dataclass(frozen=True)
class Girth:
    """In metres."""

    diameter: float
    height: float
    centre: Array
    arc: float  # the share of the way round that was seen
    scatter: float  # of the points about the outline
    is_fluted: bool = False


def girths(xyz: Array, is_wood: Mask, model: Cylinders, noise: float) -> list[Girth]:
    """For each stem that forks off under breast height, the main one first; or none at all.

    The points are in random order.
    """
    reached = np.linalg.norm(model.ends - model.starts[0], axis=1)
    crosses = (reached >= BREAST_HEIGHT) & (np.r_[0, reached[model.parents[1:]]] < BREAST_HEIGHT)
    stems = np.flatnonzero(crosses & (model.loads > 0.03))
    is_low = np.linalg.norm(xyz - model.starts[0], axis=1) < _HIGHEST + 3
    low, found = xyz[is_low & is_wood], list[Girth]()
    for crossing in stems[np.argsort(-model.loads[stems])]:
        girth = _of_stem(low, model, _line_through(model, crossing), noise)
        if girth is None and model.loads[crossing] > 0.25:
            return []
        if girth and all(_is_beside(girth, other) for other in found):
            found.append(girth)
    return found


def _is_beside(one: Girth, other: Girth) -> bool:
    apart = np.linalg.norm((one.centre - other.centre)[:2])
    is_apart = apart > 0.4 * (one.diameter + other.diameter)
    return bool(is_apart and one.height < 2 and one.diameter > 0.25 * other.diameter)


def _line_through(model: Cylinders, cylinder: int) -> Integers:
    """The cylinders from the foot, through this one, to the tip of its branch."""
    below = [cylinder]
    while below[-1]:
        below.append(model.parents[below[-1]])
    branch = np.flatnonzero(model.branches == model.branches[cylinder])
    return np.r_[below[::-1], branch[branch > cylinder]].astype(int)


def _of_stem(xyz: Array, model: Cylinders, line: Integers, noise: float) -> Girth | None:
    joints = np.r_[model.starts[:1], model.ends[line]]
    reached = np.maximum.accumulate(np.linalg.norm(joints - joints[0], axis=1))

    def on_line(values: Array, height: float) -> float:
        return float(np.interp(height, reached, np.r_[values[line[0]], values[line]]))

    def at(height: float) -> Girth | None:
        before, centre, after = np.transpose(
            [np.interp(height + np.array([-0.5, 0, 0.5]), reached, c) for c in joints.T]
        )
        girth = _slice(
            xyz, centre, unit(after - before + [0, 0, 1e-6]), on_line(model.radii, height), noise
        )
        # Foliage, or a fork, gives a circle that the stem above and below does not bear out.
        if girth is None or not 0.7 < girth.diameter / 2 / on_line(model.radii, height) < 1.6:
            return None
        return replace(girth, height=round(height, 2))

    is_buttressed = False
    for height in np.arange(BREAST_HEIGHT, min(_HIGHEST, max(0.4 * reached[-1], 1.4)), _STEP):
        girth, higher = at(height), height + _STEP * _STEPS_TO_COMPARE
        if girth is None:
            continue
        is_unbranched = on_line(model.loads, higher) > 0.6 * on_line(model.loads, height)
        above = at(higher) if is_unbranched and girth.diameter > 0.15 else None
        if above and girth.diameter > above.diameter * (1.08 if girth.is_fluted else 1.4):
            is_buttressed = True
        elif is_buttressed or height < _HIGHEST_WITHOUT_BUTTRESS or _flares(xyz, joints[0], girth):
            return girth
        else:
            break
    return None


def _flares(xyz: Array, foot: Array, girth: Girth) -> bool:
    """Whether the foot spreads well beyond this girth, as buttresses that fit no outline do."""
    apart = np.linalg.norm(xyz[np.abs(xyz[:, 2] - foot[2] - 1) < 0.5, :2] - foot[:2], axis=1)
    apart = apart[apart < 3 * girth.diameter]
    return len(apart) > 30 and bool(np.percentile(apart, 80) > 0.65 * girth.diameter)


def _slice(xyz: Array, centre: Array, axis: Array, radius: float, noise: float) -> Girth | None:
    along = xyz @ axis - centre @ axis
    points, along = xyz[np.abs(along) < 0.3], along[np.abs(along) < 0.3]
    is_near = np.square(points - centre).sum(axis=1) - along**2 < (1.7 * radius + 3 * noise) ** 2
    points, along = points[is_near], np.abs(along[is_near])
    if len(points) < 12:
        return None
    thickness = max(np.sort(along)[:_ENOUGH_POINTS][-1], 0.08)  # a sparse scan needs more
    points = points[along <= thickness][:_MOST_POINTS]
    circle = fit_circles(points[None], np.ones((1, len(points)), bool), axis[None], noise)
    if circle.is_sound[0]:
        centre, axis = circle.centres[0], circle.axes[0]
    taped = _taped((points - centre) @ frames_along(axis[None])[0].T, noise)
    if taped:
        return replace(taped, centre=centre)
    is_round = circle.scatter[0] < 2 * noise + 0.05 * circle.radii[0]
    is_round &= circle.counts[0] > 0.85 * len(points)
    if not (circle.is_sound[0] and is_round and circle.errors[0] < 0.08):
        return None
    return Girth(2 * circle.radii[0], 0, centre, circle.arcs[0], circle.scatter[0])


def _taped(local: Array, noise: float) -> Girth | None:
    """Round the ridges of the bark, if the points are many and go all the way round the z axis."""
    xy = local[:, :2]
    angles, radii = np.arctan2(xy[:, 1], xy[:, 0]), np.hypot(*xy.T)
    usual, waves = np.median(radii), np.arange(1, min(len(xy) // 25, 12) + 1)
    if len(waves) < 2 or usual < 4 * noise:
        return None

    def terms(angles: Array) -> Array:
        turns = angles[:, None] * waves
        return np.c_[np.ones(len(angles)), np.cos(turns), np.sin(turns)]

    basis, is_on = terms(angles), np.abs(radii / usual - 1) < 0.5
    for _ in range(4):
        weights = np.linalg.lstsq(basis[is_on], radii[is_on], rcond=1e-3)[0]
        gaps = radii - basis @ weights
        scatter = 1.48 * float(np.median(np.abs(gaps)))
        is_on = np.abs(gaps) <= 3 * scatter + 0.002
    widest_gap = np.diff(np.sort(angles[is_on]), append=angles[is_on].min() + 2 * np.pi).max()
    if widest_gap > min(np.pi / 3, 4 / len(waves)) or scatter > 1.5 * noise + 0.04 * usual:
        return None
    # Waves that noise alone could make would lengthen the tape.
    strengths = np.hypot(*weights[1:].reshape(2, -1))
    weights[1:] *= np.tile(strengths > 4 * scatter / np.sqrt(len(xy)), 2)
    around = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    outline = np.sqrt(np.maximum(np.square(terms(around) @ weights) - min(scatter, noise) ** 2, 0))
    tape = shapely.length(convex_hull(outline[:, None] * np.c_[np.cos(around), np.sin(around)]))
    is_fluted = bool(tape > 1.04 * 2 * np.pi * outline.mean())
    on_bark = np.c_[usual * np.cos(angles), usual * np.sin(angles), local[:, 2]][is_on]
    diameter = tape / np.pi + 2 * _ridge_height(on_bark, gaps[is_on])
    return Girth(diameter, 0, np.zeros(3), 1 - widest_gap / (2 * np.pi), scatter, is_fluted)


def _ridge_height(on_bark: Array, gaps: Array) -> float:
    """How far the bark's ridges stand above the smooth outline, from which the points have `gaps`.

    Neighbours share the bark's relief, but not the scanner's noise.
    """
    taper_and_lean = on_bark[:, 2:] * np.c_[np.ones(len(gaps)), on_bark[:, :2]]
    gaps = gaps - taper_and_lean @ np.linalg.lstsq(taper_and_lean, gaps)[0]
    shared = gaps * gaps[Neighbours(on_bark).nearest(on_bark, 2)[1][:, 1]]
    if shared.mean() < 3 * shared.std() / np.sqrt(len(shared)):
        return 0.0
    return min(float(np.sqrt(2 * shared.mean())), _HIGHEST_RIDGE)
