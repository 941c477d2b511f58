"""The plugin in the real qgis_process and the real desktop."""

import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

import laspy
import numpy as np
import psutil
import pytest
import rasterio
from fields import Trial
from helpers import ROOT, box, column, qgis_process, read_layer, write_plots

from phytomass.algorithms.registry import ALGORITHMS
from phytomass.tools.dev import write_zip


def test_every_algorithm_is_listed():
    listing = json.loads(subprocess.check_output(["qgis_process", "list", "--json"]))
    assert set(listing["providers"]["phytomass"]["algorithms"]) == {
        f"phytomass:{name}" for name in (*ALGORITHMS, "trialtobiomass", "trialtoranking")
    }


def test_both_jobs_run(samples, tmp_path):
    trial = {"INPUT": samples / "trial.laz", "PLOTS": samples / "plots.gpkg"}
    trained = qgis_process(
        "trainbiomass",
        **trial,
        TABLE=samples / "cuts.csv",
        MEASURED="cut_agb",
        OUTPUT=tmp_path / "m.safetensors",
    ).results
    assert trained["PLOTS_USED"] == 16
    qgis_process("biomass", **trial, MODEL=trained["OUTPUT"], OUTPUT=tmp_path / "b.csv")
    assert (
        np.corrcoef(column(tmp_path / "b.csv", "agb"), column(tmp_path / "b.csv", "true_agb"))[0, 1]
        > 0.7
    )
    qgis_process("leafwood", INPUT=samples / "tree.laz", OUTPUT=tmp_path / "w.laz")
    cloud = laspy.read(tmp_path / "w.laz")
    assert np.mean(cloud.wood == cloud.label) > 0.9
    stand = {"INPUT": samples / "stand.laz", "MESH": tmp_path / "m.obj", "SPECIES": "Picea abies"}
    assert qgis_process("treemass", **stand, OUTPUT=tmp_path / "t.csv").results["TREES"] == 6
    assert (column(tmp_path / "t.csv", "agb") > 0).all()


@pytest.mark.parametrize("bands", ["density,height", ["density", "height"]])
def test_text_clouds_and_named_choices(bands, tmp_path):
    np.savetxt(tmp_path / "c.txt", np.random.default_rng(0).random((5000, 3)) * 1000)
    done = qgis_process(
        "birdseye",
        INPUT=tmp_path / "c.txt",
        UNITS="mm",
        BANDS=bands,
        RESOLUTION=0.5,
        OUTPUT=tmp_path / "o.tif",
    )
    with rasterio.open(done.results["OUTPUT"]) as raster:
        assert (raster.descriptions, raster.shape) == (("density", "height"), (2, 2))


def test_a_surface_model_is_measured_over_a_soil_flight(tmp_path):
    trial = Trial()
    surface, truth = trial.surface(tmp_path / "dsm.tif")
    qgis_process(
        "plottraits",
        INPUT=surface,
        TERRAIN=trial.terrain(tmp_path / "soil.tif", lambda x, y: 1.4),
        GROUND="find",
        PLOTS=write_plots(tmp_path / "plots.gpkg", trial.plots),
        OUTPUT=tmp_path / "t.csv",
    )
    np.testing.assert_allclose(column(tmp_path / "t.csv", "h_p95"), truth, atol=0.01)


@pytest.mark.parametrize("name", ["o.copc.laz", "plot_2026.06.01.laz"])
def test_a_clouds_name_may_have_dots(name, samples, tmp_path):
    done = qgis_process("leafwood", INPUT=samples / "tree.laz", PASSES=1, OUTPUT=tmp_path / name)
    assert "wood" in laspy.read(done.results["OUTPUT"]).point_format.dimension_names


def test_a_failure_gives_its_cause_and_no_output(samples, tmp_path):
    far = write_plots(tmp_path / "far.gpkg", [box(0, 0, 1, 1)])
    for cloud, plots, cause in (
        (tmp_path / "none.laz", far, "none.laz does not exist"),
        (samples / "trial.laz", tmp_path / "none.gpkg", "none.gpkg does not exist"),
        (samples / "trial.laz", far, "No plot overlaps"),
    ):
        done = qgis_process("plottraits", INPUT=cloud, PLOTS=plots, OUTPUT=tmp_path / "o.gpkg")
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (
            1,
            True,
            False,
        )
        assert list(tmp_path.iterdir()) == [far]


def test_the_shipped_model_goes_from_corners_to_biomass(samples, tmp_path):
    done = qgis_process(
        "trialtobiomass",
        INPUT=samples / "trial.laz",
        CORNERS=samples / "corners.gpkg",
        RANGES=3,
        ROWS=8,
        RANGE_ALLEY=0.8,
        ROW_ALLEY=0.5,
        TABLE=samples / "cuts.csv",
        MEASURED="cut_agb",
        biomass=tmp_path / "b.gpkg",
        model=tmp_path / "m.safetensors",
    )
    assert done.returncode == 0, done.stderr
    layer, truth = read_layer(tmp_path / "b.gpkg"), read_layer(samples / "plots.gpkg")["true_agb"]
    assert np.corrcoef(layer["agb"], truth[layer["plot"].astype(int) - 1])[0, 1] > 0.7


@pytest.fixture
def profile(tmp_path):
    """The unzipped plugin in a profile with an awkward path, and the variables that select it."""
    folder = tmp_path / "Zoë's QGIS"
    write_zip(tmp_path / "phytomass.zip")
    zipfile.ZipFile(tmp_path / "phytomass.zip").extractall(
        folder / "profiles/default/python/plugins"
    )
    (settings := folder / "profiles/default/QGIS/QGIS3.ini").parent.mkdir()
    settings.write_text(
        "[PythonPlugins]\nphytomass=true\nprocessing=true\n"
        "[app]\nnews-feed\\items\\httpsfeedqgisorg\\disabled=true\n"
    )
    paths = [
        path
        for path in os.environ["PYTHONPATH"].split(os.pathsep)
        if path != os.environ["PHYTOMASS_PLUGINS"]
    ]
    return {
        "QGIS_CUSTOM_CONFIG_PATH": str(folder),
        "PYTHONPATH": os.pathsep.join(paths),
        "PHYTOMASS_HOME": str(folder / "engine"),
    }


def test_setup_adopts_a_python_and_shields_it_from_qgiss_variables(profile, samples, tmp_path):
    hostile = profile | {
        "PYTHONHOME": sys.prefix,
        "PROJ_DATA": str(tmp_path),
        "GDAL_DATA": str(tmp_path),
    }
    assert "not a Python" in qgis_process("setup", hostile, PYTHON=tmp_path / "none").stderr
    assert qgis_process("setup", hostile, PYTHON=sys.executable).returncode == 0
    assert (tmp_path / "Zoë's QGIS/engine/engine.txt").read_text() == sys.executable
    done = qgis_process(
        "plottraits",
        hostile,
        INPUT=samples / "trial.laz",
        PLOTS=samples / "plots.gpkg",
        OUTPUT=tmp_path / "é.csv",
    )
    assert done.results["MEASURED"] == 24


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="the desktop test needs xvfb-run")
def test_the_desktop_runs_cancels_and_styles(profile, samples, calibrated, tmp_path):
    for name in ("trial.laz", "plots.gpkg", "tree.laz", "stand.laz"):
        shutil.copy(samples / name, tmp_path)
    for name in ("corners.gpkg", "cuts.csv"):
        shutil.copy(samples / name, tmp_path)
    shutil.copytree(samples / "flights", tmp_path / "flights")
    shutil.copy(calibrated["output"], tmp_path / "model.safetensors")
    Trial().surface(tmp_path / "surface.tif")
    Trial().terrain(tmp_path / "soil.tif")
    command = [
        "xvfb-run",
        "-a",
        "-s",
        "-screen 0 1400x900x24",
        "qgis",
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        profile["QGIS_CUSTOM_CONFIG_PATH"],
    ]
    variables = os.environ | profile | {"QT_QPA_PLATFORM": "xcb", "DESKTOP_FOLDER": str(tmp_path)}
    subprocess.run(
        [*command, "--code", ROOT / "tests/desktop_session.py"],
        env=variables,
        timeout=400,
        check=False,
    )
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert "error" not in seen, seen["error"]
    assert seen["heavy_modules"] == []
    assert 0 < min(step for step in seen["progress"] if step) < max(seen["progress"]) == 100
    assert seen["plots"]["count"] == 24
    assert seen["plots"]["alias"] == "Biomass (g/m2)"
    assert seen["plots"]["legend"][0].endswith("g/m2") and seen["plots"]["legend"][-1].startswith(
        "No value"
    )
    assert seen["raster"] == ["singlebandpseudocolor", "Biomass"]
    assert seen["measured"] == {"offered": True, "chosen": "cut_agb", "report": None}
    assert seen["numbers"] == [101, 308]
    assert seen["dates"] == {"2026-10-01": True} | dict.fromkeys(list(seen["dates"])[1:], False)
    assert len(seen["dates"]) == 5 and "h_p95_auc" in seen["traits"]
    assert seen["corrected"][0] == "h_p95, 2026-10-01"
    assert seen["step_traits"] == ["agb,h_p95,cover"]
    assert seen["ranking"] == 3 * 8
    assert seen["offered"] == ["soil", "surface"]
    assert not seen["terrain_by_default"]
    assert seen["tallest"] == pytest.approx(0.95, abs=0.1)
    assert seen["selected"] == [3, 5]
    assert seen["cloud"] == {
        "attribute": "wood",
        "present": True,
        "all_open": [True, True],
        "legend": ["Leaf", "Wood", "Not vegetation"],
    }
    assert seen["trees"]["attribute"] == "tree" and seen["trees"]["legend"][0].endswith("kg")
    assert seen["cancelled"] == {"children_before": 1, "children_after": 0, "files": []}
    assert seen["dialogs"] == len(ALGORITHMS) + 2


def test_an_engine_started_early_leaves_when_qgis_refuses_the_job(tmp_path):
    done = qgis_process("birdseye", {"NUMBA_CACHE_DIR": str(tmp_path)}, RESOLUTION=1)
    assert (
        done.returncode and "mandatory parameters" in done.stderr and "Traceback" not in done.stderr
    )
    engines = [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("NUMBA_CACHE_DIR") == str(tmp_path)
    ]
    for _ in range(100):
        engines = [each for each in engines if each.is_running() and each.status() != "zombie"]
        time.sleep(0.1 if engines else 0)
    assert not engines
    assert any(tmp_path.iterdir())  # only an engine imports the kernels, which make folders there
