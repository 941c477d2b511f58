import csv

import numpy as np
import pyogrio
import pytest
import shapely

from phytomass.lidar.io.vectors import new_layer, read_layer, write_layer

SQUARE = shapely.box(0, 0, 1, 1)
PAIR = shapely.MultiPolygon([shapely.box(2, 0, 3, 1), shapely.box(4, 0, 5, 1)])


@pytest.mark.parametrize("count", [0, 1, 200_001])
def test_a_csv_of_any_length_has_each_row_once_and_in_order(tmp_path, count):
    names = [f"line {row % 7}, north" for row in range(count)]
    layer = new_layer("long", [None] * count, None, {"row": np.arange(count), "name": names})
    write_layer(layer, tmp_path / "long.csv", {})
    with (tmp_path / "long.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["row", "name"]
    assert rows == [[str(row), name] for row, name in enumerate(names)]


@pytest.mark.parametrize(
    ("shapes", "kind"),
    [
        ([None, SQUARE], "Polygon"),
        ([SQUARE, None, PAIR], "MultiPolygon"),
        ([SQUARE, shapely.Point(1, 2)], "Unknown"),
        ([None], "Polygon"),
        ([], "Polygon"),
    ],
)
def test_a_layer_is_of_the_kind_that_holds_all_its_shapes(tmp_path, shapes, kind):
    path = tmp_path / "shapes.gpkg"
    write_layer(new_layer("shapes", shapes, None, {"plot": np.arange(len(shapes))}), path, {})
    assert pyogrio.read_info(path)["geometry_type"] == kind
    for given, stored in zip(shapes, read_layer(path).geometry, strict=True):
        assert stored is None if given is None else stored.equals(given)
