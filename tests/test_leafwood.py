import logging

import laspy
import numpy as np
import pytest
import rasterio
import torch
from helpers import UTM, read_csv, read_layer, write_las
from laspy.vlrs.vlrlist import VLRList

import phytomass
from phytomass.models.randlanet.torch_network import RandLANet
from phytomass.trees import classifier
from phytomass.trees.scoring import confusion_matrix, scores


@pytest.fixture(scope="module")
def stand(tree):
    """Three trees on a slope: coordinates, tree ids and true labels."""
    rng = np.random.default_rng(1)
    xy = rng.uniform([-5, -5], [21, 5], (60_000, 2))
    ground = np.c_[xy, 0.15 * xy[:, 0] + rng.normal(0, 0.015, len(xy))]
    xyz = np.concatenate([ground, *(tree[0] + [8 * place, 0, 1.2 * place] for place in range(3))])
    return (
        xyz.round(3) + UTM,
        np.repeat([0, 11, 12, 13], 60_000),
        np.r_[np.full(60_000, 255), np.tile(tree[1], 3)],
    )


def classify(source, folder, **more):
    return laspy.read(phytomass.leafwood(input=source, output=folder / "out.laz", **more)["output"])


def test_a_lone_tree_is_classed_well_down_to_its_foot(tree, tmp_path):
    result = classify(write_las(tmp_path / "t.laz", tree[0]), tmp_path)
    assert set(result.wood) == {0, 1}
    assert result.wood[tree[0][:, 2] < 0.2].mean() > 0.95
    assert scores(confusion_matrix(tree[1], result.wood))["miou"] > 80
    assert (result.wood == (result.wood_prob >= 0.5)).all()


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_every_dimension_and_record_comes_back_bit_for_bit(point_format, suffix, tmp_path):
    rng = np.random.default_rng(point_format)
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams("three", "3i2", "an array"),
            laspy.ExtraBytesParams("scaled", "u2", scales=[0.1], offsets=[5]),
        ]
    )
    header.vlrs.append(laspy.VLR("someone", 7, "theirs", b"\x00\x01\xff"))
    layout = header.point_format.dtype()
    array = np.frombuffer(rng.bytes(300 * layout.itemsize), layout).copy()
    for axis in "XYZ":
        array[axis] = rng.integers(0, 200, 300)
    source = laspy.LasData(header, laspy.PackedPointRecord(array, header.point_format))
    source.evlrs = VLRList([laspy.VLR("someone", 8, "long", rng.bytes(70_000))])
    source.write(tmp_path / "in.las")
    result = laspy.read(
        phytomass.leafwood(input=tmp_path / "in.las", output=tmp_path / f"out{suffix}", passes=1)[
            "output"
        ]
    )
    for name in layout.names:
        assert result.points.array[name].tobytes() == array[name].tobytes(), name
    assert result.header.vlrs.get_by_id("someone")[0].record_data == b"\x00\x01\xff"
    assert result.evlrs[0].record_data == source.evlrs[0].record_data
    assert np.array_equal(result.scaled, source.scaled)
    assert (result.header.scales == header.scales).all()


@pytest.mark.parametrize("count", [1, 2, 15, 17, 200])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_tiny_cloud_is_no_error(count, spread, tmp_path):
    xyz = UTM + spread * np.random.default_rng(0).random((count, 3))
    result = classify(write_las(tmp_path / "t.laz", xyz), tmp_path)
    assert len(result.points) == count
    assert np.isfinite(result.wood_prob).all()


def test_our_output_run_again_is_unchanged_and_a_users_wood_is_kept(tree, tmp_path):
    first = classify(
        write_las(tmp_path / "t.laz", tree[0][:5000], wood=tree[1][:5000] + 0.5), tmp_path
    )
    assert (first.wood_in == tree[1][:5000] + 0.5).all()
    second = classify((tmp_path / "out.laz").rename(tmp_path / "again.laz"), tmp_path)
    assert second.points.array.tobytes() == first.points.array.tobytes()


def test_a_tree_in_millimetres_needs_its_units(tree, tmp_path):
    np.savetxt(tmp_path / "t.txt", tree[0][:20_000] * 1000)
    with pytest.raises(phytomass.PhytomassError, match="Set UNITS"):
        classify(tmp_path / "t.txt", tmp_path)
    assert (
        np.mean(classify(tmp_path / "t.txt", tmp_path, units="mm").wood == tree[1][:20_000]) > 0.9
    )


def test_classes_are_honoured(tree, tmp_path):
    classes = np.resize([1, 2, 5, 7, 18, 1], 6000).astype("u1")
    withheld = np.arange(6000) % 6 == 5
    result = classify(
        write_las(tmp_path / "t.laz", tree[0][:6000], classification=classes, withheld=withheld),
        tmp_path,
    )
    assert ((result.wood == 255) == (np.isin(classes, [2, 7, 18]) | withheld)).all()
    assert (np.isnan(result.wood_prob) == (result.wood == 255)).all()
    assert np.isnan(
        result.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[-1].no_data
    ).all()


def test_a_stand_has_its_ground_found_and_its_trees_summed_up(stand, tmp_path):
    xyz, ids, labels = stand
    outputs = {
        "wood": tmp_path / "wood.laz",
        "raster": tmp_path / "r.tif",
        "summary": tmp_path / "s.gpkg",
    }
    result = classify(
        write_las(tmp_path / "s.laz", xyz, tree=ids), tmp_path, tree_field="TREE", **outputs
    )
    assert (result.wood[ids == 0] == 255).mean() > 0.999
    assert (result.wood[ids > 0] == 255).mean() < 0.01
    summary = read_layer(outputs["summary"])
    summary = {name: values[np.isfinite(summary["height"])] for name, values in summary.items()}
    assert summary["tree"].tolist() == ["11", "12", "13"]
    np.testing.assert_allclose(summary["height"], np.ptp(xyz[ids == 11, 2]), atol=0.1)
    np.testing.assert_allclose(summary["dbh"], 0.35, atol=0.03)
    assert len(laspy.read(tmp_path / "wood/s_12.laz").points) == (result.wood[ids == 12] == 1).sum()
    with rasterio.open(outputs["raster"]) as raster:
        assert raster.descriptions == ("height", "wood_share")
        assert raster.read(1).max() == pytest.approx(
            (xyz[:, 2] - UTM[2] - 0.15 * (xyz[:, 0] - UTM[0])).max(), abs=0.1
        )


def test_tiles_order_and_place_barely_change_the_labels(stand, tmp_path):
    xyz = stand[0]
    whole = classify(write_las(tmp_path / "s.laz", xyz), tmp_path, passes=1).wood
    assert (
        classify(tmp_path / "s.laz", tmp_path, passes=1, tile_points=70_000).wood != whole
    ).mean() < 0.005
    far = write_las(tmp_path / "far.laz", xyz[::-1] - [0.123, 6e6, 7])
    assert (classify(far, tmp_path, passes=1).wood[::-1] != whole).mean() < 0.001


def test_an_interrupted_run_resumes(stand, tmp_path, caplog):
    source, settings = write_las(tmp_path / "s.laz", stand[0]), {"passes": 1, "tile_points": 70_000}

    def interrupt(share):
        if share > 0.4:
            raise KeyboardInterrupt

    expected = classify(source, tmp_path, **settings).wood_prob
    with pytest.raises(KeyboardInterrupt):
        classify(source, tmp_path, progress=interrupt, **settings)
    with caplog.at_level("INFO", "phytomass"):
        np.testing.assert_array_equal(classify(source, tmp_path, **settings).wood_prob, expected)
    assert "interrupted run is reused" in caplog.text


def test_a_folder_gives_a_folder_and_copc_has_the_labels(tree, tmp_path):
    (folder := tmp_path / "trees").mkdir()
    np.savetxt(folder / "a.txt", tree[0][:3000])
    np.savetxt(folder / "b.txt", tree[0][:2000])
    result = phytomass.leafwood(
        input=folder, output=tmp_path / "out.copc.laz", summary=tmp_path / "s.csv"
    )
    assert result["output"] == tmp_path / "out"
    with laspy.CopcReader.open(tmp_path / "out/b.copc.laz") as reader:
        assert set(reader.query().wood) == {0, 1}
    assert [row["n_points"] for row in read_csv(tmp_path / "s.csv")] == ["3000", "2000"]


@pytest.mark.parametrize("ending", [".txt", ".ply"])
def test_wood_for_other_programs_keeps_its_map_coordinates(ending, tree, tmp_path):
    source, wood = write_las(tmp_path / "t.laz", tree[0][:5000] + UTM), tmp_path / f"wood{ending}"
    result = classify(source, tmp_path, wood=wood)
    if ending == ".ply":
        header, body = wood.read_bytes().split(b"end_header\n", 1)
        assert b"binary_little_endian" in header and header.count(b"property double") == 3
    found = np.loadtxt(wood) if ending == ".txt" else np.frombuffer(body).reshape(-1, 3)
    np.testing.assert_allclose(found, result.xyz[result.wood == 1], rtol=0, atol=1e-6)


def test_training_learns_and_the_real_command_uses_the_model(tree, tmp_path, cli):
    (folder := tmp_path / "trees").mkdir()
    for name in range(3):
        np.savetxt(folder / f"{name}.txt", np.c_[tree[0], tree[1]][name::3])
    model, report = tmp_path / "m.safetensors", tmp_path / "r.html"
    trained = phytomass.trainleafwood(
        input=folder, start="compact", steps=70, output=model, report=report
    )
    assert trained["miou_before"] < 60 < trained["miou_after"]
    assert "mIoU after" in report.read_text()
    assert (
        cli(
            "leafwood",
            "--input",
            folder / "0.txt",
            "--model",
            model,
            "--output",
            tmp_path / "o.laz",
        ).returncode
        == 0
    )
    scored = phytomass.scoreleafwood(
        input=folder / "0.txt", model=model, output=tmp_path / "s.csv", report=report
    )
    assert scored["accuracy"] == pytest.approx(
        100 * np.mean(laspy.read(tmp_path / "o.laz").wood == tree[1][::3])
    )
    assert scored["crown_miou"] < scored["miou"]


def test_a_tile_that_exhausts_the_gpu_goes_to_the_cpu(samples, tmp_path, monkeypatch, caplog):
    def exhaust(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(classifier, "choose_device", lambda name: "cuda")
    monkeypatch.setattr(RandLANet, "to", exhaust)
    with caplog.at_level(logging.INFO, "phytomass"):
        done = phytomass.leafwood(input=samples / "tree.laz", passes=1, output=tmp_path / "o.laz")
    assert 0.02 < done["wood_share"] < 0.9
    assert "RandLA-Net runs on the" in caplog.text
    assert "too little free memory" in caplog.text
