import laspy
import numpy as np
import pytest
import rasterio

import phytomass

NOT_VEGETATION = 255


def classes(xyz):
    return np.array(phytomass.leafwood(input=xyz, passes=1)["output"].wood)


def soil(count, reach, noise=0.005):
    rng = np.random.default_rng(0)
    return np.c_[rng.uniform(-reach, reach, (count, 2)), rng.normal(0, noise, count)]


def buttress_roots(width):
    """Five ridges that run 3 m out from a stem, and are under 10 cm high for their last metre."""
    rng = np.random.default_rng(1)
    along, around = rng.uniform(0.15, 3, 30_000), rng.uniform(0, np.pi, 30_000)
    bearing = rng.integers(5, size=30_000) * 1.3 + 0.1 * np.sin(2 * along)
    xy = (along + 1j * width / 2 * np.cos(around)) * np.exp(1j * bearing)
    return np.c_[xy.real, xy.imag, (0.05 + 2 * np.exp(-2 * along)) * np.sin(around)]


def undergrowth(reach):
    rng = np.random.default_rng(2)
    return np.c_[rng.uniform(-reach, reach, (60_000, 2)), rng.triangular(0, 0.4, 0.8, 60_000)]


@pytest.mark.parametrize("width", [0.1, 0.25])
@pytest.mark.parametrize("places", [[0], [0, 7, 14]], ids=["tree", "stand"])
def test_buttress_roots_with_no_ground_are_not_ground(places, width, tree):
    rooted = np.r_[buttress_roots(width), tree[0]]
    assert (classes(np.concatenate([rooted + [x, 0, 0] for x in places])) != NOT_VEGETATION).all()


def test_stems_among_undergrowth_whose_ground_was_removed_keep_their_feet(tree):
    assert (classes(np.r_[tree[0], undergrowth(5)])[: len(tree[0])] != NOT_VEGETATION).all()


@pytest.mark.parametrize(("count", "reach"), [(3000, 1), (3000, 8), (200_000, 5)])
@pytest.mark.parametrize("noise", [0.005, 0.03])
def test_ground_is_found_in_a_patch_and_under_a_stand(count, reach, noise, tree):
    found = classes(np.r_[soil(count, reach, noise), tree[0]]) == NOT_VEGETATION
    assert found[:count].mean() > 0.995
    assert not found[count:][tree[0][:, 2] > 0.25].any()


def test_ground_under_undergrowth_is_found(tree):
    found = classes(np.r_[soil(40_000, 5, 0.02), undergrowth(5), tree[0]])
    assert (found[:40_000] == NOT_VEGETATION).mean() > 0.99


def test_a_thin_log_on_the_ground_is_wood(tree):
    along, around = np.random.default_rng(3).uniform([-2, -0.5], [2, 3.6], (5000, 2)).T
    log = np.c_[along, 2 + 0.06 * np.cos(around), 0.06 + 0.06 * np.sin(around)]
    assert (classes(np.r_[log, soil(200_000, 5), tree[0]])[:5000] == 1).mean() > 0.8


def test_with_no_ground_heights_on_a_slope_count_from_each_stems_foot(tree, tmp_path):
    places = np.array([[x, y, 0.4 * x + 0.1 * y] for x in (0, 9, 18) for y in (0, 9)])
    stand = np.concatenate([tree[0][::2] + place for place in places])
    phytomass.leafwood(input=stand, passes=1, raster=tmp_path / "r.tif")
    top = tree[0][::2][tree[0][::2, 2].argmax()]
    with rasterio.open(tmp_path / "r.tif") as raster:
        heights = [pixel[0] for pixel in raster.sample(places[:, :2] + top[:2])]
    np.testing.assert_allclose(heights, top[2] - top[:2] @ [0.4, 0.1], atol=0.3)


@pytest.mark.parametrize(
    ("name", "least", "most"), [("treels_pine_plot", 0.16, 0.19), ("treels_square", 0, 0)]
)
def test_real_stands_have_their_ground_found_if_they_have_any(name, least, most, shared):
    found = classes(laspy.read(shared / f"trees/stands/{name}.laz"))
    assert least <= (found == NOT_VEGETATION).mean() <= most
