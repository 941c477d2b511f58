"""Each point is read once, and keeps its values."""

import json
import zipfile

import laspy
import numpy as np
import pytest
from helpers import UTM, box, field, write_las, write_plots
from hypothesis import given
from hypothesis import strategies as st

import phytomass
from phytomass.algorithms.framework.protection import maker_of
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.io.las import EVERYTHING
from phytomass.lidar.io.sources import cloud_paths
from phytomass.lidar.tile_buffers import TileBuffers

XYZ = field(400)


def records_of(path):
    (chunk,) = open_cloud(cloud_paths(path)).chunks(wanted=EVERYTHING)
    return chunk.records


def lines(xyz, tail=""):
    return "".join(f"{x:.3f} {y:.3f} {z:.3f}{tail}\n" for x, y, z in xyz)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"100\n{lines(XYZ[:100], ' -48')}300\n{lines(XYZ[100:], ' -48')}", (2000, 0)),
        (lines(XYZ, " -48 7 8 9"), (2000, 7)),
        ("400\n" + lines(XYZ, " 7 8 9"), (0, 7)),
    ],
    ids=["two scans", "no count", "six columns"],
)
def test_pts(text, values, tmp_path):
    (path := tmp_path / "a.pts").write_text(text)
    records = records_of(path)
    np.testing.assert_allclose(np.c_[records.x, records.y, records.z], XYZ, rtol=0, atol=1e-6)
    assert (records.intensity[0], records.red[0] if values[1] else 0) == values


def test_a_truncated_pts_is_refused(tmp_path):
    (path := tmp_path / "a.pts").write_text("400\n" + lines(XYZ[:250]))
    with pytest.raises(phytomass.PhytomassError, match="claims 400 points and holds 250"):
        records_of(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_text_cloud_as_windows_saves_it(encoding, tmp_path):
    (path := tmp_path / "a.txt").write_text("x y z Höhe\n" + lines(XYZ, " 2"), encoding)
    assert list(records_of(path)["Höhe"]) == [2] * 400


def test_cloudcompares_fields_are_known_by_their_own_names(tmp_path):
    header = "x y z scalar_Classification Scalar_label\n"
    (path := tmp_path / "a.txt").write_text(header + lines(XYZ, " 18.000000 1"))
    records = records_of(path)
    assert (records.classification[0], records["label"][0]) == (18, 1)


def test_padding_is_no_points_but_uncounted_points_are(tmp_path):
    content = write_las(path := tmp_path / "a.las", XYZ).read_bytes()
    path.write_bytes(content + bytes(4096))
    assert len(records_of(path)) == 400
    path.write_bytes(content + content[-300:])
    with pytest.raises(phytomass.PhytomassError, match="header is wrong"):
        records_of(path)


def test_a_zipped_virtual_cloud(tmp_path):
    write_las(tmp_path / "a.laz", XYZ)
    with zipfile.ZipFile(path := tmp_path / "all.vpz", "w") as archive:
        archive.writestr(
            "all.vpc", json.dumps({"features": [{"assets": {"data": {"href": "./a.laz"}}}]})
        )
    assert len(records_of(path)) == 400


@pytest.mark.parametrize("suffix", [".npy", ".laz"])
def test_map_coordinates_that_went_through_float32_are_refused(suffix, tmp_path):
    path, rounded = tmp_path / f"a{suffix}", XYZ.astype(np.float32)
    np.save(path, rounded) if suffix == ".npy" else write_las(path, rounded.astype(float))
    with pytest.raises(phytomass.PhytomassError, match="y coordinates .* rounded to 0.5"):
        records_of(path)


def test_a_true_grid_is_not_taken_for_rounding(tmp_path):
    grid = np.c_[np.argwhere(np.ones((30, 30))) / 2, np.arange(900) / 100] + UTM
    assert len(records_of(write_las(tmp_path / "a.laz", grid))) == 900


@given(st.integers(0, 10_000), st.floats(0, 2))
def test_buffered_tiles_give_each_point_once(seed, buffer):
    xyz = np.random.default_rng(seed).uniform(0, 9, (3000, 3)).round(3)
    tiles = [
        xyz[(np.abs(xyz[:, :2] - 3 * np.array(place) - 1.5) <= 1.5 + buffer).all(axis=1)]
        for place in np.ndindex(3, 3)
    ]
    buffers = TileBuffers(np.array([[tile.min(axis=0), tile.max(axis=0)] for tile in tiles]))
    kept = [
        part[~buffers.repeated(number, part, np.ones(len(part), bool))]
        for number, tile in enumerate(tiles)
        for part in np.array_split(tile, 2)
    ]
    assert sorted(np.concatenate(kept).tolist()) == sorted(xyz.tolist())


def test_buffers_are_dropped_and_overlapping_strips_kept(measure, tmp_path):
    (folder := tmp_path / "tiles").mkdir()
    xyz, strip = field(), field(5000, (2, 6), seed=1) + [3, 0, 0]
    x = xyz[:, 0] - UTM[0]
    for name, part in {"a": xyz[x < 4.5], "b": xyz[x > 3.5], "c": strip}.items():
        write_las(folder / f"{name}.laz", part)
    assert measure(folder, [box(0, 0, 8, 6)])["n_points"].tolist() == [65_000]


@pytest.mark.parametrize("scales", [(None, None), (1, 0.1), (0.1, None)])
def test_tiles_that_store_a_dimension_differently_keep_its_values(scales, tmp_path):
    (folder := tmp_path / "tiles").mkdir()
    for tile, (kind, value) in enumerate((("i1", -5), ("u2", 300))):
        cloud = laspy.read(write_las(folder / f"{tile}.laz", XYZ + [8 * tile, 0, 0]))
        scaling = {"scales": [scales[tile]], "offsets": [0]} if scales[tile] else {}
        cloud.add_extra_dim(laspy.ExtraBytesParams("mark", kind, **scaling))
        cloud["mark"] = np.full(400, value)
        cloud.write(folder / f"{tile}.laz")
    plots = write_plots(tmp_path / "p.gpkg", [box(0, 0, 16, 6)])
    phytomass.cropplots(input=folder, plots=plots, output=tmp_path / "crops")
    assert np.unique(laspy.read(tmp_path / "crops/1.laz")["mark"]) == pytest.approx([-5, 300])


def test_copc_from_an_old_las_keeps_every_dimension_and_its_provenance(tmp_path):
    cloud = laspy.read(write_las(tmp_path / "a.las", XYZ, point_format=1, tree=np.arange(400.0)))
    laspy.convert(cloud, file_version="1.2").write(tmp_path / "a.las")
    result = laspy.read(
        phytomass.leafwood(input=tmp_path / "a.las", output=tmp_path / "o.copc.laz")["output"]
    )
    assert set(result.point_format.extra_dimension_names) == {"tree", "wood", "wood_prob"}
    assert sorted(result["tree"]) == list(range(400))
    assert maker_of(tmp_path / "o.copc.laz") == "leafwood"


def test_no_wrong_extremes_are_claimed_for_extra_dimensions(tmp_path):
    source = write_las(tmp_path / "a.las", XYZ, tree=np.arange(400.0))
    result = laspy.read(phytomass.leafwood(input=source, output=tmp_path / "o.laz")["output"])
    for entry in result.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs:
        values = result[entry.format_name()]
        assert (entry.min, entry.max) in ((None, None), (values.min(), values.max()))
