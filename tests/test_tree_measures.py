"""One tree's measures, on shapes whose answers are known."""

import laspy
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial import ConvexHull

from phytomass.trees.graph import Graph
from phytomass.trees.measures import NO_STEM, NO_TREE, TANGLED, TreePoints, measure_tree


def pole(diameter, length=5.0, *, lean=0, foot=(0, 0, 0), shape=None, arc=360, noise=0.002):
    """`shape` multiplies the radius, by the angle round the stem and the distance along it."""
    rng, tilt = np.random.default_rng(0), np.radians(lean)
    along, around = rng.uniform(0, [length, np.radians(arc)], (int(9000 * diameter * length), 2)).T
    radius = diameter / 2 * (shape(around, along) if shape else 1)
    x, y = radius * np.cos(around), radius * np.sin(around)
    xyz = np.c_[x * np.cos(tilt) + along * np.sin(tilt), y, along * np.cos(tilt) - x * np.sin(tilt)]
    return (xyz + foot + rng.normal(0, noise, xyz.shape))[xyz[:, 2] > 0]


def measured(*parts, noise=0.002):
    xyz = np.concatenate(parts)
    tree = measure_tree(TreePoints(xyz, np.ones(len(xyz), bool), None, noise))
    return tree.values | {"status": tree.status}


@settings(max_examples=15)
@given(st.floats(0.1, 1), st.floats(0, 40), st.sampled_from([180, 360]), st.floats(0.002, 0.015))
def test_a_pole_has_its_diameter_lean_and_volume(diameter, lean, arc, noise):
    tree = measured(pole(diameter, 8, lean=lean, arc=arc, noise=noise), noise=noise)
    assert tree["lean"] == approx(lean, abs=2)
    assert tree["wood_vol"] == approx(np.pi / 4 * diameter**2 * 8, rel=0.15 if arc < 360 else 0.07)
    if "dbh" in tree or diameter > 15 * noise:
        assert tree["dbh"] == approx(diameter, rel=0.02, abs=0.5 * noise)
        assert tree["dbh_arc"] == approx(arc, abs=65)


def test_a_tape_goes_round_the_ridges_of_a_fluted_stem():
    around = np.linspace(0, 2 * np.pi, 999)
    outline = 0.3 * (1 + 0.15 * np.cos(5 * around))[:, None] * np.c_[np.cos(around), np.sin(around)]
    tree = measured(pole(0.6, shape=lambda around, _: 1 + 0.15 * np.cos(5 * around)))
    assert tree["dbh"] == approx(ConvexHull(outline).area / np.pi, rel=0.02)
    assert tree["dbh_height"] == 1.3


def test_a_tape_rides_on_furrowed_bark_but_not_on_noise():
    furrowed = pole(0.4, shape=lambda around, _: 1 + 0.04 * np.cos(16 * around))
    assert measured(furrowed)["dbh"] == approx(0.416, abs=0.005)
    assert measured(pole(0.4, noise=0.006), noise=0.006)["dbh"] == approx(0.4, abs=0.002)


def test_a_buttressed_stem_is_measured_above_its_buttresses():
    def flanges(around, along):
        return 1 + np.cos(2 * around) ** 12 * (3 - along).clip(0)

    tree = measured(pole(0.5, 14, shape=flanges))
    assert tree["dbh"] == approx(0.5, rel=0.04)
    assert 2.7 < tree["dbh_height"] < 3.8


def test_buttresses_count_in_the_volume():
    def flanges(around, along):
        return 1 + 1.5 * np.exp(-along / 1.2) * np.cos(2 * around) ** 8

    around, along = np.meshgrid(np.linspace(0, 2 * np.pi, 400), np.linspace(0, 6, 400))
    volume = np.pi * 0.25**2 * 6 * np.mean(flanges(around, along) ** 2)
    assert measured(pole(0.5, 6, shape=flanges))["wood_vol"] == approx(volume, rel=0.06)


def test_each_stem_of_a_low_fork_has_a_diameter():
    limbs = pole(0.2, lean=15, foot=(0.06, 0, 0.7)), pole(0.15, lean=-20, foot=(-0.06, 0, 0.7))
    tree = measured(pole(0.3, 0.8), *limbs)
    assert list(map(float, tree["dbh_stems"].split())) == approx([0.2, 0.15], rel=0.02)
    assert (tree["stems"], tree["dbh"]) == (2, approx(0.25, rel=0.02))


def test_a_cones_taper_and_volume_are_found_across_a_gap():
    cone = pole(0.4, 12, shape=lambda _, along: 1 - along / 15)
    tree = measured(cone[np.abs(cone[:, 2] - 5) > 0.7])
    assert tree["taper"] == approx(40 / 15, rel=0.05)
    assert tree["wood_vol"] == approx(np.pi * 0.2**2 * 15 / 3 * (1 - 0.2**3), rel=0.03)


def test_a_noisy_stem_is_measured_and_a_thin_one_is_not():
    assert measured(pole(0.104, noise=0.015), noise=0.015)["dbh"] == approx(0.104, rel=0.06)
    sapling = measured(pole(0.02))
    assert (sapling["status"], sapling["height"]) == (NO_STEM, approx(5, abs=0.05))
    assert "dbh" not in sapling and "wood_vol" not in sapling


@pytest.mark.parametrize("stray", [(0, 0, 30), (0.3, 0, -1.5), (9, 0, 2), (0, 0, 7)])
def test_a_stray_moves_nothing(stray):
    clean, tree = measured(pole(0.3)), measured(pole(0.3), [stray])
    for name in ("height", "dbh", "crown_area", "wood_vol"):
        assert tree[name] == approx(clean[name], rel=0.02)


def test_litter_is_no_tree_and_a_tangle_is_doubtful():
    litter = np.random.default_rng(0).uniform(0, [20, 20, 1], (9000, 3))
    assert measured(litter)["status"] == NO_TREE
    assert measured(pole(0.1, 2.5), pole(0.4, foot=(0.2, 0, 2.4)))["status"] == TANGLED


@given(st.integers(0, 999), st.integers(2, 11))
def test_paths_are_the_cheapest(seed, count):
    rng = np.random.default_rng(seed)  # so few points that each is a neighbour of every other
    xyz, tolls = rng.random((count, 3)), rng.uniform(1, 9, count)
    steps = np.linalg.norm(xyz[:, None] - xyz, axis=2)
    costs = steps * (1 + steps / 0.3) * (tolls[:, None] + tolls) / 2
    expected = scipy.sparse.csgraph.dijkstra(costs, indices=[0, 1], min_only=True)
    assert Graph(xyz).paths(np.array([0, 1]), tolls, 0.3).cost == approx(expected)


def test_the_felled_tree_has_its_field_volume_and_diameter(shared):
    cloud = laspy.read(shared / "trees/labelled/tropical_cameroon.laz")
    tree = measure_tree(TreePoints(cloud.xyz, np.array(cloud.label) == 1, None, 0.005)).values
    assert (tree["wood_vol"], tree["dbh"]) == (approx(1.013, rel=0.1), approx(0.34, rel=0.05))


@given(st.integers(1, 400), st.floats(0, 1), st.sampled_from([0, 0.01, 1, 30]), st.floats(0, 3))
def test_any_blob_of_points_gets_a_status(count, wood, size, width):
    rng = np.random.default_rng(count)
    xyz = rng.random((count, 3)) * size * [width, width, 1]
    tree = measure_tree(TreePoints(xyz, rng.random(count) < wood, None, 0.005))
    assert tree.status != "ok" or size * width < 0.3
