"""The sample data: a small wheat trial and a tree, placed on the map."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute.array_types import Array, Bytes
from ..compute.progress import Progress
from .cereals import Crop
from .crop_scans import DRONE, scan_trial
from .stands import Stand, scan_stand
from .surfaces import uneven_slope
from .tree_scans import scan_tree
from .trees import random_habit

EPSG = 32755
ORIGIN = np.array([446_000.0, 6_170_000.0, 135.0])
BEARING = np.radians(20)
CUT_ERROR = 0.05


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


def sample_trial(
    shape: tuple[int, int], stage: float, seed: int, progress: Progress
) -> SampleTrial:
    """`shape` is the ranges and the rows. Two plots in three have been cut."""
    rng, count, rows = np.random.default_rng(seed), shape[0] * shape[1], shape[1]
    plots = []
    for plot in scan_trial(Crop(stage=stage), DRONE, shape, uneven_slope(rng, 0.02, 0.04), rng):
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
        "genotype": [f"Line {number:02}" for number in range(1, count + 1)],
        "sowing": ["dense" if plot.crop.plants > 100 else "thin" for plot in plots],
        "cut_agb": cuts,
    }
    corners = np.array([plot.corners for plot in plots])
    outer = np.array([corners[0, 0], corners[rows - 1, 1], corners[-1, 2], corners[-rows, 3]])
    xyz = np.concatenate([plot.xyz for plot in plots])
    return SampleTrial(on_the_map(xyz), on_the_map(corners), on_the_map(outer), columns, masses)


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
