"""Small clouds and layers for tests, and independent ways to read results."""

import csv
import json
import os
import subprocess
from pathlib import Path

import laspy
import numpy as np
import pyogrio.raw
import pyproj
import shapely

ROOT = Path(__file__).resolve().parents[1]
UTM = np.array([500_000.0, 6_100_000.0, 100.0])


def write_las(path, xyz, crs=32755, scale=0.001, point_format=6, **dimensions):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales, header.offsets = (
        np.full(3, scale),
        np.floor(xyz.min(axis=0)) if len(xyz) else np.zeros(3),
    )
    if crs:
        header.add_crs(pyproj.CRS(crs))
    for name, values in dimensions.items():
        if name not in header.point_format.dimension_names:
            header.add_extra_dim(laspy.ExtraBytesParams(name, np.asarray(values).dtype))
    cloud = laspy.LasData(header)
    cloud.xyz = xyz
    for name, values in dimensions.items():
        cloud[name] = values
    cloud.write(path)
    return path


def write_plots(path, polygons, crs=32755, **fields):
    fields = fields or {"plot": np.arange(1, len(polygons) + 1)}
    columns = [
        np.array(values, object if isinstance(values[0], str) else None)
        for values in fields.values()
    ]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(polygons),
        columns,
        list(fields),
        geometry_type="Unknown",
        crs=crs and f"EPSG:{crs}",
    )
    return path


def field(count=60_000, size=(8.0, 6.0), height=0.8, seed=0):
    """Level soil at UTM's elevation, under a canopy that returns two points in three. Whole millimetres."""
    rng = np.random.default_rng(seed)
    z = np.where(rng.random(count) < 2 / 3, height * rng.beta(4, 2, count), 0)
    return np.c_[rng.random((count, 2)) * size, z].round(3) + UTM


def box(west, south, east, north):
    return shapely.box(UTM[0] + west, UTM[1] + south, UTM[0] + east, UTM[1] + north)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def column(path, name):
    return np.array([float(row[name] or "nan") for row in read_csv(path)])


def read_layer(path):
    meta, _, geometry, columns = pyogrio.raw.read(path)
    return dict(zip(meta["fields"], columns, strict=True)) | {
        "geometry": shapely.from_wkb(geometry)
    }


def qgis_process(algorithm, variables=None, **values):
    """Run through the real qgis_process. Its `results` are parsed from clean JSON."""
    pairs = [
        f"{key}={item}"
        for key, value in values.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    command = ["qgis_process", "run", f"phytomass:{algorithm}", "--json", "--", *pairs]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=600, env=os.environ | (variables or {})
    )
    done.results = json.loads(done.stdout)["results"] if done.returncode == 0 else None
    return done
