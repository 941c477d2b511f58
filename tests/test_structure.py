import ast
import configparser
import inspect
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT

import phytomass
from phytomass.algorithms.fields import FIELDS
from phytomass.algorithms.registry import ALGORITHMS
from phytomass.lidar.traits import TRAITS
from phytomass.tools.dev import write_zip
from phytomass.tools.reference import reference_page

GIS = {"laspy", "lazrs", "pdal", "rasterio", "shapely", "pyogrio", "pyproj", "osgeo"}
PLUMBING = {("models", "kernels"), ("models", "parallel")}  # shared, and free of torch
FORBIDDEN = {
    "plugin": {"lidar", "models", "simulation", "torch", "rasterio", "laspy", "numpy"},
    "algorithms": {"plugin", "qgis"},
    "lidar": {"plugin", "algorithms", "models", "simulation", "qgis", "torch"},
    "models": {"plugin", "algorithms", "lidar", "simulation", "qgis", *GIS},
    "simulation": {"plugin", "algorithms", "lidar", "models", "qgis", "torch", *GIS},
}


def imported_by(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = (*base, *(node.module or "").split("."))
            if module not in PLUMBING:
                yield module[0]


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_one_way_and_are_relative(package):
    for path in (ROOT / package).rglob("*.py"):
        assert not set(imported_by(path)) & {*FORBIDDEN[package], "phytomass"}, path


def loaded_after(code):
    script = f"import sys; before = set(sys.modules)\n{code}\nprint(*set(sys.modules) - before)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.split(".")[0] for name in names}


def test_declarations_import_only_the_standard_library():
    loaded = loaded_after(
        "import phytomass.algorithms.command_line, phytomass.algorithms.engine.child"
    )
    assert loaded - set(sys.stdlib_module_names) == {"phytomass"}


def test_a_job_without_a_network_never_imports_torch(trial, tmp_path):
    values = {key: str(path) for key, path in (trial | {"output": tmp_path / "t.csv"}).items()}
    assert "torch" not in loaded_after(f"import phytomass; phytomass.plottraits(**{values})")


def test_what_qgis_loads_is_python_3_9():
    for folder in ("plugin", "algorithms", "algorithms/engine"):
        for path in (ROOT / folder).glob("*.py"):
            assert ast.parse(path.read_text(), feature_version=(3, 9))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_api_has_each_declared_parameter(name):
    declared = [parameter.name for parameter in ALGORITHMS[name].parameters()]
    assert list(inspect.signature(getattr(phytomass, name)).parameters) == [*declared, "progress"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"resolution": -1}, "RESOLUTION is -1"),
        ({"resolution": "nan"}, "must be a number"),
        ({"bands": "height,colour"}, "one of height"),
        ({"output": "a.png"}, "must end in"),
        ({"input": None}, "INPUT .* is required"),
        ({"resolutoin": 1}, "no parameter resolutoin"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(phytomass.PhytomassError, match=message):
        phytomass.birdseye(**{"input": "a.laz", "output": "a.tif"} | values)


def test_every_field_is_described_and_fits_a_shapefile():
    assert set(TRAITS) <= FIELDS.keys()
    assert max(map(len, FIELDS)) <= 10


def test_the_reference_page_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference_page(), "run tools/dev.py docs"


def test_the_zip_is_fit_for_the_plugin_repository(tmp_path):
    write_zip(path := tmp_path / "phytomass.zip")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        archive.extractall(tmp_path)
    assert path.stat().st_size < 12e6
    assert {name.split("/")[0] for name in names} == {"phytomass"}
    assert {name.rpartition(".")[2] for name in names} <= {
        "py",
        "txt",
        "yml",
        "md",
        "svg",
        "model3",
        "safetensors",
        "phytomass/LICENSE",
    }
    metadata = configparser.ConfigParser()
    metadata.read(tmp_path / "phytomass/metadata.txt")
    assert metadata["general"]["version"] == phytomass.__version__
    assert subprocess.run(["bandit", "-qr", tmp_path / "phytomass"], check=False).returncode == 0
