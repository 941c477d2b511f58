"""The soil is found in simulated trials, or the plots are NULL."""

from dataclasses import replace

import numpy as np
import pdal
import pytest
import rasterio
from fields import Trial, forest, hillside, rolling, texture, write_raster
from helpers import UTM, box, write_las

import phytomass
from phytomass.canopy.traits import BURIED, FAR_FROM_SOIL, NO_SOIL

TRIAL = Trial()
CLOSED = Trial(shape=(3, 3), plot=(6, 6), alleys=(0, 0), headland=0, tops=(0.8, 0.8))
LIDAR = {
    "level": (TRIAL, {}),
    "rolling": (Trial(land=rolling), {}),
    "hillside": (Trial(land=hillside), {}),
    "beds": (Trial(bed=0.15), {"density": 1000}),
    "ridges": (Trial(ridge=0.12), {"density": 1000}),
    "weeds": (Trial(weeds=0.2), {}),
    "seedlings": (Trial(tops=(0.06, 0.12), roughness=0.01), {"gaps": 0.7}),
    "maize": (Trial(tops=(2.2, 2.8), roughness=0.1), {}),
    "noisy": (Trial(noise=0.025), {}),
    "closed": (CLOSED, {"gaps": 0.04, "density": 1500}),
    "soil only in the alleys": (TRIAL, {"gaps": 0, "depth": 0.5}),
}
SURFACES = {
    "level": TRIAL,
    "rolling": Trial(land=rolling),
    "seedlings": Trial(tops=(0.1, 0.15), roughness=0.02),
    "maize": Trial(tops=(2.2, 2.8), roughness=0.1),
    "rows that touch": Trial(alleys=(0, 1.2), shape=(12, 4)),
    "headlands alone": replace(CLOSED, headland=3),
}


@pytest.mark.parametrize("name", LIDAR)
def test_heights_in_lidar_are_within_a_centimetre(name, measure, tmp_path):
    trial, options = LIDAR[name]
    cloud, truth = trial.lidar(tmp_path / "a.laz", **options)
    np.testing.assert_allclose(measure(cloud, trial.plots)["h_p95"], truth, atol=0.01)


@pytest.mark.parametrize("suffix", [".tif", ".laz"])
@pytest.mark.parametrize("name", SURFACES)
def test_heights_in_a_surface_model_are_within_three_centimetres(name, suffix, measure, tmp_path):
    trial = SURFACES[name]
    surface, truth = trial.surface(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(measure(surface, trial.plots)["h_p95"], truth, atol=0.03)


@pytest.mark.parametrize("tops", [(0, 0), (0.3, 0.5)], ids=["bare", "planted"])
def test_ridges_in_a_surface_model_are_terrain(tops, measure, tmp_path):
    trial = Trial((8, 5), (1.8, 4), (0, 1.5), tops=tops, ridge=0.15)
    surface, truth = trial.surface(tmp_path / "a.tif")
    np.testing.assert_allclose(measure(surface, trial.plots)["h_p95"], truth, atol=0.04)


def test_bare_soil_has_no_height(measure, tmp_path):
    trial = Trial(tops=(0, 0), land=rolling)
    for scan, truth in (trial.lidar(tmp_path / "a.laz"), trial.surface(tmp_path / "a.tif")):
        np.testing.assert_allclose(measure(scan, trial.plots)["h_p95"], truth, atol=0.01)


@pytest.mark.parametrize("kind", ["surface", "lidar", "lidar that a filter called ground"])
def test_a_canopy_with_no_soil_in_sight_is_null(kind, measure, tmp_path):
    xyz, heights = CLOSED.points(gaps=0, depth=0.5)
    scan = (
        CLOSED.surface(tmp_path / "a.tif")[0]
        if kind == "surface"
        else write_las(
            tmp_path / "a.laz", xyz, classification=1 + ("ground" in kind) * (heights < 0.62)
        )
    )
    result = measure(scan, CLOSED.plots)
    assert set(result["status"]) == {NO_SOIL}
    assert np.isnan(result["h_p95"]).all()


def test_plots_far_from_soil_on_uneven_land_are_null_and_the_rest_right(measure, tmp_path):
    trial = replace(CLOSED, shape=(8, 8), headland=4, land=rolling)
    surface, truth = trial.surface(tmp_path / "a.tif", pixel=0.1)
    result = measure(surface, trial.plots)
    ok = result["status"] == "ok"
    assert set(result["status"][~ok]) == {FAR_FROM_SOIL}
    assert result["soil_dist"].max() == pytest.approx(24, abs=1)
    assert (np.abs(result["h_p95"] - truth)[ok] < 3 * result["h_error"][ok] + 0.01).all()
    phytomass.birdseye(input=surface, bands="height,terrain,surface", output=tmp_path / "h.tif")
    with rasterio.open(tmp_path / "h.tif") as raster:
        assert raster.read(masked=True).mask[:, 280, 280].tolist() == [True, True, False]


def test_a_low_canopy_in_a_hollow_is_no_soil(measure, tmp_path):
    trial = Trial((6, 2), (3, 6), (0, 2), 1, (0.3, 0.44), rolling, noise=0.015)
    surface, truth = trial.surface(tmp_path / "a.tif")
    np.testing.assert_allclose(measure(surface, trial.plots)["h_p95"], truth, atol=0.05)


def test_one_alley_does_not_show_the_slope_across_it(measure, tmp_path):
    trial = Trial((3, 2), (6, 10), (0, 1), 0, (0.3, 0.3), hillside, noise=0.015, seed=48)
    surface, truth = trial.surface(tmp_path / "a.tif", pixel=0.2)
    assert not (np.abs(measure(surface, trial.plots)["h_p95"] - truth) > 0.1).any()


def test_each_plot_has_its_distance_to_soil_and_an_error_that_holds(measure, tmp_path):
    trial = Trial(land=rolling)
    surface, truth = trial.surface(tmp_path / "a.tif")
    result = measure(surface, trial.plots)
    assert ((result["soil_dist"] > 0.7) & (result["soil_dist"] < 2.5)).all()
    assert np.mean(np.abs(result["h_p95"] - truth) < 2 * result["h_error"]) > 0.8
    assert result["h_error"].max() < 0.03


def test_green_is_no_soil_however_flat(measure, tmp_path):
    trial = replace(CLOSED, roughness=0, tops=(0.5, 0.5))
    (x, y), heights = trial.pixels(0.05), trial.heights().ravel()
    xyz = np.c_[x.ravel(), y.ravel(), trial.soil(x, y).ravel() + heights] + UTM
    shades = {"red": 20_000, "green": 35_000, "blue": 15_000}
    light = np.random.default_rng(0).uniform(0.7, 1.3, len(xyz))
    colours = {name: (shade * light).astype(np.uint16) for name, shade in shades.items()}
    cloud = write_las(tmp_path / "a.laz", xyz, point_format=7, **colours)
    assert set(measure(cloud, trial.plots)["status"]) == {NO_SOIL}


def test_false_echoes_under_the_soil_do_not_sink_it(measure, tmp_path):
    xyz, heights = TRIAL.points()
    truth = TRIAL.truth(*(xyz - UTM)[:, :2].T, heights)
    near = np.flatnonzero(np.hypot(*(xyz - UTM - [7, 9, 0])[:, :2].T) < 0.8)[::10]
    echoes = np.r_[near, np.arange(200)]
    xyz[echoes, 2] -= heights[echoes] + np.random.default_rng(1).normal(1, 0.1, len(echoes))
    found = measure(write_las(tmp_path / "a.laz", xyz), TRIAL.plots)["h_p95"]
    np.testing.assert_allclose(found, truth, atol=0.01)


def test_mown_alleys_across_strips_of_crop_are_no_soil(measure, tmp_path):
    trial = Trial(shape=(10, 5), plot=(1.5, 5.5), alleys=(0.5, 0))
    (x, y), heights = trial.pixels(0.05), trial.heights()
    heights = np.where((y - 2) % 5.5 < 1.2, heights.clip(None, 0.15), heights)
    surface = write_raster(tmp_path / "a.tif", trial.soil(x, y) + heights + 100, 0.05)
    found = measure(surface, trial.plots)["h_p95"]
    np.testing.assert_allclose(found, trial.truth(x, y, heights), atol=0.02)


@pytest.mark.parametrize("fault", ["pits", "ditch"])
def test_holes_in_a_surface_do_not_sink_it(fault, measure, tmp_path):
    (x, y), heights = TRIAL.pixels(0.05), TRIAL.heights()
    pits = np.hypot(x % 6 - 1, y % 5.2 - 1.4) < 0.25
    holes = 0.8 * pits if fault == "pits" else 0.5 * (1 - abs(x - 0.6) / 0.5).clip(0)
    surface = write_raster(tmp_path / "a.tif", TRIAL.soil(x, y) + heights - holes + 100, 0.05)
    found = measure(surface, TRIAL.plots)["h_p95"]
    np.testing.assert_allclose(found, TRIAL.truth(x, y, heights), atol=0.02)


@pytest.mark.parametrize("fault", ["none", "smrf", "swapped", "all", "strays", "one half"])
def test_class_2_is_checked(fault, measure, tmp_path):
    xyz, heights = TRIAL.points()
    is_soil, place = heights < 0.03, (xyz - UTM)[:, :2].T
    is_class_2 = {
        "swapped": ~is_soil,
        "all": heights < 9,
        "strays": np.isin(np.arange(len(xyz)), np.flatnonzero(heights > 0.7)[:3]),
        "one half": is_soil & (place[0] < 8),
    }.get(fault, is_soil)
    cloud = write_las(tmp_path / "a.laz", xyz, classification=1 + is_class_2)
    if fault == "smrf":
        filtered = pdal.Reader.las(str(cloud)) | pdal.Filter.smrf()
        (filtered | pdal.Writer.las(str(cloud := tmp_path / "b.laz"), forward="all")).execute()
    found = measure(cloud, TRIAL.plots)["h_p95"]
    np.testing.assert_allclose(found, TRIAL.truth(*place, heights), atol=0.01)


@pytest.mark.parametrize("tree_class", [5, 1])
def test_a_second_survey_in_another_datum_is_left_out_or_makes_the_plot_null(
    tree_class, measure, tmp_path
):
    first, second, plots = forest(), forest(seed=1) - [0, 0, 17], [box(0, 0, 60, 60)]
    classes = np.r_[np.where(first[:, 2] > 0, tree_class, 2), np.ones(len(second), int)]
    cloud = write_las(tmp_path / "a.laz", np.r_[first, second] + UTM, classification=classes)
    result = measure(cloud, plots)
    if tree_class == 1:
        assert result["status"].tolist() == [BURIED]
    else:
        assert result["h_mean"] == pytest.approx(first[:, 2].mean(), abs=0.01)


@pytest.mark.parametrize("ground", ["auto", "find"])
def test_the_far_bank_of_a_gully_is_ground_too(ground, measure, tmp_path):
    xyz = forest()
    heights, beyond = xyz[:, 2].copy(), xyz[:, 1] - 50
    xyz[:, 2] += np.interp(beyond, [-4, 0, 4, 10], [0, -4, 1, 2])
    cloud = write_las(tmp_path / "a.laz", xyz + UTM, classification=np.where(heights, 1, 2))
    result = measure(cloud, [box(5, 54, 55, 59)], ground=ground)
    assert result["h_mean"] == pytest.approx(heights[beyond > 4].mean(), abs=0.3)


def test_ground_overrides_the_choice(measure, tmp_path):
    xyz, heights = TRIAL.points()
    xyz[:2000, 2] += 0.2 - heights[:2000]
    cloud = write_las(tmp_path / "a.laz", xyz, classification=1 + (np.arange(len(xyz)) < 2000))
    auto, find, class2 = (
        measure(cloud, TRIAL.plots, ground=ground)["h_p95"] for ground in ("auto", "find", "class2")
    )
    assert auto.tolist() == find.tolist()
    np.testing.assert_allclose(class2, find - 0.2, atol=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ground": "class2"}, "no point of class 2"),
        ({"ground": "zero"}, "elevation and not height"),
        ({"ground": "zero", "terrain": __file__}, "Give only one"),
    ],
)
def test_a_ground_that_cannot_be_is_refused(options, cause, measure, tmp_path):
    cloud = write_las(tmp_path / "a.laz", TRIAL.points(density=50)[0] + [0, 0, 200])
    with pytest.raises(phytomass.PhytomassError, match=cause):
        measure(cloud, TRIAL.plots, **options)


def test_heights_whose_ground_was_dropped_need_ground_zero(measure, tmp_path):
    xyz, heights = TRIAL.points()
    xyz = np.c_[xyz[:, :2], heights][heights > 0.05]
    cloud, truth = write_las(tmp_path / "a.laz", xyz), TRIAL.truth(*(xyz - UTM * [1, 1, 0]).T)
    assert set(measure(cloud, TRIAL.plots)["status"]) == {NO_SOIL}
    result = measure(cloud, TRIAL.plots, ground="zero")
    np.testing.assert_allclose(result["h_p95"], truth, atol=0.002)
    assert np.isnan(result["soil_dist"]).all()


def test_a_forests_height_raster_is_not_measured_from_its_lowest_crowns(measure, tmp_path):
    heights = 30 + 5 * texture(*np.indices((150, 150)), 3, seed=1)
    raster, plots = write_raster(tmp_path / "a.tif", heights, 1), [box(50, 50, 100, 100)]
    assert measure(raster, plots)["status"][0] != "ok"
    expected = heights[50:100, 50:100].mean()
    assert measure(raster, plots, ground="zero")["h_mean"] == pytest.approx(expected, abs=0.01)
