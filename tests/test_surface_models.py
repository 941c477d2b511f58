"""Surface and height rasters as the input of each job."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from fields import Trial, write_raster
from helpers import UTM, read_layer, write_plots
from rasterio.vrt import WarpedVRT

import phytomass
from phytomass.lidar.io import raster_files

TRIAL = Trial(tops=(0.3, 1.0))
X, Y = TRIAL.pixels(0.05)
HEIGHTS = TRIAL.heights()
SURFACE = TRIAL.soil(X, Y) + HEIGHTS + UTM[2]
TRUTH = TRIAL.truth(X, Y, HEIGHTS)


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """One trial as a raster, as its pixels in a cloud and as LiDAR, with a mass for each plot."""
    folder = tmp_path_factory.mktemp("flown")
    masses = 1200 * TRUTH + np.random.default_rng(0).normal(0, 20, len(TRUTH))
    return {
        "raster": write_raster(folder / "dsm.tif", SURFACE, 0.05),
        "photogrammetry": TRIAL.surface(folder / "dense.laz")[0],
        "lidar": TRIAL.lidar(folder / "lidar.laz")[0],
        "plots": write_plots(folder / "plots.gpkg", TRIAL.plots, plot=range(32), mass=masses),
    }


@pytest.mark.parametrize("scan", ["raster", "photogrammetry", "lidar"])
def test_traits_from_under_the_canopy_are_null_for_a_surface(scan, flown, measure):
    result = measure(flown[scan], TRIAL.plots)
    assert set(result["status"]) == {"ok"}
    for name in ("gaps", "vox_3dvi", "prof_3dpi"):
        assert np.isnan(result[name]).tolist() == [scan != "lidar"] * 32
    assert np.isfinite([result["cover"], result["volume"], result["h_canopy"]]).all()


def test_a_height_rasters_traits_are_those_of_its_pixels(measure, tmp_path):
    heights = HEIGHTS.clip(0)
    result = measure(write_raster(tmp_path / "a.tif", heights, 0.05), TRIAL.plots, ground="zero")
    own = heights[40:120, 40:70]
    expected = {"n_points": own.size, "h_mean": own.mean(), "volume": own.sum() * 0.05**2}
    assert {name: result[name][0] for name in expected} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "form", ["tiles", "streamed", "feet", "scaled", "ascii", "degrees", -10_000, -32767, 0, np.nan]
)
def test_the_same_raster_in_another_form_gives_the_same_heights(
    form, flown, measure, tmp_path, monkeypatch
):
    path, tolerance = tmp_path / "other.tif", 0.003
    if form == "tiles":
        (path := tmp_path / "tiles").mkdir()
        write_raster(path / "west.tif", SURFACE[:, :130], 0.05)
        write_raster(path / "east.tif", SURFACE[:, 130:], 0.05, corner=(6.5, 0))
    elif form == "streamed":
        write_raster(path, SURFACE, 0.05, tiled=True, blockxsize=64, blockysize=64)
        monkeypatch.setattr(raster_files, "CHUNK", 9000)
    elif form == "feet":
        write_raster(path, SURFACE / 0.3048, 0.05, crs="32755+8228")
    elif form == "scaled":
        with rasterio.open(write_raster(path, (SURFACE - 90) * 1000, 0.05), "r+") as raster:
            raster.scales, raster.offsets = [0.001], [90]
    elif form == "ascii":
        rasterio.shutil.copy(flown["raster"], path := tmp_path / "a.asc", driver="AAIGrid")
    elif form == "degrees":
        with rasterio.open(flown["raster"]) as raster, WarpedVRT(raster, crs="EPSG:4326") as moved:
            rasterio.shutil.copy(moved, path, driver="GTiff")
        tolerance = 0.01
    else:  # the margin is filled with a value that the file does not declare
        write_raster(path, np.pad(SURFACE, 50, constant_values=form), 0.05, corner=(-2.5, -2.5))
        tolerance = 0.01
    found, expected = (measure(scan, TRIAL.plots)["h_p95"] for scan in (path, flown["raster"]))
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("cause", ["picture", "not georeferenced", "has no value", "cut short"])
def test_a_raster_that_is_no_surface_is_refused(cause, measure, tmp_path):
    path, place = tmp_path / "a.tif", rasterio.Affine(1, 0, UTM[0], 0, -1, UTM[1] + 30)
    if cause == "picture":
        with rasterio.open(path, "w", "GTiff", 30, 30, 3, "EPSG:32755", place, "uint8") as raster:
            raster.write(np.full((3, 30, 30), 90))
    elif cause == "not georeferenced":
        with rasterio.open(path, "w", "GTiff", 30, 30, 1, dtype="float32") as raster:
            raster.write(np.ones((1, 30, 30)))
    elif cause == "has no value":
        write_raster(path, SURFACE * np.nan, 0.05)
    else:
        path.write_bytes(write_raster(path, SURFACE, 0.05).read_bytes()[:200_000])
    with pytest.raises(phytomass.PhytomassError, match=cause):
        measure(path, TRIAL.plots)


def test_leaf_and_wood_need_a_cloud(flown, tmp_path):
    with pytest.raises(phytomass.PhytomassError, match="needs a point cloud"):
        phytomass.leafwood(input=flown["raster"], output=tmp_path / "o.laz")


@pytest.mark.parametrize("resolution", [None, 0.025])
def test_birdseye_turns_a_surface_into_heights_on_its_own_grid(resolution, flown, tmp_path):
    phytomass.birdseye(input=flown["raster"], resolution=resolution, output=tmp_path / "h.tif")
    with rasterio.open(tmp_path / "h.tif") as ours, rasterio.open(flown["raster"]) as given:
        assert ours.bounds == pytest.approx(given.bounds, abs=1e-6)
        step = 2 if resolution else 1
        heights = ours.read(1, masked=True).filled(np.nan)[::-step, ::step]
    np.testing.assert_allclose(heights, HEIGHTS.clip(0), atol=0.015)


def test_plots_are_cut_chosen_and_snapped_on_a_raster(flown, tmp_path):
    trial = {"input": flown["raster"], "plots": flown["plots"]}
    phytomass.cropplots(**trial, output=tmp_path / "cut")
    assert len(list((tmp_path / "cut").glob("*.laz"))) == 32
    phytomass.choosecuts(**trial, count=10, output=tmp_path / "c.gpkg")
    assert np.ptp(read_layer(tmp_path / "c.gpkg")["h_p95"]) > 0.8 * np.ptp(TRUTH)
    (west, south), (east, north) = UTM[:2] + 2.2, UTM[:2] + TRIAL.size - 1.8
    phytomass.plotgrid(
        coordinates=f"{west},{south} {east},{south} {east},{north} {west},{north}",
        crs="EPSG:32755",
        input=flown["raster"],
        ranges=4,
        rows=8,
        range_alley=1.2,
        row_alley=0.5,
        output=tmp_path / "g.gpkg",
    )
    assert read_layer(tmp_path / "g.gpkg")["geometry"][0].hausdorff_distance(TRIAL.plots[0]) < 0.08


@pytest.mark.parametrize(("fitted", "other"), [("raster", "lidar"), ("lidar", "photogrammetry")])
def test_a_model_weighs_its_own_kind_of_scan_and_refuses_the_other(fitted, other, flown, tmp_path):
    model, plots = tmp_path / "m.safetensors", flown["plots"]
    phytomass.trainbiomass(input=flown[fitted], plots=plots, measured="mass", output=model)
    phytomass.biomass(input=flown[fitted], plots=plots, model=model, output=tmp_path / "b.gpkg")
    np.testing.assert_allclose(read_layer(tmp_path / "b.gpkg")["agb"], 1200 * TRUTH, rtol=0.1)
    with pytest.raises(phytomass.PhytomassError, match="train a model on this kind of scan"):
        phytomass.biomass(input=flown[other], plots=plots, model=model, output=tmp_path / "c.gpkg")


def test_the_bundled_model_gives_a_surface_no_index(flown, tmp_path):
    phytomass.biomass(input=flown["raster"], plots=flown["plots"], output=tmp_path / "b.gpkg")
    result = read_layer(tmp_path / "b.gpkg")
    assert np.isnan(result["agb_rel"]).all()
    assert all("fitted to LiDAR" in status for status in result["status"])
