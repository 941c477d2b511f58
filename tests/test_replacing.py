"""What happens to the files that are already where an output goes."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import laspy
import numpy as np
import pdal
import pytest
from fields import write_raster
from helpers import UTM, box, field, read_layer, write_las, write_plots

import phytomass
from phytomass.algorithms.framework.protection import identities
from phytomass.lidar.io import vectors

PLOTS = [box(1, 1, 2, 2), box(3, 1, 4, 2), box(5, 1, 6, 2)]


@pytest.fixture
def inputs(tmp_path):
    cloud, plots = write_las(tmp_path / "a.laz", field()), write_plots(tmp_path / "p.gpkg", PLOTS)
    return {"input": cloud, "plots": plots}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
@pytest.mark.parametrize("name", ["new!p", "Trial!2026/p", "a;b", "x?y#1", "s3:p"])
def test_a_vectors_path_is_literal(name, suffix, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = inputs["plots"].read_bytes()
    phytomass.plottraits(**inputs, output=name + suffix)
    assert inputs["plots"].read_bytes() == before
    assert vectors.read_layer(Path(name + suffix)).values("status") == ["ok"] * 3


@pytest.mark.parametrize("name", ["a[1].ply", "a*.ply"])
def test_a_clouds_path_is_no_pattern(name, tmp_path):
    for count, path in ((300, tmp_path / "plain.ply"), (500, tmp_path / "a1.ply")):
        source = write_las(tmp_path / "a.las", field(count) - UTM, crs=None)
        (pdal.Reader.las(str(source)) | pdal.Writer.ply(str(path))).execute()
    cloud, output = (tmp_path / "plain.ply").rename(tmp_path / name), tmp_path / "#1.copc.laz"
    phytomass.leafwood(input=cloud, output=output)
    assert len(laspy.read(output).points) == 300


@pytest.mark.parametrize("use", ["BEGIN EXCLUSIVE", "PRAGMA journal_mode=WAL; CREATE TABLE a(b)"])
def test_a_geopackage_in_use_is_not_replaced(use, inputs, tmp_path):
    output = write_plots(tmp_path / "o.gpkg", PLOTS[:1])
    with closing(sqlite3.connect(output)) as other:
        other.executescript(use)
        with pytest.raises(phytomass.PhytomassError, match="another program has open"):
            phytomass.plottraits(**inputs, output=output)
    assert len(read_layer(output)["geometry"]) == 1
    assert phytomass.plottraits(**inputs, output=output)["measured"] == 3


def test_the_sources_of_a_vrt_are_inputs(inputs, tmp_path):
    source = write_raster(tmp_path / "a&b.tif", np.full((6, 8), UTM[2]), 1)
    for name, inner in (("inner.vrt", source.name), ("outer.vrt", "inner.vrt")):
        subprocess.run(["gdalbuildvrt", "-q", name, inner], cwd=tmp_path, check=True)
    with pytest.raises(phytomass.PhytomassError, match="would overwrite the input"):
        phytomass.birdseye(**inputs, terrain=tmp_path / "outer.vrt", output=source)


def test_a_replaced_file_keeps_its_permissions(inputs, tmp_path):
    (output := tmp_path / "o.csv").touch(0o600)
    phytomass.plottraits(**inputs, output=output)
    assert (output.stat().st_mode & 0o777, output.stat().st_size > 0) == (0o600, True)


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("stuck", ["o.dbf", "o.shx", "o.qix", "map.tif"])
def test_all_outputs_are_written_or_none(stuck, has_links, inputs, tmp_path, monkeypatch):
    outputs = {"output": tmp_path / "o.shp", "raster": tmp_path / "map.tif"}
    write_plots(outputs["output"], PLOTS[:1])
    (tmp_path / "o.qix").write_text("an index")
    before, replace = contents(tmp_path), Path.replace

    def refusing(source, target):
        if tmp_path / stuck in (source, target):
            raise PermissionError(13, "In use", stuck)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    if not has_links:
        monkeypatch.setattr(os, "link", lambda *paths: os.stat(""))  # noqa: PTH116
    with pytest.raises(phytomass.PhytomassError, match="In use.*Nothing was written"):
        phytomass.biomass(**inputs, **outputs)
    assert contents(tmp_path) == before


def test_a_second_crop_sets_the_first_ones_plots_aside(inputs, tmp_path):
    folder = phytomass.cropplots(**inputs, output=tmp_path / "crops")["output"]
    write_las(folder / "mine.laz", field(100))
    fewer = inputs | {"plots": write_plots(tmp_path / "two.gpkg", PLOTS[:2])}
    phytomass.cropplots(**fewer, output=folder)
    assert sorted(p.name for p in folder.iterdir()) == ["1.laz", "2.laz", "3.laz.old", "mine.laz"]


def test_a_crop_does_not_replace_a_users_cloud(inputs, tmp_path):
    (folder := tmp_path / "crops").mkdir()
    write_las(folder / "3.laz", field(100))
    before, shares = contents(folder), []
    with pytest.raises(phytomass.PhytomassError, match="3.laz, which Phytomass did not write"):
        phytomass.cropplots(**inputs, output=folder, progress=shares.append)
    assert (contents(folder), shares) == (before, [])


def test_sample_data_replaces_only_its_own(tmp_path):
    for _ in range(2):
        phytomass.sampledata(output=tmp_path, ranges=1, rows=1)
    (tmp_path / "plots.gpkg").unlink()
    write_plots(tmp_path / "plots.gpkg", PLOTS)
    with pytest.raises(phytomass.PhytomassError, match="plots.gpkg, which Phytomass did not"):
        phytomass.sampledata(output=tmp_path, ranges=1, rows=1)


def test_files_on_a_drive_without_numbers_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "stat", lambda path: SimpleNamespace(st_dev=1, st_ino=0))
    one, other, again = (identities(tmp_path / name) for name in ("a", "b", "c/../a"))
    monkeypatch.undo()
    assert (bool(one & other), bool(one & again)) == (False, True)
