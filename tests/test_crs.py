"""CRSs and units, in and out. PDAL and GDAL are the independent readers."""

import os
import socket

import laspy
import numpy as np
import pdal
import pyogrio
import pyproj
import pytest
import shapely
from helpers import UTM, box, field, write_las, write_plots
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

import phytomass
from phytomass.lidar.cloud import open_cloud
from phytomass.lidar.io.vectors import new_layer, write_layer

LOCAL = "+proj=tmerc +lon_0=147.3 +k=0.9999 +x_0=500000 +y_0=10000000 +ellps=GRS80 +units=m"


def by_pdal(path, crs):
    """LAS 1.2, with the keys that PDAL writes."""
    source = write_las(path.with_name("source.las"), field(500), crs=None, point_format=1)
    options = {"a_srs": crs, "minor_version": 2, "dataformat_id": 1, "forward": "scale,offset"}
    (pdal.Reader.las(str(source)) | pdal.Writer.las(str(path), **options)).execute()
    return path


def pdals_crs(path):
    info = pdal.Reader.las(str(path)).pipeline().quickinfo["readers.las"]
    return pyproj.CRS(info["srs"]["compoundwkt"])


def same_places(one, other):
    places = [pyproj.Proj(pyproj.CRS(crs).to_2d())(147.1, -35.2) for crs in (one, other)]
    return np.allclose(*places, rtol=0, atol=1e-3)


def test_a_user_defined_projection_is_read_from_its_keys(tmp_path):
    assert same_places(open_cloud([by_pdal(tmp_path / "a.las", LOCAL)]).frame.crs, LOCAL)


@pytest.mark.parametrize(
    ("keys", "metres"),
    [({4096: 6360}, 0.3048006), ({4096: 5703, 4099: 9002}, 0.3048), ({4096: 5103}, 1)],
)
def test_the_vertical_keys_give_the_unit_of_z(keys, metres, tmp_path):
    cloud = laspy.read(write_las(path := tmp_path / "a.las", field(50), crs=None, point_format=1))
    entries = [(key, 0, 1, value) for key, value in ({1024: 1, 3072: 32755} | keys).items()]
    content = np.array([(1, 1, 0, len(entries)), *entries], "<u2").tobytes()
    cloud.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", content))
    cloud.write(path)
    assert open_cloud([path]).frame.units == pytest.approx([1, 1, metres])


@pytest.mark.parametrize("crs", ["EPSG:32755+6360", LOCAL])
def test_any_crs_can_be_given_to_an_old_las(crs, tmp_path):
    source = by_pdal(tmp_path / "a.las", "EPSG:28355")
    output = phytomass.leafwood(input=source, crs=crs, output=tmp_path / "o.las")["output"]
    assert same_places(pdals_crs(output), crs)
    assert pdals_crs(output).is_compound == (crs != LOCAL)
    assert open_cloud([output]).frame.units[2] == pytest.approx(1 if crs == LOCAL else 0.3048006)


def test_a_new_crs_leaves_no_old_one_and_is_wkt_1(tmp_path):
    cloud = laspy.read(write_las(path := tmp_path / "a.las", field(500), crs=None))
    cloud.evlrs = VLRList([WktCoordinateSystemVlr(pyproj.CRS(32754).to_wkt())])
    cloud.write(path)
    output = phytomass.leafwood(input=path, crs="EPSG:32755", output=tmp_path / "o.las")["output"]
    header = laspy.read(output).header
    (record,) = (each for each in [*header.vlrs, *header.evlrs] if each.record_id == 2112)
    assert (record.string[:6], pdals_crs(output).to_epsg()) == ("PROJCS", 32755)


def test_degrees_without_a_crs_are_refused(tmp_path):
    np.save(path := tmp_path / "a.npy", (field(500) - UTM) / [1e5, 1e5, 1] + [147, -35, 100])
    with pytest.raises(phytomass.PhytomassError, match="look like degrees"):
        open_cloud([path])


@pytest.mark.parametrize("crs", [LOCAL, None, "EPSG:32755"])
def test_geojson_is_read_back_in_its_own_crs(crs, tmp_path):
    layer = new_layer("a", [box(0, 0, 1, 1)], crs and pyproj.CRS(crs), {"plot": [1]})
    write_layer(layer, path := tmp_path / "a.geojson", {})
    found = pyproj.CRS(pyogrio.read_info(path)["crs"])
    assert same_places(found, crs) if crs else found.is_engineering


def test_a_shapefiles_shortened_names_are_logged(tmp_path, caplog):
    layer = new_layer("a", [box(0, 0, 1, 1)], None, {"accession_name": ["a"], "plot": [1]})
    write_layer(layer, tmp_path / "a.shp", {})
    assert "accession_name is accession_" in caplog.text


def test_proj_stays_off_the_network_and_its_accuracy_is_logged(tmp_path, cli):
    """Britain's best transformation needs a grid, which PROJ would ask this test's own socket for."""
    corner = np.array([400_000, 300_000, 0])
    cloud = write_las(
        tmp_path / "a.laz", field(size=(20, 20)) - UTM * [1, 1, 0] + corner, crs=27700
    )
    to_degrees = pyproj.Transformer.from_crs(27700, 4326, always_xy=True).transform
    plot = shapely.transform(
        shapely.box(*corner[:2] + 8, *corner[:2] + 12), to_degrees, interleaved=False
    )
    plots = write_plots(tmp_path / "p.gpkg", [plot], 4326)
    with socket.create_server(("127.0.0.1", 0)) as server:
        endpoint = "http://{}:{}".format(*server.getsockname())
        variables = os.environ | {"PROJ_NETWORK": "ON", "PROJ_NETWORK_ENDPOINT": endpoint}
        done = cli(
            "plottraits",
            "--input",
            cloud,
            "--plots",
            plots,
            "--output",
            tmp_path / "o.csv",
            env=variables,
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "measured: 1" in done.stdout
    assert "EPSG:4326 is converted to EPSG:27700 to within" in done.stderr
