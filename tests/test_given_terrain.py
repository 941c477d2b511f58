"""TERRAIN is read as people save it, and aligned to the scan only on real soil."""

from dataclasses import replace

import numpy as np
import pytest
from fields import Trial, rolling, write_raster
from helpers import UTM, write_las

from phytomass.canopy.traits import NO_SOIL

TRIAL = Trial(land=rolling)
CLOSED = Trial(shape=(3, 3), plot=(6, 6), alleys=(0, 0), headland=0, tops=(0.8, 0.8))
OFFSETS = {
    "none": lambda x, y: 0,
    "8 cm": lambda x, y: 0.08,
    "1.4 m": lambda x, y: -1.4,
    "another datum": lambda x, y: 47,
    "tilted and domed": lambda x, y: 0.01 * x - 0.3 + ((x - 10) ** 2 + (y - 12) ** 2) / 3000,
}


def scan_of(trial, kind, folder, **options):
    if kind == "lidar":
        return trial.lidar(folder / "a.laz", **options)
    return trial.surface(folder / "a.tif")


@pytest.mark.parametrize("kind", ["lidar", "surface"])
@pytest.mark.parametrize("offset", OFFSETS)
def test_an_offset_is_taken_out(offset, kind, measure, tmp_path):
    scan, truth = scan_of(TRIAL, kind, tmp_path)
    terrain = TRIAL.terrain(tmp_path / "dtm.tif", OFFSETS[offset])
    found = measure(scan, TRIAL.plots, terrain=terrain)["h_p95"]
    np.testing.assert_allclose(found, truth, atol=0.01)


def test_the_offset_is_logged_and_align_keeps_it(measure, tmp_path, caplog):
    caplog.set_level("INFO", "phytomass")
    scan, truth = TRIAL.lidar(tmp_path / "a.laz")
    terrain = TRIAL.terrain(tmp_path / "dtm.tif", lambda x, y: -0.255)
    measure(scan, TRIAL.plots, terrain=terrain)
    assert "the scan lies +0.25" in caplog.text
    found = measure(scan, TRIAL.plots, terrain=terrain, align=False)["h_p95"]
    np.testing.assert_allclose(found, truth + 0.255, atol=0.003)


@pytest.mark.parametrize("kind", ["lidar", "surface"])
@pytest.mark.parametrize("trial", [CLOSED, replace(TRIAL, weeds=0.15)], ids=["closed", "weedy"])
def test_a_right_terrain_is_left_alone_where_no_soil_is_seen(trial, kind, measure, tmp_path):
    scan, truth = scan_of(trial, kind, tmp_path, gaps=0, depth=0.5)
    found = measure(scan, trial.plots, terrain=trial.terrain(tmp_path / "dtm.tif"))["h_p95"]
    np.testing.assert_allclose(found, truth, atol=0.005)


@pytest.mark.parametrize("offset", [-47, 1.2])
def test_a_terrain_that_is_plainly_wrong_and_cannot_be_aligned_is_no_terrain(
    offset, measure, tmp_path
):
    terrain = CLOSED.terrain(tmp_path / "dtm.tif", lambda x, y: offset)
    result = measure(CLOSED.surface(tmp_path / "a.tif")[0], CLOSED.plots, terrain=terrain)
    assert set(result["status"]) == {NO_SOIL}


@pytest.mark.parametrize("fill", [-9999, -32767, -10_119, -3.4e38, 0, np.nan])
def test_undeclared_nodata_is_no_terrain(fill, measure, tmp_path):
    (scan, truth), (x, y) = TRIAL.lidar(tmp_path / "a.laz"), TRIAL.pixels(0.1)
    values = np.where((x < 3) & (y < 4), fill, TRIAL.soil(x, y) + UTM[2])
    result = measure(scan, TRIAL.plots, terrain=write_raster(tmp_path / "dtm.tif", values, 0.1))
    assert result["status"][0] == "outside the terrain"
    np.testing.assert_allclose(result["h_p95"][1:], truth[1:], atol=0.01)


def test_a_bare_soil_cloud_keeps_its_ridges(measure, tmp_path):
    trial = replace(TRIAL, ridge=0.15)
    bare = replace(trial, tops=(0, 0), seed=1).points(density=1000)[0]
    terrain = write_las(tmp_path / "soil.laz", bare + [0, 0, 0.3])
    scan, truth = trial.surface(tmp_path / "a.tif")
    found = measure(scan, trial.plots, terrain=terrain)["h_p95"]
    np.testing.assert_allclose(found, truth, atol=0.01)


def test_a_folder_of_tiles_is_one_terrain(measure, tmp_path):
    (folder := tmp_path / "dtm").mkdir()
    (scan, truth), (x, y) = TRIAL.lidar(tmp_path / "a.laz"), TRIAL.pixels(0.1)
    soil = TRIAL.soil(x, y) + UTM[2]
    write_raster(folder / "west.tif", soil[:, :90], 0.1)
    write_raster(folder / "east.tif", soil[:, 90:], 0.1, corner=(9, 0))
    found = measure(scan, TRIAL.plots, terrain=folder)["h_p95"]
    np.testing.assert_allclose(found, truth, atol=0.01)
