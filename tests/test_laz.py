"""Our decoder of layered LAZ against what three other libraries write: LASzip, lazrs and laz-perf."""

import os
import subprocess
import sys

import laspy
import lazrs
import numpy as np
import pdal
import pytest
from helpers import field, write_las
from hypothesis import given
from hypothesis import strategies as st

from phytomass import PhytomassError
from phytomass.lidar.las import GEOMETRY, LasFile
from phytomass.lidar.laz import chunks

FIELDS = ["X", "Y", "Z", "bit_fields", "classification_flags", "classification"]


def decoded(path):
    return np.concatenate([records.array for records in LasFile(path).records(GEOMETRY)])[FIELDS]


def random_cloud(rng, count, point_format=6, extra_bytes=0):
    """Each field is constant, changes now and then, or is noise; moves take any number of bits."""
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.add_extra_dims([laspy.ExtraBytesParams(f"e{n}", "u1") for n in range(extra_bytes)])
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(count, header=header))
    array = cloud.points.array
    for name in FIELDS[3:] + ["intensity", "gps_time", "scan_angle", "point_source_id"]:
        changes = rng.random(count) < rng.choice([0, 0.02, 0.5, 1])
        array[name] = rng.integers(0, 256, count + 1)[changes.cumsum()]
    for axis in "XYZ":
        bits = rng.integers(0, 1 + rng.choice([0, 1, 8, 14, 32]), count)
        array[axis] = (rng.integers(0, 1 << bits) - (1 << bits >> 1)).cumsum()
    return cloud


@pytest.mark.parametrize("writer", [laspy.LazBackend.Laszip, laspy.LazBackend.LazrsParallel])
@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 3, 700, 50_000, 50_001]),
    st.integers(6, 10),
    st.integers(0, 3),
)
def test_any_points_come_back(writer, tmp_path_factory, seed, count, point_format, extra_bytes):
    cloud = random_cloud(np.random.default_rng(seed), count, point_format, extra_bytes)
    cloud.write(path := tmp_path_factory.getbasetemp() / "any.laz", laz_backend=writer)
    assert (decoded(path) == cloud.points.array[FIELDS]).all()


def test_every_return_of_every_channel_and_the_longest_moves(tmp_path):
    rng = np.random.default_rng(0)
    cloud = random_cloud(rng, 120_000)
    array = cloud.points.array
    for name in [*FIELDS, "gps_time"]:
        array[name] = rng.integers(0, 2 if name == "gps_time" else 256, len(array))
    array["Z"][::97] += -(2**31)
    array["X"][100_000:], array["Z"][100_000:] = 0, np.resize([0, 0, 0, -(2**31)], 20_000)
    cloud.write(path := tmp_path / "c.laz", laz_backend=laspy.LazBackend.Laszip)
    assert (decoded(path) == array[FIELDS]).all()


@pytest.mark.parametrize("name", ["pdal.laz", "pdal.copc.laz"])
def test_what_pdal_writes_comes_back_in_order(name, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "BATCH", 1)
    xyz = field(260_000)
    returns = np.random.default_rng(0).integers(1, 4, len(xyz))
    source = write_las(
        tmp_path / "c.las", xyz, return_number=returns, number_of_returns=returns | 1
    )
    writer = pdal.Writer(filename=str(path := tmp_path / name), forward="all")
    (pdal.Reader.las(str(source)) | writer).execute()
    assert (decoded(path) == laspy.read(path).points.array[FIELDS]).all()


def test_public_files_give_what_lazrs_gives(shared):
    paths = [*shared.glob("formats/**/*.laz"), *shared.glob("trees/labelled/*.laz")]
    layered = [path for path in paths if path.read_bytes()[104] & 63 >= 6]
    assert len(layered) >= 15
    for path in layered:
        assert (decoded(path) == laspy.read(path).points.array[FIELDS]).all(), path


def test_an_empty_last_chunk_is_no_damage(tmp_path):
    path = write_las(tmp_path / "c.laz", field(50_000))
    whole, file = decoded(path), LasFile(path)
    [(at, length, count)] = file.chunk_table.tolist()
    layout = lazrs.LazVlr(file.header.vlrs.get("LasZipVlr")[0].record_data)
    with path.open("r+b") as stream:
        stream.seek(at - 8)
        stream.write((at + length + 40).to_bytes(8, "little"))
        stream.seek(at + length)
        stream.write(bytes(40))  # a count and nine layers' sizes
        lazrs.write_chunk_table(stream, [(count, length), (0, 40)], layout)
    assert (decoded(path) == whole).all()


def test_damage_within_a_chunk_is_refused(tmp_path):
    path, rng = write_las(tmp_path / "c.laz", field()), np.random.default_rng(0)
    content, (at, length, _) = path.read_bytes(), LasFile(path).chunk_table[0]
    for place in rng.integers(at + 34, at + 0.9 * length, 50):
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(PhytomassError, match="a chunk of its points is damaged"):
            decoded(path)


ANY_BYTES = """
import numpy as np
from phytomass.lidar.laz.prediction import decode_layers
rng = np.random.default_rng(0)
for pattern in [b"\\0", b"\\xff", *(rng.bytes(length) for length in rng.integers(1, 5000, 1000))]:
    sizes = rng.integers([1, 0, 0, 0], rng.choice([2, 9, 3000, 90_000], 4)).tolist()
    data = np.resize(np.frombuffer(pattern, np.uint8), sum(sizes)).tobytes()
    assert not decode_layers(data, sizes, np.frombuffer(bytearray(rng.bytes(300_000)), "V30"))
"""


def test_no_bytes_lead_outside_an_array(tmp_path):
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", ANY_BYTES], env=checked, check=True)
