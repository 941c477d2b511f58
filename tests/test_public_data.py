"""Real files from ../shared. These skip in a checkout without it."""

import laspy
import numpy as np
import pdal
import pytest
import rasterio
import shapely
from helpers import ROOT, column, qgis_process, read_csv, read_layer

import phytomass
from phytomass.trials.table_files import read_table

FORMATS = ROOT.parent / "shared/data/formats"
CLOUDS = [
    line.split("\t")[0]
    for line in (
        (FORMATS / "MANIFEST.tsv").read_text().splitlines()[1:] if FORMATS.is_dir() else []
    )
    if "efi_plot" not in line.split("\t")[0]
]
REFUSED = {
    "no-points.las": "no points",
    "epsg_4326.las": "degrees",
    "mvk-thin.las": "contradicts itself.*UNITS",
    "simple-laszip-compressor-version-1.2r0.laz": "unchunked",
}


def independent_points(path):
    if path.suffix in (".las", ".laz"):
        return laspy.read(path).xyz
    if path.suffix == ".xyz":
        return np.loadtxt(path)
    if path.suffix == ".vpc":
        return np.concatenate(
            [
                laspy.read(path.parents[1] / "laz" / name).xyz
                for name in ("autzen_trim.laz", "simple.laz")
            ]
        )
    pipeline = pdal.Reader(str(path)).pipeline()
    pipeline.execute()
    points = np.concatenate(pipeline.arrays)
    return np.c_[points["X"], points["Y"], points["Z"]]


@pytest.mark.parametrize("name", CLOUDS, ids=lambda name: name.rpartition("/")[2])
def test_every_format(name, shared, tmp_path):
    path = FORMATS / name
    if path.name in REFUSED:
        for algorithm, output in ((phytomass.leafwood, "o.laz"), (phytomass.birdseye, "o.tif")):
            with pytest.raises(phytomass.PhytomassError, match=REFUSED[path.name]):
                algorithm(input=path, output=tmp_path / output)
        return
    expected = independent_points(path)
    result = laspy.read(
        phytomass.leafwood(input=path, passes=1, output=tmp_path / "o.laz")["output"]
    )
    in_order = (lambda xyz: np.sort(xyz, axis=0)) if path.name == "ept.json" else np.asarray
    np.testing.assert_allclose(in_order(result.xyz), in_order(expected), rtol=0, atol=1e-4)
    phytomass.birdseye(input=path, bands="surface,height", output=tmp_path / "o.tif")
    usable = expected[~np.isin(result.classification, (7, 18)) & ~np.array(result.withheld, bool)]
    with rasterio.open(tmp_path / "o.tif") as raster:
        assert raster.read(1, masked=True).max() == pytest.approx(usable[:, 2].max(), abs=0.01)
        assert (
            shapely.box(*raster.bounds).buffer(1e-3).covers(shapely.multipoints(usable[::50, :2]))
        )


def test_amazon_plots_get_exactly_their_files_points_through_qgis(shared, tmp_path):
    (folder := tmp_path / "ana").mkdir()
    for path in (shared / "forest/plots").glob("ANA_A01_*"):
        (folder / path.name).symlink_to(path)
    plots = shared / "forest/ANA_A01_plots.geojson"
    assert (
        "Set CRS"
        in qgis_process("plottraits", INPUT=folder, PLOTS=plots, OUTPUT=tmp_path / "t.csv").stderr
    )
    assert (
        qgis_process(
            "plottraits", INPUT=folder, PLOTS=plots, CRS="EPSG:31981", OUTPUT=tmp_path / "t.csv"
        ).results["MEASURED"]
        == 20
    )
    for row in read_csv(tmp_path / "t.csv"):
        assert int(row["n_points"]) == laspy.open(folder / f"{row['plot']}.laz").header.point_count


def test_an_amazon_raster_equals_pdals_through_qgis(shared, tmp_path):
    cloud = shared / "forest/plots/ANA_A01_1.laz"
    (
        pdal.Reader.las(str(cloud))
        | pdal.Writer.gdal(
            str(tmp_path / "pdal.tif"), resolution=1, output_type="max", binmode=True
        )
    ).execute()
    qgis_process(
        "birdseye",
        INPUT=cloud,
        CRS="EPSG:31981",
        RESOLUTION=1,
        BANDS="surface",
        OUTPUT=tmp_path / "o.tif",
    )
    with rasterio.open(tmp_path / "o.tif") as ours, rasterio.open(tmp_path / "pdal.tif") as theirs:
        assert ours.transform.almost_equals(theirs.transform)
        np.testing.assert_allclose(ours.read(), theirs.read(), atol=1e-4)


def test_the_real_wheat_plot(shared, tmp_path):
    with pytest.raises(phytomass.PhytomassError, match="UNITS"):
        phytomass.biomass(input=shared / "wheat/1-1-1-b.pcd", output=tmp_path / "b.csv")
    phytomass.biomass(input=shared / "wheat/1-1-1-b.pcd", units="mm", output=tmp_path / "b.csv")
    assert column(tmp_path / "b.csv", "h_p95") == pytest.approx(0.44, abs=0.01)
    assert column(tmp_path / "b.csv", "h_max") < 0.7  # its strays reach 1.62 m
    assert 15 < column(tmp_path / "b.csv", "agb_rel") < 70


def test_the_savanna_clips(shared, tmp_path):
    phytomass.plottraits(
        input=shared / "grass", plots=shared / "grass/plots_5m.shp", output=tmp_path / "t.csv"
    )
    heights = column(tmp_path / "t.csv", "h_p95")
    assert (len(heights), np.isfinite(heights).sum()) == (98, 2)
    assert 0.1 < np.nanmin(heights) <= np.nanmax(heights) < 2


def test_ground_found_on_real_terrain_is_near_its_class_2(shared, tmp_path):
    cloud = laspy.read(classified := FORMATS / "lidR/inst/extdata/Topography.laz")
    cloud.classification[:] = 1
    cloud.write(tmp_path / "bare.laz")
    terrains = []
    for source in (classified, tmp_path / "bare.laz"):
        with rasterio.open(
            phytomass.birdseye(
                input=source, bands="terrain", resolution=2, output=tmp_path / "t.tif"
            )["output"]
        ) as raster:
            terrains.append(raster.read(1, masked=True))
    assert np.percentile(np.abs(terrains[0] - terrains[1]).compressed(), 90) < 0.5


@pytest.mark.parametrize(
    ("name", "wanted", "first"),
    [
        ("fieldData.csv", "weight", "4.25"),
        ("training_sample.csv", "plot", "0101"),
        ("upload_phenotypin_spreadsheet.xlsx", "plot_name", "test_trial21"),
    ],
)
def test_real_field_books(name, wanted, first, shared):
    assert read_table(shared / "trials" / name, [wanted]).values(wanted)[0] == first


def test_the_real_88_plot_layout_is_rebuilt_from_its_corners(shared, tmp_path):
    real = read_layer(shared / "trials/ndsu_shp.shp")["geometry"]
    vertices = shapely.get_coordinates(real).reshape(88, 5, 2)[:, :4]
    centres = vertices.mean(axis=1)
    across, along = (
        side / np.linalg.norm(side)
        for side in (vertices[0, 1] - vertices[0, 0], vertices[0, 3] - vertices[0, 0])
    )
    places = [
        (np.cumsum(np.diff(np.sort(centres @ axis), prepend=-1e9) > 0.7) - 1)
        for axis in (across, along)
    ]
    rows, ranges = (place.max() + 1 for place in places)
    flat = vertices.reshape(-1, 2)
    corners = [
        flat[np.argmax(flat @ (across * u + along * v))]
        for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))
    ]
    width, length = (
        np.linalg.norm(vertices[:, side] - vertices[:, 0], axis=1).mean() for side in (1, 3)
    )
    result = phytomass.plotgrid(
        coordinates=" ".join(f"{x},{y}" for x, y in corners),
        crs="EPSG:32614",
        ranges=ranges,
        rows=rows,
        width=width,
        length=length,
        output=tmp_path / "g.gpkg",
    )
    ours = read_layer(result["output"])["geometry"]
    misses = shapely.hausdorff_distance(real[:, None], ours).min(axis=1)
    # Two places are empty, and the drawn plots lean 0.6° from their own columns.
    assert (len(ours), misses.max() < 0.08) == (90, True)
