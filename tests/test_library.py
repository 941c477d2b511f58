"""Inputs and outputs in memory give what files give."""

import datetime
import pydoc
import re
import subprocess
import sys

import geopandas
import laspy
import numpy as np
import pandas
import pytest
import rasterio
from helpers import ROOT, UTM, box, field, write_las
from pandas.testing import assert_frame_equal

import phytomass
from phytomass import PhytomassError, arrays
from phytomass.algorithms.registry import ALGORITHMS


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def held(trial):
    return {"input": laspy.read(trial["input"]), "plots": geopandas.read_file(trial["plots"])}


@pytest.fixture(scope="module")
def traits(trial, tmp_path_factory):
    path = tmp_path_factory.mktemp("traits") / "t.gpkg"
    return geopandas.read_file(phytomass.plottraits(**trial, output=path)["output"])


def test_the_examples_of_the_manual_run_and_agree():
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, names)
    assert ((names["probability"] >= 0.5) == (names["classed"].wood == 1)).all()
    np.testing.assert_allclose(names["predicted"], names["masses"]["agb"], rtol=0.1)
    first = arrays.measure_canopy(names["in_plots"][0])
    assert first["h_p95"] == pytest.approx(names["traits"]["h_p95"][0], abs=1e-3)
    assert list(names["clouds"]) == [str(plot) for plot in range(1, 25)]
    assert set(names["season"]["date"]) == {"2026-08-01", "2026-09-15"}
    assert names["growth"]["date"].nunique() == 5 and names["analysed"]["heritability"] > 0.8


def test_traits_in_memory_equal_those_through_files(held, traits, tmp_path):
    ours = phytomass.plottraits(**held)["output"]
    assert_frame_equal(ours.drop(columns="geometry"), traits.drop(columns="geometry"))
    assert ours.crs == traits.crs and ours.geom_equals(traits).all()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["array", "table", "tiles", "strided"])
def test_a_cloud_in_any_form_gives_the_same_heights(form, held, traits, tmp_path):
    cloud = held["input"]
    west = cloud.x < np.median(cloud.x)
    cloud[west].write("west.laz")
    forms = {
        "array": cloud.xyz,
        "table": pandas.DataFrame(cloud.xyz, columns=["X", "Y", "Z"]).assign(note="text"),
        "tiles": ["west.laz", cloud[~west]],
        "strided": cloud[::-1],
    }
    ours = phytomass.plottraits(input=forms[form], plots=held["plots"])["output"]
    np.testing.assert_allclose(ours["h_p95"], traits["h_p95"], atol=1e-4)


def test_a_result_lines_up_with_a_filtered_and_sorted_frame(held, traits):
    plots = held["plots"].assign(genotype=lambda table: table.genotype + table.rep.astype(str))
    plots = plots.astype({"sowing": "category"}).set_index("genotype").iloc[::-2]
    plots = plots.rename_geometry("outline").to_crs(4326).assign(remark=[1, "wet", None] * 4)
    ours = phytomass.plottraits(input=held["input"], plots=plots)["output"]
    assert ours.index.equals(plots.index) and ours.crs == plots.crs
    np.testing.assert_allclose(ours["h_p95"], traits["h_p95"][::-2], atol=1e-3)
    chosen = phytomass.choosecuts(input=held["input"], plots=plots, count=3)["output"]
    assert (chosen["plot"] == plots.loc[chosen.index, "plot"]).all()
    written = phytomass.plottraits(input=held["input"], plots=plots, output="t.gpkg")["output"]
    assert list(geopandas.read_file(written)["genotype"]) == list(plots.index)


def test_a_frames_own_columns_come_back_as_they_were(held):
    plots = held["plots"][:4].set_axis([7, 7, 3, 1]).astype({"sowing": "category"})
    plots = plots.assign(key=pandas.array([2**60 + 1, None] * 2, "Int64"), status="sown")
    plots = plots.rename(columns={"range": 0}).set_index("plot", drop=False, append=True)
    ours = phytomass.plottraits(input=held["input"], plots=plots)["output"]
    assert list(ours["status"]) == ["ok"] * 4
    kept = ours.drop(columns="status").rename(columns={"status_1": "status"})[plots.columns]
    assert_frame_equal(kept, plots)


def test_leaf_and_wood_in_memory_equal_those_through_files(samples):
    tree = laspy.read(samples / "tree.laz")
    filed = laspy.read(phytomass.leafwood(input=samples / "tree.laz", output="o.laz")["output"])
    ours = phytomass.leafwood(input=tree.xyz)["output"]
    assert (ours.wood == filed.wood).all()
    np.testing.assert_allclose(ours.xyz, tree.xyz, rtol=0, atol=1e-5)
    whole = phytomass.leafwood(input=tree)["output"]
    assert (whole.points.array == filed.points.array).all() and whole.header.parse_crs()


def test_a_classed_cloud_is_not_changed_by_classing_it_again():
    first = phytomass.leafwood(input=field(2000))["output"]
    before = first.points.array.copy()
    again = phytomass.leafwood(input=first, threshold=0)["output"]
    assert first.points.array.tobytes() == before.tobytes() and (again.wood != first.wood).any()


def test_a_model_in_memory_predicts_as_its_file_does(held, trial, calibrated, tmp_path):
    book = pandas.DataFrame(held["plots"][["plot", "true_agb"]]).sample(frac=1, random_state=0)
    plots = held["plots"][["plot", "geometry"]]
    trained = phytomass.trainbiomass(
        input=held["input"], plots=plots, table=book, measured="true_agb"
    )
    assert not list(tmp_path.iterdir())
    ours = phytomass.biomass(**held, model=trained["output"])["output"]
    trained["output"].save("m.safetensors")
    assert ours["agb"].equals(phytomass.biomass(**trial, model="m.safetensors")["output"]["agb"])
    filed = phytomass.biomass(**trial, model=calibrated["output"])["output"]
    np.testing.assert_allclose(ours["agb"], filed["agb"], rtol=0.05)
    with pytest.raises(PhytomassError, match="is a biomass model, and this needs a leafwood"):
        phytomass.leafwood(input=field(100), model=trained["output"])


def test_a_raster_in_memory_equals_its_file(held, trial):
    ours = phytomass.birdseye(**held, bands=["height", "density"])["output"]
    phytomass.birdseye(**trial, bands=["height", "density"], output="o.tif")
    with rasterio.open("o.tif") as filed:
        assert (ours.read() == filed.read()).all()
        assert (ours.transform, ours.crs) == (filed.transform, filed.crs)


def test_a_terrain_may_be_an_array():
    soil, plots = field(height=0), geopandas.GeoSeries([box(1, 1, 3, 3)], crs=32755)
    found = phytomass.plottraits(input=field(), plots=plots)["output"]
    given = phytomass.plottraits(
        input=field(), plots=plots, terrain=soil - [0, 0, 0.2], align=False
    )
    assert given["output"]["h_p95"][0] == pytest.approx(found["h_p95"][0] + 0.2, abs=0.005)


def test_each_item_of_a_list_is_a_plot_where_there_are_no_polygons(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    paths = [write_las(tmp_path / name / "1.laz", field(9000)) for name in "ab"]
    table = phytomass.plottraits(input=[*paths, field(9000, height=0.4)], crs=32755)["output"]
    assert list(table["plot"]) == ["1", "1", "3"]
    np.testing.assert_allclose(table["h_p95"], [0.73, 0.73, 0.365], atol=0.02)


def test_a_grid_and_a_season_from_frames(samples, traits):
    corners, book = geopandas.read_file(samples / "corners.gpkg"), traits[["plot", "genotype"]]
    grid = phytomass.plotgrid(corners=corners, ranges=3, rows=8, table=book)["output"]
    assert list(grid["genotype"]) == list(book["genotype"])
    days = [datetime.date(2026, 8, 11), pandas.Timestamp("2026-08-01")]
    later = traits.assign(h_p95=traits["h_p95"] + 0.5)
    long = phytomass.season(input=[later, traits], dates=days)["output"]
    assert type(long) is pandas.DataFrame
    np.testing.assert_allclose(long.query("trait == 'h_p95_rate'")["value"], 0.05)


def test_training_scores_a_tree_as_scoring_does(samples):
    tree = laspy.read(samples / "tree.laz")
    first, second = (np.c_[tree.xyz, tree.label][start::9] for start in (0, 1))
    trained = phytomass.trainleafwood(input=[first], validation={"oak": second}, steps=2)
    scored = phytomass.scoreleafwood(input={"oak": second}, model=trained["output"])
    assert scored["miou"] == trained["miou_after"]
    assert list(scored["output"]["tree"]) == ["oak", "oak", "all trees", "all trees"]


def test_the_terrain_of_an_array_follows_its_slope():
    level = field()
    rise = 0.05 * (level[:, 0] - UTM[0])
    found = arrays.find_terrain(level + np.outer(rise, [0, 0, 1]))
    np.testing.assert_allclose(found.terrain, UTM[2] + rise, atol=0.01)
    np.testing.assert_allclose(found.height, level[:, 2] - UTM[2], atol=0.01)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"input": field(100).T}, r"shape \(3, 100\), not rows of x, y, z"),
        ({"input": np.r_[field(100), [[np.nan] * 3]]}, "1 points whose x, y or z is not finite"),
        ({"input": np.empty((0, 3))}, "INPUT has no points"),
        ({"input": [[0, 0, 0]]}, "INPUT 1 must be a path, an .* not list"),
        ({"plots": geopandas.GeoSeries([])}, "PLOTS has no rows"),
        ({"plots": pandas.DataFrame({"plot": [1]})}, "PLOTS holds no geometry"),
        ({"plots": box(0, 0, 1, 1)}, "PLOTS must be a path or a DataFrame, not Polygon"),
        ({"output": 3}, "OUTPUT must be a path, not int"),
    ],
)
def test_what_cannot_be_used_is_named(values, message):
    with pytest.raises(PhytomassError, match=message):
        phytomass.plottraits(**{"input": field(100)} | values)


def test_the_command_line_still_needs_an_output(cli, trial):
    assert "required: --output" in cli("plottraits", "--input", trial["input"]).stderr


def test_help_shows_every_algorithm_and_key():
    text = pydoc.plain(pydoc.render_doc(phytomass))
    for name, algorithm in ALGORITHMS.items():
        assert f"{name}(*, " in text
        assert all(f"{parameter.name}: " in text for parameter in algorithm.parameters())


def test_a_type_checker_knows_the_keys(tmp_path):
    (tmp_path / "use.py").write_text(
        "import numpy, phytomass\n"
        "phytomass.leafwood(input=numpy.zeros((9, 3)), threshold=0.6)\n"
        "phytomass.leafwood(input='a.laz', treshold=0.6)\n"
        "phytomass.plottraits(input='a.laz', ground='soil')\n"
    )
    options = ["--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, "--cache-dir", ROOT / ".mypy_cache/use"]
    printed = subprocess.run([*command, "use.py"], capture_output=True, text=True).stdout
    assert re.findall(r"use.py:(\d): error", printed) == ["3", "4"], printed
