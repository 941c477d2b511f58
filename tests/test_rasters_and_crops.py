import struct

import laspy
import numpy as np
import pdal
import pytest
import rasterio
import shapely
from helpers import UTM, box, field, write_las, write_plots
from hypothesis import given
from hypothesis import strategies as st

import phytomass
from phytomass.lidar.birds_eye import _from_rising_bits, _rising_bits


def bands(path):
    with rasterio.open(path) as raster:
        return raster.read(masked=True).filled(np.nan), raster.transform


@pytest.mark.parametrize("resolution", [0.05, 0.3])
def test_surface_equals_pdals_raster_of_maximum_z(resolution, tmp_path):
    cloud = write_las(tmp_path / "c.laz", field(20_000))
    writer = pdal.Writer.gdal(
        str(tmp_path / "pdal.tif"), resolution=resolution, output_type="max", binmode=True
    )
    (pdal.Reader.las(str(cloud)) | writer).execute()
    phytomass.birdseye(
        input=cloud, resolution=resolution, bands="surface", output=tmp_path / "ours.tif"
    )
    (ours, place), (theirs, their_place) = (
        bands(tmp_path / "ours.tif"),
        bands(tmp_path / "pdal.tif"),
    )
    assert place.almost_equals(their_place)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_bands_come_named_and_in_order_within_the_plots(tmp_path):
    xyz = field()
    cloud = write_las(tmp_path / "c.laz", xyz, intensity=np.where(xyz[:, 0] < UTM[0] + 4, 10, 30))
    plots = write_plots(tmp_path / "p.gpkg", [box(1, 1, 3, 3), box(5, 1, 7, 3)])
    names = ["density", "intensity", "terrain", "height"]
    phytomass.birdseye(
        input=cloud, plots=plots, resolution=0.5, bands=names, output=tmp_path / "o.tif"
    )
    with rasterio.open(tmp_path / "o.tif") as raster:
        assert (list(raster.descriptions), raster.crs.to_epsg()) == (names, 32755)
        left, alley, right = raster.sample(UTM[:2] + [[2.2, 2.2], [4.2, 2.2], [6.2, 2.2]])
    assert left == pytest.approx([1250, 10, 100, 0.78], rel=0.15)
    assert (right[1], alley.tolist()) == (30, [-9999] * 4)


def test_a_stale_header_loses_no_point(tmp_path):
    cloud = write_las(tmp_path / "c.las", field())
    with cloud.open("r+b") as stream:
        stream.seek(179)
        stream.write(struct.pack("<d", UTM[0] + 3))  # the greatest x
    phytomass.birdseye(input=cloud, resolution=1, bands="density", output=tmp_path / "o.tif")
    density = bands(tmp_path / "o.tif")[0]
    assert (np.nansum(density), np.nanmax(density) < 1500) == (60_000, True)


@pytest.mark.parametrize(("stray", "resolution"), [(0, 0.0001), (1e5, 0.05), (1e5, None)])
def test_a_vast_raster_is_refused_with_its_size(stray, resolution, tmp_path):
    cloud = write_las(tmp_path / "c.laz", np.r_[field(), [UTM + [stray, stray, 0]]])
    with pytest.raises(phytomass.PhytomassError, match="the limit is"):
        phytomass.birdseye(input=cloud, resolution=resolution, output=tmp_path / "o.tif")


def test_crops_hold_exactly_the_points_inside(tmp_path):
    xyz = field()
    (tiles := tmp_path / "tiles").mkdir()
    order = np.arange(len(xyz))
    for name, rows in (("w", xyz[:, 0] < UTM[0] + 2.5), ("e", xyz[:, 0] >= UTM[0] + 2.5)):
        write_las(tiles / f"{name}.laz", xyz[rows], serial=order[rows])
    polygons = [box(1, 1, 4, 4), box(3, 3, 6, 5).buffer(0.3), box(30, 0, 31, 1), box(6, 0, 7, 1)]
    plots = write_plots(tmp_path / "p.gpkg", polygons, plot=["007", "../up", "none", "007"])
    result = phytomass.cropplots(input=tiles, plots=plots, output=tmp_path / "out")
    names = {"007.laz": 0, "_._up.laz": 1, "007_row4.laz": 3}
    assert {path.name for path in result["output"].iterdir()} == names.keys()
    for name, plot in names.items():
        crop = laspy.read(result["output"] / name)
        assert (
            sorted(crop.serial)
            == order[shapely.intersects_xy(polygons[plot], *xyz[:, :2].T)].tolist()
        )
        np.testing.assert_allclose(crop.xyz, xyz[crop.serial], rtol=0, atol=1e-6)
        assert crop.header.parse_crs().to_epsg() == 32755


@given(st.floats(allow_nan=False, width=32), st.floats(allow_nan=False, width=32))
def test_a_pixel_keeps_the_greater_height_whatever_the_signs(first, second):
    top = max(_rising_bits(first), _rising_bits(second))
    kept, empty = _from_rising_bits(np.array([[top, 0]], np.uint32))[0]
    assert top > 0 and kept == max(first, second) and np.isnan(empty)
