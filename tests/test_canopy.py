"""What counts as canopy, and the scale at which it is measured."""

import numpy as np
import pytest
import rasterio
from fields import Trial, forest
from helpers import UTM, box, write_las

import phytomass


def height_raster(cloud, folder, **more):
    output = phytomass.birdseye(input=cloud, output=folder / "h.tif", **more)["output"]
    with rasterio.open(output) as raster:
        return raster.read(1, masked=True)[::-1]


def test_open_ground_beside_a_forest_plot_does_not_change_it(measure, tmp_path):
    trees, meadow = forest(), forest(120, seed=1) * [1, 1, 0] + [60, 0, 0]
    alone, beside = (
        measure(write_las(tmp_path / "a.laz", xyz + UTM), [box(5, 5, 55, 55)])
        for xyz in (trees, np.r_[trees, meadow])
    )
    assert (alone["voxel"], beside["voxel"]) == (1, 1)
    assert beside["vox_3dvi"] == pytest.approx(alone["vox_3dvi"], rel=0.005)


def test_each_plot_has_its_own_scale_until_canopy_is_set(measure, tmp_path, caplog):
    xyz = forest()
    xyz[xyz[:, 0] > 30, 2] /= 25
    cloud, plots = write_las(tmp_path / "a.laz", xyz + UTM), [box(0, 0, 25, 60), box(35, 0, 60, 60)]
    assert measure(cloud, plots)["voxel"].tolist() == [1, 0.13]
    assert "Set CANOPY" in caplog.text
    assert measure(cloud, plots, canopy="crop")["voxel"].tolist() == [0.13, 0.13]
    assert measure(cloud, plots, canopy="forest")["voxel"].tolist() == [1, 1]


def test_an_emergent_crown_stays_and_a_bird_goes(measure, tmp_path):
    rng = np.random.default_rng(0)
    crown, bird = (
        rng.normal([20, 20, 42], [2, 2, 1], (500, 3)),
        rng.normal([45, 45, 60], 0.1, (6, 3)),
    )
    cloud = write_las(tmp_path / "a.laz", np.r_[forest(), crown, bird] + UTM)
    top = pytest.approx(crown[:, 2].max(), abs=1)
    assert measure(cloud, [box(0, 0, 60, 60)])["h_max"][0] == top
    assert height_raster(cloud, tmp_path).max() == top


def test_a_bird_over_a_crop_is_not_in_birdseye_but_a_tall_plant_is(tmp_path):
    xyz = Trial(tops=(0.7, 0.7)).points()[0]
    bird = np.random.default_rng(0).normal([5, 5, 6], 0.04, (12, 3)) + UTM
    plant = np.linspace([8.7, 9, 0.9], [8.7, 9, 1.7], 30) + UTM
    heights = height_raster(write_las(tmp_path / "a.laz", np.r_[xyz, bird, plant]), tmp_path)
    assert heights.max() == pytest.approx(1.7 - 0.02 * 8.7 - 0.01 * 9, abs=0.02)


@pytest.mark.parametrize("roof_class", [6, 1])
def test_a_building_is_no_canopy(roof_class, measure, tmp_path):
    trial = Trial(shape=(2, 2), headland=10)
    xyz = trial.points(density=100)[0]
    x, y = (xyz - UTM)[:, :2].T
    is_roof = (x > 1) & (x < 7) & (y > 1) & (y < 9)
    xyz[is_roof, 2] += 5 - 0.4 * abs(x[is_roof] - 4)
    cloud = write_las(tmp_path / "a.laz", xyz, classification=np.where(is_roof, roof_class, 1))
    assert measure(cloud, [box(0, 0, 9, 9)])["h_max"][0] < 0.05
    assert height_raster(cloud, tmp_path).max() < 1.1


def test_the_default_pixel_follows_the_scanned_area(tmp_path):
    along, across = np.random.default_rng(0).uniform(0, [1000, 20], (100_000, 2)).T
    pixels = []
    for x, y in (along, across), ((along - across) / 2**0.5, (along + across) / 2**0.5):
        cloud = write_las(tmp_path / "a.laz", np.c_[x, y, 0 * x] + UTM)
        pixels.append(phytomass.birdseye(input=cloud, output=tmp_path / "o.tif")["resolution"])
    assert pixels == [1, 1]
