"""The blocks and surfaces that the terrain is made of, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from phytomass.lidar.cells import FINEST, Cells
from phytomass.lidar.cloud import PLANT, Chunk
from phytomass.lidar.terrain.pyramid import Pyramid
from phytomass.lidar.terrain.surface import Surface

seeds = st.integers(0, 10_000)


def scattered(seed, share=0.5, side=24):
    """Which squares of a grid are occupied, their places in it, and their pyramid."""
    rng = np.random.default_rng(seed)
    occupied = rng.random((side, side)) < share
    places = np.argwhere(occupied)
    return occupied, places, Pyramid((places + rng.integers(-500, 500, 2) + 0.5) * 0.25, 0.25)


@given(seeds)
def test_neighbours_are_the_blocks_that_touch(seed):
    for level in scattered(seed)[2].levels:
        touches = np.abs(level.centres[:, None] - level.centres).max(axis=2) < 1.5 * level.size
        for own, expected in zip(level.neighbours, touches, strict=True):
            assert own[own >= 0].tolist() == np.flatnonzero(expected).tolist()


@given(seeds)
def test_each_cell_lies_in_its_block_at_every_level(seed):
    levels = scattered(seed)[2].levels
    for level in levels:
        assert (np.abs(levels[0].centres - level.centres[level.of_cell]) < level.size / 2).all()
        assert level.find(levels[0].centres).tolist() == level.of_cell.tolist()


@given(seeds)
def test_patches_are_scipys_connected_components(seed):
    occupied, places, pyramid = scattered(seed, 0.4)
    ours = pyramid.levels[0].patches(np.ones(len(places), bool))
    theirs = ndimage.label(occupied, np.ones((3, 3)))[0][occupied]
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


@given(seeds, st.floats(-0.5, 0.5), st.floats(-0.5, 0.5))
def test_a_plane_is_carried_across_a_gap_and_past_the_edge(seed, east, north):
    _, places, pyramid = scattered(seed, 0.8, 60)
    xy = pyramid.levels[0].centres
    points = np.c_[xy, xy @ [east, north] + 300]
    known = np.flatnonzero((np.abs(places - 30).max(axis=1) > 15) & (places[:, 0] < 52))
    assert np.abs(Surface(pyramid, points[known], known).heights(points)).max() < 0.002


@given(seeds)
def test_a_surface_follows_swells_and_averages_noise(seed):
    pyramid = scattered(seed, 0.8, 60)[2]
    xy = pyramid.levels[0].centres
    points = np.c_[xy, 0.2 * np.sin(xy[:, 0] / 2) * np.cos(xy[:, 1] / 3)]
    noisy = points + np.outer(np.random.default_rng(seed).normal(0, 0.01, len(xy)), [0, 0, 1])
    assert Surface(pyramid, noisy, np.arange(len(xy))).heights(points).std() < 0.007


@pytest.mark.parametrize("side", [30, 150])
def test_cells_are_the_same_from_one_large_chunk_as_from_many(side):
    xyz = np.random.default_rng(side).random((300_000, 3)) * side
    found = []
    for count in (1, 10):
        cells = Cells(len(xyz))
        for part in np.split(xyz, count):
            cells.add(Chunk(None, part, np.full(len(part), PLANT, np.uint8)))
        found.append((cells.size, sorted(map(tuple, np.c_[cells.lowest, cells.points]))))
    assert found[0] == found[1]
    assert (found[0][0] > FINEST) == (side == 150)
