"""The sample data: a small wheat trial and a tree, placed on the map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
from scipy.special import expit

from ..compute.array_types import Array, Bytes, Integers
from ..compute.progress import Progress
from .cereals import DIVERSITY, Crop, variety
from .crop_scans import DRONE, SimulatedPlot, scan_trial
from .stands import Stand, scan_stand
from .surfaces import uneven_slope
from .tree_scans import scan_tree
from .trees import random_habit

EPSG = 32755
ORIGIN = np.array([446_000.0, 6_170_000.0, 135.0])
BEARING = np.radians(20)
CUT_ERROR = 0.05
REPLICATES = 3
_SCANNED, _DAYS_BEFORE = date(2026, 10, 1), (64, 48, 32, 16, 0)


def on_the_map(points: Array) -> Array:
    turn = np.array(
        [[np.cos(BEARING), np.sin(BEARING), 0], [-np.sin(BEARING), np.cos(BEARING), 0], [0, 0, 1]]
    )
    axes = points.shape[-1]
    return np.asarray(points @ turn[:axes, :axes] + ORIGIN[:axes])


@dataclass(frozen=True)
class SampleTrial:
    xyz: Array
    outlines: Array  # (plots, 4, 2)
    corners: Array  # (4, 2): those of the whole trial
    field_book: dict[str, Any]
    true_masses: Array
    flights: dict[date, Array]  # sparser scans through the season


def sample_trial(
    shape: tuple[int, int], stage: float, seed: int, progress: Progress
) -> SampleTrial:
    """`shape` is the ranges and the rows. Two plots in three have been cut."""
    rng, count, rows = np.random.default_rng(seed), shape[0] * shape[1], shape[1]
    terrain, (lines, sown) = uneven_slope(rng, 0.02, 0.04), _sowing(shape, rng)
    plots, crops = [], [replace(crop, stage=stage) for crop in sown]
    for plot in scan_trial(Crop(), DRONE, shape, terrain, rng, sown=crops):
        plots.append(plot)
        progress(len(plots) / count)
    masses = np.array([plot.mass for plot in plots])
    cuts = np.where(
        rng.permutation(count) < 2 * count / 3, masses * rng.normal(1, CUT_ERROR, count), np.nan
    ).round()
    columns = {
        "plot": np.arange(1, count + 1),
        "range": [plot.row + 1 for plot in plots],
        "row": [plot.column + 1 for plot in plots],
        "rep": np.arange(count) // (lines.max() + 1) + 1,
        "genotype": [f"Line {line + 1:02}" for line in lines],
        "sowing": ["dense" if plot.crop.plants > 100 else "thin" for plot in plots],
        "cut_agb": cuts,
    }
    corners = np.array([plot.corners for plot in plots])
    outer = np.array([corners[0, 0], corners[rows - 1, 1], corners[-1, 2], corners[-rows, 3]])
    xyz = np.concatenate([plot.xyz for plot in plots])
    fastest = rng.normal(36, 3, lines.max() + 1)[lines]  # days before the scan
    season = {
        _SCANNED - timedelta(days): _earlier(
            plots, expit((fastest - days) / 10) / expit(fastest / 10), terrain, rng
        )
        for days in _DAYS_BEFORE
    }
    places = on_the_map(corners), on_the_map(outer)
    return SampleTrial(on_the_map(xyz), *places, columns, masses, season)


def _earlier(
    plots: list[SimulatedPlot],
    grown: Array,
    terrain: Callable[[Array], Array],
    rng: np.random.Generator,
) -> Array:
    """A sparser flight, when each plot had a share of its height. It is the last scan, shrunk."""
    parts = []
    for plot, share in zip(plots, grown, strict=True):
        xyz = plot.xyz[rng.random(len(plot.xyz)) < 1 / 6]
        soil, is_hit = terrain(xyz[:, :2]), rng.random(len(xyz)) < share**0.3
        heights = share * is_hit * (xyz[:, 2] - soil) + rng.normal(0, 0.008, len(xyz))
        parts.append(np.c_[xyz[:, :2], soil + heights])
    return on_the_map(np.concatenate(parts))


def _sowing(shape: tuple[int, int], rng: np.random.Generator) -> tuple[Integers, list[Crop]]:
    """Each plot's line and crop: randomised complete blocks, on soil that is richer to one side."""
    count = shape[0] * shape[1]
    varieties = [variety(Crop(), rng) for _ in range(-(-count // REPLICATES))]
    lines = np.concatenate([rng.permutation(len(varieties)) for _ in range(REPLICATES)])[:count]
    along, across = np.indices(shape).reshape(2, -1) / np.array(shape)[:, None]
    fertility = np.exp(0.08 * np.sin(4 * across - 2) + 0.1 * (along - 0.5))
    chance = {name: spread / 3 for name, spread in DIVERSITY.items()}
    crops = [variety(varieties[line], rng, chance) for line in lines]
    return lines, [
        replace(
            crop,
            plants=crop.plants * rng.choice([1, 0.2]),
            height=crop.height * richness,
            tillering=crop.tillering * richness,
        )
        for crop, richness in zip(crops, fertility, strict=True)
    ]


def sample_tree(seed: int) -> tuple[Array, Bytes]:
    """A broadleaf beside the trial, and the true label of each point."""
    rng = np.random.default_rng([seed, 1])
    habit = replace(
        random_habit(rng, 14),
        conifer=False,
        stem_radius=0.17,
        bare_share=0.3,
        crown_radius=4,
        fork_at=0.42,
        branch_angle=1.2,
        side_branches=2.2,
        wiggle=0.16,
        rise=0.03,
        dead_branches=0,
        lean=0.03,
        buttress=0.3,
        leaf_length=0.13,
        leafy_reach=0.7,
        shoot_reach=0.5,
        curtains=0,
        leaf_spread=0.08,
        leaf_tilt=0.7,
        leaf_area_index=2,
    )
    xyz, labels = scan_tree(habit, rng, rays=600_000)
    return xyz + ORIGIN + [-30, 0, 0], labels


def sample_stand(seed: int) -> Stand:
    """Six trees on a slope, beyond the broadleaf."""
    stand = scan_stand(np.random.default_rng([seed, 2]), 6, heights=(10, 17), rays=900_000)
    shift = ORIGIN + [-60, 0, 0]
    return replace(stand, xyz=stand.xyz + shift, feet=stand.feet + shift)
