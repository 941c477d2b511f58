import ast
import configparser
import inspect
import subprocess
import sys
import tomllib
import zipfile
from graphlib import TopologicalSorter

import pytest
from helpers import ROOT

import phytomass
from phytomass.algorithms.framework.fields import FIELDS
from phytomass.algorithms.registry import ALGORITHMS
from phytomass.canopy.traits import TRAITS
from phytomass.tools.dev import SHIPPED, write_zip
from phytomass.tools.generated import GENERATED

GIS = {"laspy", "lazrs", "pdal", "rasterio", "shapely", "pyogrio", "pyproj", "osgeo"}
# From the top down. Those in one group do not import one another.
LAYERS = [
    ["__init__", "__main__", "arrays"],
    ["plugin"],
    ["algorithms"],
    ["reports"],
    ["trials", "canopy", "trees"],
    ["lidar"],
    ["models"],
    ["simulation"],
    ["compute"],
    ["messages", "version"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
FORBIDDEN = {
    "plugin": {"torch", "numpy", *GIS} - {"osgeo"},  # QGIS brings that
    "lidar": {"torch", "models"},
    "trials": {"torch", "models"},
    "models": GIS,
    "simulation": {"torch", *GIS},
    "compute": {"torch", *GIS},
}


def imports_of(path):
    """Dotted names, wherever in the file they are imported. Those of our own start with a dot."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module
        elif isinstance(node, ast.ImportFrom):
            base = ROOT.joinpath(*package[: len(package) - node.level + 1])
            base = base.joinpath(*(node.module or "").split("."))
            for alias in node.names:
                files = (base / f"{alias.name}.py", base / "__init__.py", base.with_suffix(".py"))
                yield name_of(next(file for file in files if file.exists()))


def name_of(path):
    return "." + ".".join(path.relative_to(ROOT).with_suffix("").parts)


SOURCES = [*ROOT.glob("*.py"), *(path for top in SHIPPED for path in (ROOT / top).rglob("*.py"))]
IMPORTS = {name_of(path): set(imports_of(path)) for path in SOURCES}


def test_no_import_goes_round_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) > len(SOURCES)


def test_imports_run_downward_and_are_relative():
    for module, imported in IMPORTS.items():
        own = module.split(".")[1]
        for name in imported:
            top = name.lstrip(".").split(".")[0]
            assert top not in {*FORBIDDEN.get(own, ()), "phytomass"}, (module, name)
            assert top != "qgis" or own == "plugin", module
            assert name[0] != "." or top == own or DEPTH[top] > DEPTH[own], (module, name)


def test_the_framework_knows_no_algorithm_and_each_has_a_module_of_its_name():
    modules = {f".algorithms.{name}" for name in ALGORITHMS}
    assert {each.__module__.removeprefix("phytomass") for each in ALGORITHMS.values()} == modules
    assert [module for module in IMPORTS if IMPORTS[module] & modules] == [
        module
        for module in IMPORTS
        if module in (".arrays", ".algorithms.registry", ".plugin.adapter")
    ]


def test_pip_installs_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = {
        "phytomass" + name.removesuffix(".__init__") for name in IMPORTS if "__init__" in name
    }
    assert set(settings["tool"]["setuptools"]["packages"]) == packages


def loaded_after(code):
    script = f"import sys; before = set(sys.modules)\n{code}\nprint(*set(sys.modules) - before)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.split(".")[0] for name in names}


def test_declarations_import_only_the_standard_library():
    loaded = loaded_after("import phytomass.algorithms.process")
    assert loaded - set(sys.stdlib_module_names) == {"phytomass"}


def test_a_job_without_a_network_never_imports_torch(trial, tmp_path):
    values = {key: str(path) for key, path in (trial | {"output": tmp_path / "t.csv"}).items()}
    assert "torch" not in loaded_after(f"import phytomass; phytomass.plottraits(**{values})")


def test_what_qgis_loads_is_python_3_9():
    for path in SOURCES:
        if path.parent == ROOT or path.relative_to(ROOT).parts[0] in ("plugin", "algorithms"):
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


@pytest.mark.parametrize("name", GENERATED)
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text() == GENERATED[name](), "run tools/dev.py docs"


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
        "csv",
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
