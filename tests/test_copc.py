"""COPC, written by PDAL, is read only near the plots and gives what the plain file gives."""

import struct

import laspy
import numpy as np
import pdal
import pytest
import rasterio
import shapely
from helpers import UTM, box, column, field, write_las, write_plots
from hypothesis import given
from hypothesis import strategies as st

import phytomass
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.plots import nodes_around, nodes_near


@pytest.fixture(scope="module")
def strip(tmp_path_factory):
    """600 m long, so that most of it is far from a plot at one end."""
    folder, xyz = tmp_path_factory.mktemp("copc"), field(900_000, (600.0, 6.0))
    soil = np.where(xyz[:, 2] == UTM[2], 2, 1)
    plain, copc = write_las(folder / "a.laz", xyz, classification=soil), folder / "b.copc.laz"
    (pdal.Reader.las(str(plain)) | pdal.Writer.copc(str(copc), forward="all")).execute()
    return plain, copc


@pytest.fixture
def plots(tmp_path):
    return write_plots(tmp_path / "p.gpkg", [box(1, 1, 4, 5), box(36, 1, 39, 5)])


@given(st.floats(0, 590), st.floats(0.5, 40))
def test_a_window_holds_every_point_of_its_plot_and_few_others(strip, west, length):
    cloud, plot = open_cloud([strip[1]]), shapely.box(west, 1, west + length, 5)
    near = nodes_near(cloud, np.array([plot]))
    inside = [
        sum(shapely.intersects_xy(plot, *c.xyz[:, :2].T).sum() for c in each.chunks())
        for each in (near, cloud)
    ]
    assert inside[0] == inside[1] > 0
    assert near.count < 0.6 * cloud.count


def test_every_job_gives_what_the_plain_file_gives(strip, plots, tmp_path):
    results = []
    for cloud in strip:
        given, out = {"input": cloud, "plots": plots}, tmp_path / cloud.name[0]
        traits = phytomass.plottraits(**given, output=out.with_suffix(".csv"))["output"]
        crop = laspy.read(phytomass.cropplots(**given, output=out)["output"] / "2.laz").xyz
        with rasterio.open(phytomass.birdseye(**given, output=f"{out}.tif")["output"]) as raster:
            heights = raster.read()
        numbers = [column(traits, name) for name in ("n_points", "h_p95", "vox_3dvi")]
        results.append([numbers, crop[np.lexsort(crop.T)], heights])
    for plain, windowed in zip(*results, strict=True):
        np.testing.assert_allclose(plain, windowed, rtol=0, atol=1e-5)


@pytest.mark.parametrize("fault", ["offset edited", "count damaged", "key damaged"])
def test_an_index_that_does_not_match_the_points_is_not_trusted(strip, fault, tmp_path):
    content, header = bytearray(strip[1].read_bytes()), open_cloud([strip[1]]).files[0].header
    if fault == "offset edited":
        struct.pack_into("<d", content, 155, header.offsets[0] + 3)
    else:
        column = 28 if fault == "count damaged" else 4
        struct.pack_into("<i", content, header.vlrs[0].hierarchy_root_offset + column, 7)
    (path := tmp_path / "c.copc.laz").write_bytes(content)
    assert nodes_near(open_cloud([path]), np.array([shapely.box(1, 1, 4, 5)])).count == 900_000


def test_heights_need_the_whole_cloud_only_where_the_ground_must_be_found(strip, tmp_path):
    bare, plot = tmp_path / "bare.copc.laz", np.array([shapely.box(1, 1, 4, 5)])
    unclassed = pdal.Reader.las(str(strip[0])) | pdal.Filter.assign(value="Classification = 1")
    (unclassed | pdal.Writer.copc(str(bare), forward="all")).execute()
    assert nodes_around(open_cloud([strip[1]]), plot, has_terrain=False).count < 600_000
    assert nodes_around(open_cloud([bare]), plot, has_terrain=True).count < 600_000
    assert nodes_around(open_cloud([bare]), plot, has_terrain=False).count == 900_000


def test_an_ept_is_read_near_the_plot_and_gives_what_pdal_does(shared):
    path = shared / "formats/PDAL/test/data/ept/lone-star-laszip/ept.json"
    (pipeline := pdal.Reader.ept(str(path)).pipeline()).execute()
    every, cloud = pipeline.arrays[0], open_cloud([path])
    plot = shapely.box(3.00005, 20.00005, 9.00005, 26.00005)
    near = nodes_near(cloud, np.array([plot]))
    ours = sum(shapely.intersects_xy(plot, *chunk.xyz[:, :2].T).sum() for chunk in near.chunks())
    xy = np.c_[every["X"], every["Y"]] - cloud.frame.origin[:2]
    assert ours == shapely.intersects_xy(plot, *xy.T).sum() > 0
    assert near.count < 0.7 * cloud.count == 0.7 * len(every)
