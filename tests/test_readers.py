import struct

import laspy
import numpy as np
import pdal
import pytest
from helpers import field, write_las

from phytomass import PhytomassError
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.io import las
from phytomass.lidar.io.las import EVERYTHING
from phytomass.trials.field_books import match_ids, numbers
from phytomass.trials.table_files import read_table

POINTS = [[500000.125, 6100000.5, 12.25], [500001.0, 6100002.75, -3.5]]


def coordinates(path):
    return np.concatenate(
        [np.c_[c.records.x, c.records.y, c.records.z] for c in open_cloud([path]).chunks()]
    )


@pytest.mark.parametrize(
    "text",
    [
        "500000.125 6100000.5 12.25\n500001 6100002.75 -3.5",
        "\ufeffX,Y,Z\r\n500000.125,6100000.5,12.25\r\n500001,6100002.75,-3.5\r\n,,\r\n",
        "x;y;z\r500000,125;6100000,5;12,25\r500001;6100002,75;-3,5\r",
        '"x" "y" "z"\n"1" 500000.125 6100000.5 12.25\n"2" 500001 6100002.75 -3.5\n',
        "//X,Y,Z,label\n2\n500000.125, 6100000.5, 12.25, leaf\n\n# gap\n500001, 6100002.75, -3.5, "
        "wood\n",
        "Scan of 2026\nid\tZ "
        "(m)\tEasting\tNorthing\na\t12,25\t500000,125\t6100000,5\nb\t-3,5\t500001\t6100002,75\n",
        "  500000,125   6100000,5 12,25\nnan nan nan\n500001 6100002,75 -3,5\n",
        'x,y,z\n"500000,125","6100000,5","12,25"\n500001,"6100002,75","-3,5"\n',
    ],
)
def test_text_as_people_save_it(text, tmp_path):
    (path := tmp_path / "a.txt").write_bytes(text.encode())
    np.testing.assert_allclose(coordinates(path), POINTS, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1 2 3\n4 5\n", "line 2"),
        (b"1 2 3\n4 five 6\n", "line 2"),
        (b"1,2,3\n#REF!,5,6\n", "line 2"),
        (b"1 two 3\n4 5 6\n7 8 9\n", "line 1"),
        (b"1,5,2,5,3,5\n", "decimal commas"),
        (b"x,y,z\n1,5,2,5,3,5\n", "decimal commas"),
        (b"x;y;z\n1.234,5;2;3\n", "thousands"),
        (b"", "no line"),
    ],
)
def test_ambiguous_text_names_its_cause(content, message, tmp_path):
    (path := tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(PhytomassError, match=f"a.txt.*{message}"):
        coordinates(path)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".e57", ".npy"])
def test_other_formats_give_the_same_points(suffix, tmp_path):
    xyz = field(500) - [500_000, 6_100_000, 0]
    source, path = write_las(tmp_path / "a.las", xyz, crs=None), tmp_path / f"b{suffix}"
    if suffix == ".npy":
        np.save(path, xyz)
    else:
        options = {"precision": 6} if suffix == ".pcd" else {}
        (
            pdal.Reader.las(str(source))
            | pdal.Writer(str(path), type=f"writers{suffix}", **options)
        ).execute()
    np.testing.assert_allclose(coordinates(path), xyz, rtol=0, atol=1e-3)


def test_text_columns_become_dimensions(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "x,y,z,Intensity,Classification,label\n0,0,0,-7.5,2,1\n1,1,1,3,5,0\n"
    )
    records = next(open_cloud([path]).chunks(wanted=EVERYTHING)).records
    assert [list(records[name]) for name in ("source_Intensity", "classification", "label")] == [
        [-7.5, 3],
        [2, 5],
        [1, 0],
    ]


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize("damage", ["cut", "count high", "count low"])
def test_a_short_read_is_never_silent(suffix, point_format, damage, tmp_path):
    path = write_las(
        tmp_path / f"a{suffix}",
        field(),
        point_format=point_format,
        return_number=np.ones(60_000, "u1"),
    )
    content = bytearray(path.read_bytes())
    if damage == "cut":
        del content[len(content) // 2 :]
    else:
        struct.pack_into("<Q", content, 247, 60_000 + (40 if damage == "count high" else -40))
    path.write_bytes(content)
    with pytest.raises(PhytomassError, match=path.name):
        coordinates(path)


@pytest.mark.parametrize("chunk", [2000, 100_000])
@pytest.mark.parametrize("outside", [3, 60])
def test_strays_from_the_stated_bounds_count_by_file(chunk, outside, tmp_path, monkeypatch):
    monkeypatch.setattr(las, "CHUNK", chunk)
    xyz = field()
    top = xyz[:, 2].max()
    xyz[:: len(xyz) // outside, 2] += 50
    content = bytearray(write_las(path := tmp_path / "c.las", xyz).read_bytes())
    struct.pack_into("<d", content, 211, top)
    path.write_bytes(content)
    if outside == 3:
        with pytest.raises(PhytomassError, match="outside its stated bounds"):
            coordinates(path)
    else:
        assert coordinates(path) == pytest.approx(xyz, abs=1e-3)


def test_degrees_are_refused_by_name(tmp_path):
    with pytest.raises(PhytomassError, match="degrees"):
        coordinates(write_las(tmp_path / "a.las", np.array([[146.0, -34, 1]]), crs=4326))


def test_z_has_its_own_unit(tmp_path):
    cloud = open_cloud(
        [write_las(tmp_path / "a.las", np.array([[0.0, 0, 0], [10, 10, 10]]), crs="EPSG:2991+6360")]
    )
    assert next(cloud.chunks()).xyz[1] == pytest.approx([10, 10, 3.048006])


@pytest.mark.parametrize(
    "text",
    [
        "plot,mass\n007,1234.5\n8,\n9,12\n",
        "\ufeffPlot;MASS\r007;1234,5\r8;NA\r9;12\r",
        'Harvest, 2026\n\nplot,mass,note\n007,"1,234.5","a\nb"\n8,n/a,\n,,\n9,12,\n',
        "sep=;\nplot;mass;\n007;1.234,5;\n8;-;\n9; 12 ;\n",
        "plot\tmass\n007\t1 234,5\n8\n9\t1,2E1\n",
    ],
)
def test_field_books_as_people_save_them(text, tmp_path):
    (path := tmp_path / "book.csv").write_bytes(text.encode())
    table = read_table(path, ["plot", "mass"])
    assert table.values("plot") == ["007", "8", "9"]
    np.testing.assert_array_equal(numbers(table, "mass"), [1234.5, np.nan, 12])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('plot,mass\n1,"1,234"\n2,987\n', "decimals or thousands"),
        ("plot;mass\n1;1.234\n2;987\n", "decimals or thousands"),
        ("plot,mass\n1,12,5\n", "more cells"),
        ("plot,mass\n1,12 g\n", "'12 g'"),
        ("plot,mass,Mass\n1,2,3\n", "more than one column"),
        ("plot,weight\n1,2\n", "no field 'mass'"),
    ],
)
def test_an_ambiguous_field_book_names_its_cause(text, message, tmp_path):
    (path := tmp_path / "book.csv").write_text(text)
    with pytest.raises(PhytomassError, match=message):
        numbers(read_table(path, ["plot", "mass"]), "mass")


def test_ids_match_exactly_first_and_loosely_only_if_alone():
    assert match_ids(["01", "1", "007", "a", "x", None], [1, "01", 7.0, "A", ""]) == [
        1,
        0,
        2,
        3,
        None,
        None,
    ]
    assert match_ids(["1"], ["01", "001"]) == [None]
    with pytest.raises(PhytomassError, match="more than once.*: 4"):
        match_ids([4], [4, "4"])


def small_tiles(folder):
    """Runs of one point format, with other scales and dimensions, and a plain LAS among them."""
    paths = []
    for number, point_format in enumerate((6, 6, 6, 1, 1, 6, 6, 6)):
        xyz = field(200 + 50 * number, seed=number) + [10 * number, 0, 0]
        extra = {"ab"[number % 2]: np.arange(len(xyz), dtype=("u2", "i2")[number % 2])}
        path = folder / f"{number}.{'las' if number == 6 else 'laz'}"
        paths.append(write_las(path, xyz, 32755, 0.001 * (1 + number), point_format, **extra))
    return paths


def test_small_tiles_that_are_decoded_together_keep_their_own_records(tmp_path):
    paths = small_tiles(tmp_path)
    for path, chunk in zip(paths, open_cloud(paths).chunks(wanted=EVERYTHING), strict=True):
        expected = laspy.read(path).points
        assert chunk.records.array.dtype == expected.array.dtype
        assert (chunk.records.array == expected.array).all()
        assert (chunk.records.x == expected.x).all()


def test_a_damaged_tile_is_named_among_those_decoded_with_it(tmp_path):
    paths = small_tiles(tmp_path)
    [(start, length, _)] = las.LasFile(paths[1]).chunk_table
    content = bytearray(paths[1].read_bytes())
    content[start + 36 : start + length] = b"\x07" * (length - 36)
    paths[1].write_bytes(content)
    with pytest.raises(PhytomassError, match=r"1\.laz"):
        list(open_cloud(paths).chunks())
