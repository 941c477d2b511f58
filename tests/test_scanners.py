"""One model for every scanner."""

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phytomass.arrays import classify_points
from phytomass.lidar.tiling import Tiler
from phytomass.models.randlanet.scan_quality import surface_noise
from phytomass.simulation.conditions import CONDITIONS
from phytomass.trees.scoring import confusion_matrix, scores


def stem(radius, count, noise, rng):
    around, up = rng.uniform(0, [2 * np.pi, 6], (count, 2)).T
    return np.c_[radius * np.cos(around), radius * np.sin(around), up] + rng.normal(
        0, noise, (count, 3)
    )


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.floats(0.1, 0.5), st.integers(5000, 60_000), st.floats(0.003, 0.03))
def test_a_stems_noise_is_measured_among_leaves(radius, count, noise):
    rng = np.random.default_rng(count)
    xyz = np.r_[stem(radius, count, noise, rng), rng.uniform([-3, -3, 5], [3, 3, 9], (count, 3))]
    measured = surface_noise(xyz)
    assert 0.6 * noise < measured < 1.3 * noise
    assert surface_noise(rng.permutation(np.r_[xyz, xyz[:999]])) == pytest.approx(measured)


def test_the_last_digits_of_an_offset_do_not_change_the_noise():
    xyz = stem(0.2, 30_000, 0.01, np.random.default_rng(0)).round(2)
    assert surface_noise(xyz - 1e-7) == pytest.approx(surface_noise(xyz), rel=0.01)


def test_the_columns_that_noise_is_measured_on_do_not_depend_on_the_order():
    xyz, samples = np.random.default_rng(0).uniform(0, 20, (100_000, 3)), []
    for points in (xyz, xyz[::-1]):
        tiler = Tiler()
        tiler.add(points, np.arange(len(xyz)))
        samples.append(np.unique(tiler.columns(30, 100), axis=0))
    assert np.array_equal(*samples)
    assert len(np.unique(samples[0][:, :2] // 1, axis=0)) == 30
    assert len(samples[0]) == pytest.approx(3000, rel=0.1)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_sample_tree_is_classed_well_whatever_scanned_it(condition, tree):
    xyz, rows = CONDITIONS[condition](tree[0], np.random.default_rng(0))
    assert scores(confusion_matrix(tree[1][rows], classify_points(xyz) >= 0.5))["miou"] > 72


@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_a_densely_scanned_noisy_stem_is_wood(noise):
    assert (
        classify_points(stem(0.1, 100_000, noise, np.random.default_rng(0))) >= 0.5
    ).mean() > 0.95


def test_a_real_handheld_scanners_stems_are_wood(shared):
    cloud = laspy.read(shared / "trees/isolated/handheld.laz")
    xyz, ids = cloud.xyz, np.array(cloud.tree)
    wood, shares = classify_points(xyz) >= 0.5, []
    for rows in (ids == tree for tree in np.unique(ids[ids > 0])):
        shares.append(wood[rows][np.abs(xyz[rows, 2] - xyz[rows, 2].min() - 1.3) < 0.3].mean())
    assert np.percentile(shares, 25) > 0.8
