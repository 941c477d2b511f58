"""Heights on the real fields in ../shared. These skip in a checkout without it."""

import numpy as np
import pytest
import rasterio
import rasterio.mask
from helpers import read_csv, read_layer

import phytomass

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:rasterio")


def traits(scan, plots, folder, **more):
    result = phytomass.plottraits(input=scan, plots=plots, output=folder / "t.gpkg", **more)
    return read_layer(result["output"])


@pytest.mark.parametrize("soil_flight", [False, True])
@pytest.mark.parametrize("date", ["06-22", "06-25", "06-28", "07-13", "07-19"])
def test_wheat_is_as_high_as_it_stands_over_its_alleys(date, soil_flight, shared, tmp_path):
    trial = shared / "crops/wheat_casselton"
    flight, terrain = trial / f"dsm/2021-{date}.tif", trial / "dsm/2021-05-11.tif"
    ours = traits(flight, trial / "plots.gpkg", tmp_path, terrain=terrain if soil_flight else None)
    with rasterio.open(flight) as raster:
        clips = [rasterio.mask.mask(raster, [p], crop=True, filled=False) for p in ours["geometry"]]
    over_alleys = [np.ptp(np.percentile(clip.compressed(), [3, 95])) for clip, _ in clips]
    book = {row["plot"]: float(row["height"]) for row in read_csv(trial / "measurements.csv")}
    fit = np.corrcoef([[book[str(plot)] for plot in ours["plot"]], ours["h_p95"], over_alleys])[0]
    assert ours["h_p95"].mean() == pytest.approx(np.mean(over_alleys), abs=0.04)
    assert fit[1] > fit[2] - 0.02


@pytest.mark.parametrize("day", ["030", "040", "070", "100"])
def test_potatoes_are_as_high_over_found_soil_as_over_the_first_flight(day, shared, tmp_path):
    trial = shared / "crops/potato_season"
    found, aligned = (
        traits(trial / f"dsm/day{day}.tif", trial / "plots.gpkg", tmp_path, terrain=terrain)
        for terrain in (None, trial / "dsm/day030.tif")
    )
    assert np.abs(found["h_p95"] - aligned["h_p95"]).mean() < 0.05


def test_a_real_forests_height_raster_is_right_or_null(shared, tmp_path):
    inputs = shared / "nouragues/height.tif", shared / "nouragues/plots.gpkg", tmp_path
    assert traits(*inputs, ground="zero")["h_mean"].mean() == pytest.approx(32.0, abs=0.05)
    assert all("GROUND=zero" in status for status in traits(*inputs)["status"])


@pytest.mark.parametrize("ground", ["auto", "find"])
def test_every_amazon_plot_is_measured(ground, shared, tmp_path):
    assert set(traits(shared / "forest/plots", None, tmp_path, ground=ground)["status"]) == {"ok"}
