"""A season of flights: in one run, lined up, and with the traits of the stand."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fields import Trial, write_raster
from helpers import ROOT, UTM, read_csv, write_las, write_plots
from hypothesis import given
from hypothesis import strategies as st

import phytomass
from phytomass.trials.growth_curves import CAUSES, fit_curves

TRIAL = Trial(shape=(6, 3), headland=5, ridge=0.04)


def fly(path, grown, shift=(0, 0), lift=0.0):
    x, y = TRIAL.pixels(0.08)
    z = TRIAL.soil(x, y) + grown * TRIAL.heights(0.08) + lift + UTM[2]
    path.parent.mkdir(exist_ok=True, parents=True)
    return write_raster(path, z, 0.08, corner=shift)


@pytest.fixture
def plots(tmp_path):
    return write_plots(tmp_path / "plots.gpkg", TRIAL.plots)


def test_flights_are_lined_up_with_the_plots_and_the_soil(plots, tmp_path, caplog):
    caplog.set_level("INFO")
    soil = fly(tmp_path / "f/2026-05-01.tif", 0)
    fly(tmp_path / "f/DSM_20260601.tif", 0.5, (0.6, -0.9), 1.2)
    fly(tmp_path / "f/DSM_20260615.tif", 0.8, (0, 0), -0.4)
    fly(tmp_path / "f/DSM_20260701.tif", 1, (-2.1, 0.3))  # over a whole plot
    table = phytomass.plottraits(input=tmp_path / "f", terrain=soil, plots=plots)["output"]
    true = phytomass.plottraits(input=fly(tmp_path / "true.tif", 1), terrain=soil, plots=plots)
    assert table.date.unique().tolist() == ["2026-06-01", "2026-06-15", "2026-07-01"]
    expected = np.outer([0.5, 0.8, 1], true["output"].h_p50).ravel()
    np.testing.assert_allclose(table.h_p50, expected, atol=0.015)
    shifts = [record.args[:2] for record in caplog.records if record.msg.startswith("A shift")]
    np.testing.assert_allclose(shifts, [(0.6, -0.9), (-2.1, 0.3)], atol=0.03)
    unmoved = phytomass.plottraits(input=tmp_path / "f", terrain=soil, plots=plots, align=False)
    assert not np.allclose(unmoved["output"].h_p50, expected, atol=0.1)


def test_dates_come_from_folders_or_are_given_and_tiles_stay_tiles(plots, tmp_path):
    xyz = TRIAL.points(density=100)[0]
    is_west = xyz[:, 0] < np.median(xyz[:, 0])
    for day in ("2026-06-01", "2026-06-02"):
        (folder := tmp_path / "f" / day).mkdir(parents=True)
        write_las(folder / "west_20260101.laz", xyz[is_west])
        write_las(folder / "east_20260102.laz", xyz[~is_west])
    (tmp_path / "f/notes.csv").write_text("date,pilot\n")
    assert len(phytomass.plottraits(input=tmp_path / "f", plots=plots)["output"]) == 36
    assert "date" not in phytomass.plottraits(input=folder, plots=plots)["output"]
    fly(tmp_path / "g/early.tif", 0.5), fly(tmp_path / "g/late.tif", 1)
    with pytest.raises(phytomass.PhytomassError, match="set DATES"):
        phytomass.plottraits(input=tmp_path / "g", plots=plots)
    table = phytomass.plottraits(input=tmp_path / "g", plots=plots, dates="2026-06-01,2026-07-01")
    assert table["output"].groupby("date").h_p95.mean().is_monotonic_increasing


def test_each_date_may_have_its_own_model(samples, calibrated, tmp_path, caplog):
    flights = dict.fromkeys(("2026-09-01", "2026-09-02"), samples / "trial.laz")
    job = {"input": flights, "plots": samples / "plots.gpkg", "model": tmp_path, "align": False}
    shutil.copy(calibrated["output"], tmp_path / "wheat_2026-09-01.safetensors")
    with pytest.raises(phytomass.PhytomassError, match="with the date 2026-09-02"):
        phytomass.biomass(**job)
    stored = ROOT / "models/weights/biomass.safetensors"
    shutil.copy(stored, tmp_path / "2026-09-02.safetensors")
    masses = phytomass.biomass(**job)["output"]
    assert masses.groupby("date").agb.count().tolist() == [24, 0]
    season = phytomass.season(input=masses)["output"]
    assert "different models" in caplog.text and season.model.nunique() == 2
    first = season[season.trait == "agb"].iloc[0]
    assert (first.lo, first.hi, first.rep) == (masses.agb_lo[0], masses.agb_hi[0], 1)


def damaged(lodging=True):
    """Plot 0 is half lodged, 1 is flat, 2 has a gap of a quarter, and 3 is missing."""
    trial = replace(TRIAL, ridge=0, tops=(0.8, 0.9))
    xyz, heights = trial.points(density=600)
    x, y = (xyz - UTM)[:, :2].T
    spans = {0: (0, 2, 0.35), 1: (0, 4, 0.4), 2: (1, 2, 0), 3: (0, 4, 0)}
    for plot, (start, stop, left) in spans.items():
        west, south, east, _ = trial.boxes[plot]
        hit = (west <= x) & (x <= east) & (south + start <= y) & (y <= south + stop)
        xyz[hit, 2] -= (1 - left) * heights[hit] * (lodging or not left)
    return xyz


def test_lodging_gaps_and_missing_plots(plots, tmp_path):
    late = write_las(tmp_path / "2026-07-01.laz", damaged())
    alone = phytomass.plottraits(input=late, plots=plots)["output"]
    np.testing.assert_allclose(alone.lodged[:5], [0.5, np.nan, 0, np.nan, 0], atol=0.05)
    np.testing.assert_allclose(alone.bare[:5], [0, 0, 0.25, 1, 0], atol=0.05)
    assert alone.missing.tolist() == [0, 0, 0, 1] + 14 * [0]
    assert (
        4 not in phytomass.choosecuts(input=late, plots=plots, count=17)["output"]["plot"].tolist()
    )
    write_las(tmp_path / "2026-06-01.laz", damaged(lodging=False))
    both = phytomass.plottraits(input=tmp_path, plots=plots)["output"]
    np.testing.assert_allclose(both.lodged[[0, 1, 18, 19]], [0, 0, 0.5, 1], atol=0.05)
    both["genotype"] = (both["plot"] - 1) % 4
    for table in (both, phytomass.season(input=both)["output"]):
        ranking = phytomass.analysetrial(input=table, traits="h_p95")["output"]
        assert ranking.plots.sum() == 2 * 17


@pytest.mark.parametrize(("point_format", "depth"), [(7, 256), (3, 1)])
def test_green_cover_counts_area_and_not_points(point_format, depth, plots, tmp_path):
    xyz = TRIAL.points(density=1500)[0]
    is_green = (xyz[:, 1] - UTM[1] - 5) % 5.2 < 1
    kept = is_green | (np.arange(len(xyz)) % 3 == 0)
    colours = np.where(is_green[kept, None], [60, 120, 40], [140, 110, 90]) * depth
    bands = dict(zip(("red", "green", "blue"), colours.T, strict=True))
    scan = write_las(tmp_path / "c.laz", xyz[kept], point_format=point_format, **bands)
    table = phytomass.plottraits(input=scan, plots=plots)["output"]
    np.testing.assert_allclose(table.green, 0.25, atol=0.02)
    np.testing.assert_allclose(table.exg, (225 - 120 - 77.5) / 310, atol=0.01)
    black = write_las(tmp_path / "b.laz", xyz[::10], point_format=point_format)
    assert "green" not in phytomass.plottraits(input=black, plots=plots)["output"]


@given(st.floats(165, 200), st.floats(0.08, 0.25), st.floats(0.1, 2000), st.booleans())
def test_a_logistic_is_recovered_despite_a_lost_date_and_a_harvest(middle, rate, size, is_cut):
    days = np.array([140.0, 152, 161, 175, 186, 197, 210, 228, 240])
    true = size / (1 + np.exp(-rate * (days - middle)))
    values = np.r_[true[0], np.nan, true[2:-1], 0 if is_cut else true[-1]]
    found = [each[0] for each in fit_curves(days, values[None]).parameters.values()]
    area = np.trapezoid(np.r_[true[:-1], values[-1]], days)
    np.testing.assert_allclose(found, [size * rate / 4, middle, true[-1], area], rtol=0.002)


def test_a_curve_is_not_invented():
    days = np.arange(5) * 10.0
    values = np.array([[3, 1, 3, 1, 3.1], np.exp(days / 12), [1, 2, np.nan, np.nan, 3], [0] * 5])
    curves = fit_curves(days, values)
    assert np.isnan(curves.parameters["peak_day"]).all()
    assert [CAUSES[code][:14] for code in curves.causes["peak_rate"]] == [
        "no curve: the ",
        "the fastest gr",
        "no curve: fewe",
        "no curve: the ",
    ]


def test_the_layouts_of_a_season(tmp_path):
    days = pd.date_range("2026-06-01", periods=4, freq="10D").strftime("%Y-%m-%d")
    rows = [
        (plot, f"T-{plot}", f"G{plot}", day, "ok", height * plot)
        for day, height in zip(days, (0.1, 0.3, 0.7, 0.9), strict=True)
        for plot in range(1, 15)
    ]
    table = pd.DataFrame(rows, columns=["plot", "plot_name", "line", "date", "status", "h_p95"])
    table.loc[14, ["status", "h_p95"]] = "partly scanned", None
    long = phytomass.season(input=table, report=tmp_path / "r.html")["output"]
    assert long[long["plot"] == "1"].status.tolist()[:5] == [
        "ok",
        *2 * ["partly scanned"],
        "ok",
        "partly scanned",
    ]
    assert (tmp_path / "r.html").read_text().count("<svg") == 14
    wide = phytomass.season(input=table, layout="wide")["output"]
    assert (len(wide), wide["h_p95_2026-06-11"][1]) == (14, 0.6)
    assert wide.h_p95_peak_day[1] == pytest.approx(167, abs=1.5)
    term = "plant height|CO_321:0000020"
    phytomass.season(
        input=table, layout="breedbase", ontology=f"h_p95={term}", output=tmp_path / "b.csv"
    )
    upload = read_csv(tmp_path / "b.csv")
    assert upload[1] == {"observationunit_name": "T-1", term: "0.7,2026-06-21 12:00:00+0000"}


def test_plots_are_numbered_by_range():
    grid = {"coordinates": "0,0 10,0 10,9 0,9", "ranges": 2, "rows": 3}
    assert phytomass.plotgrid(**grid, step=100)["output"]["plot"].tolist() == [
        101,
        102,
        103,
        201,
        202,
        203,
    ]
    with pytest.raises(phytomass.PhytomassError, match="STEP is 2"):
        phytomass.plotgrid(**grid, step=2)


def test_a_cut_of_one_date_is_not_copied_to_another():
    days = [
        pd.DataFrame({"plot": [1], "h_p95": [0.5], "cut": [cut], **more})
        for cut, more in ((300.0, {"rep": ["I"]}), (np.nan, {}))
    ]
    table = phytomass.season(input=days, dates="2026-06-01,2026-07-01")["output"]
    assert table.rep.tolist() == 3 * ["I"] and table.cut.notna().tolist() == [True, False, False]
