import numpy as np
import pyproj
import pytest
import shapely
from fields import Trial
from helpers import UTM, box, read_csv, read_layer, write_plots

import phytomass

CORNERS = "0,0 10,0 10,9 0,9"


def grid(tmp_path, **values):
    settings = {"coordinates": CORNERS, "crs": "EPSG:32755", "ranges": 2, "rows": 3} | values
    return read_layer(phytomass.plotgrid(**settings, output=tmp_path / "g.gpkg")["output"])


@pytest.mark.parametrize("sizes", [{"range_alley": 1, "row_alley": 0.5}, {"length": 4, "width": 3}])
def test_alleys_or_sizes_set_the_plots(sizes, tmp_path):
    layer = grid(tmp_path, first=101, **sizes)
    assert layer["plot"].tolist() == list(range(101, 107))
    np.testing.assert_allclose(
        shapely.bounds(layer["geometry"][[1, 3]]), [[3.5, 0, 6.5, 4], [7, 5, 10, 9]], atol=1e-9
    )


@pytest.mark.parametrize(
    ("order", "start", "places"),
    [
        ("serpentine", 1, "00 10 20 21 11 01"),
        ("straight", 2, "20 10 00 21 11 01"),
        ("serpentine-by-row", 3, "21 20 10 11 01 00"),
        ("straight-by-row", 4, "01 00 11 10 21 20"),
    ],
)
def test_numbering(order, start, places, tmp_path):
    centres = shapely.get_coordinates(
        shapely.centroid(grid(tmp_path, order=order, start=start)["geometry"])
    )
    assert " ".join(f"{x:.0f}{y:.0f}" for x, y in centres // [10 / 3, 4.5]) == places


def test_corners_in_degrees_give_plots_in_true_metres(tmp_path):
    to_degrees = pyproj.Transformer.from_crs(32755, 4326, always_xy=True).transform
    corners = shapely.transform(
        shapely.points(UTM[:2] + [[0, 0], [10, 0], [0, 9], [10, 9]]), to_degrees, interleaved=False
    )
    layer = grid(
        tmp_path,
        coordinates=None,
        crs=None,
        corners=write_plots(tmp_path / "c.gpkg", corners, 4326),
        length=4,
        width=3,
    )
    assert abs(
        pyproj.Geod(ellps="WGS84").geometry_area_perimeter(layer["geometry"][0])[0]
    ) == pytest.approx(12, rel=1e-3)


def test_a_field_book_joins_by_id_by_position_or_through_a_map(tmp_path, caplog):
    book = tmp_path / "book.csv"
    book.write_text("plot,variety\n002,Kord\n4,Mace\n9,Yitpi\n")
    assert grid(tmp_path, table=book)["variety"].tolist() == [
        None,
        "Kord",
        None,
        "Mace",
        None,
        None,
    ]
    assert (
        "no row in the field book: 1, 3, 5, 6" in caplog.text and "match no plot: 9" in caplog.text
    )
    (tmp_path / "map.csv").write_text("9,8,NA\n4,5,6\n")
    layer = grid(tmp_path, table=book, plot_map=tmp_path / "map.csv", order="straight")
    assert layer["variety"].tolist() == ["Yitpi", None, None, "Mace", None, None]
    book.write_text("Range,Row,variety\n2,1,Kord\n")
    assert grid(tmp_path, table=book)["variety"].tolist() == [None] * 5 + ["Kord"]


@pytest.mark.parametrize(("bearing", "degrees"), [(0.3, 1), (2, -1), (4, 1)])
def test_snapping_recovers_a_grid_30_cm_and_a_degree_off(bearing, degrees, samples, tmp_path):
    corners = shapely.MultiPoint(read_layer(samples / "corners.gpkg")["geometry"])
    rough = shapely.affinity.translate(
        shapely.affinity.rotate(corners, degrees), 0.3 * np.cos(bearing), 0.3 * np.sin(bearing)
    )
    text = " ".join(f"{x},{y}" for x, y in shapely.get_coordinates(rough))
    layer = grid(
        tmp_path,
        coordinates=text,
        ranges=3,
        rows=8,
        length=3,
        width=1.26,
        order="straight",
        input=samples / "trial.laz",
    )
    assert (
        shapely.hausdorff_distance(
            layer["geometry"], read_layer(samples / "plots.gpkg")["geometry"]
        ).max()
        < 0.05
    )


@pytest.mark.parametrize(
    ("east", "shape", "cause"),
    [(1.8, (4, 8), "whole plot out"), (0, (8, 4), "fits 4 ranges of 8"), (0, (4, 9), "of 8 rows")],
)
def test_a_grid_that_does_not_fit_is_refused(east, shape, cause, tmp_path):
    trial = Trial()
    corners = shapely.get_coordinates(box(2, 2, *trial.size - 2))[[3, 0, 1, 2]] + [east, 0]
    with pytest.raises(phytomass.PhytomassError, match=cause):
        grid(
            tmp_path,
            coordinates=" ".join(f"{x},{y}" for x, y in corners),
            **dict(zip(("ranges", "rows"), shape, strict=True)),
            range_alley=1.2,
            row_alley=0.5,
            input=trial.surface(tmp_path / "a.tif")[0],
        )


@pytest.mark.parametrize("header", ["plot,row,column", "plot_number,row_number,col_number"])
def test_a_books_own_ids_and_positions_reach_the_season(header, tmp_path):
    entries = [(101 + 3 * row + column, row + 1, column + 1) for row, column in np.ndindex(2, 3)]
    lines = [f"{plot},{row}.0,{column}.0,{plot}" for plot, row, column in entries]
    (book := tmp_path / "book.csv").write_text("\n".join([f"{header},agb", *lines]))
    grid(tmp_path, table=book)
    phytomass.season(input=tmp_path / "g.gpkg", dates="2026-06-01", output=tmp_path / "long.csv")
    rows = read_csv(tmp_path / "long.csv")
    assert (
        sorted(tuple(int(row[key]) for key in ("plot", "row", "column")) for row in rows) == entries
    )
    assert all(float(row["value"]) == int(row["plot"]) for row in rows)


def test_joined_numbers_stay_numbers_and_names_stay_text(tmp_path):
    (book := tmp_path / "book.csv").write_text(
        "plot;rep;yield;entry;bag;line\n1;1;3,5;1.10;007;12E3\n2;2;NA;1.1;8;5\n"
    )
    layer = grid(tmp_path, table=book, ranges=1, rows=2)
    assert (layer["rep"].tolist(), layer["yield"][0]) == ([1, 2], 3.5)
    assert [layer[name][0] for name in ("entry", "bag", "line")] == ["1.10", "007", "12E3"]


def test_a_season_is_long_and_has_rates(tmp_path):
    (tmp_path / "t_2026-09-11.csv").write_text(
        "plot,range,row,variety,agb\n01,1,2,$a$,700\n02,1,3,B,\n"
    )
    (tmp_path / "t_20260901.csv").write_text("plot,agb\n02,300\n01,500\n")
    result = phytomass.season(
        input=sorted(tmp_path.glob("t_*")), output=tmp_path / "long.csv", report=tmp_path / "r.html"
    )
    rows = [",".join(row.values()) for row in read_csv(result["output"])]
    assert list(read_csv(result["output"])[0]) == [
        "plot",
        "row",
        "column",
        "genotype",
        "date",
        "trait",
        "value",
    ]
    assert rows[0] == "02,3,1,B,2026-09-01,agb,300"
    assert rows[2] == "02,3,1,B,2026-09-11,agb_rate,"
    assert rows[5] == "01,2,1,$a$,2026-09-11,agb_rate,20"
    assert "data:image/png" in result["report"].read_text()


def test_a_date_is_never_guessed(tmp_path):
    (tmp_path / "01-02-2026.csv").write_text("plot,agb\n1,2\n")
    with pytest.raises(phytomass.PhytomassError, match="Set DATES"):
        phytomass.season(input=[tmp_path / "01-02-2026.csv"], output=tmp_path / "long.csv")
