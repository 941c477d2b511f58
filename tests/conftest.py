import os
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
from helpers import read_layer, write_plots
from hypothesis import settings

import phytomass

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    os.environ["PHYTOMASS_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def shared():
    data = ROOT.parent / "shared/data"
    if not data.is_dir():
        pytest.skip("this checkout has no ../shared with the public data")
    return data


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A simulated trial of 24 plots, and a simulated tree."""
    return phytomass.sampledata(output=tmp_path_factory.mktemp("samples"), ranges=3, rows=8)[
        "output"
    ]


@pytest.fixture(scope="session")
def trial(samples):
    return {"input": samples / "trial.laz", "plots": samples / "plots.gpkg"}


@pytest.fixture(scope="session")
def calibrated(trial, tmp_path_factory):
    return phytomass.trainbiomass(
        **trial, measured="true_agb", output=tmp_path_factory.mktemp("model") / "m.safetensors"
    )


@pytest.fixture
def cli():
    def run(*arguments, **options):
        command = [sys.executable, ROOT / "__main__.py", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture
def measure(tmp_path):
    """Runs plottraits on polygons, and gives the result's columns."""

    def run(source, polygons, **more):
        (tmp_path / "plots.gpkg").unlink(missing_ok=True)
        plots = write_plots(tmp_path / "plots.gpkg", polygons)
        result = phytomass.plottraits(input=source, plots=plots, output=tmp_path / "t.gpkg", **more)
        return read_layer(result["output"])

    return run


@pytest.fixture(scope="session")
def tree(samples):
    """The sample tree's coordinates, from its foot, and its labels."""
    cloud = laspy.read(samples / "tree.laz")
    foot = cloud.xyz[cloud.z < cloud.z.min() + 0.3].mean(axis=0) * [1, 1, 0] + [0, 0, cloud.z.min()]
    rows = np.random.default_rng(0).permutation(len(cloud.points))[:60_000]
    return (cloud.xyz[rows] - foot).round(3), np.array(cloud.label)[rows]
