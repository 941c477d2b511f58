"""Whole areas: a made-up forest whose mass is ten times its height, with clearings."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from helpers import UTM, read_layer, write_las
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import phytomass
from phytomass import arrays
from phytomass.canopy.bionet_readings import plot_readings, windows_of
from phytomass.canopy.cells import cut_into_cells
from phytomass.canopy.prediction import BiomassModel
from phytomass.canopy.sums import BARE, NO_TERRAIN, CellMasses, mean_mass
from phytomass.lidar import blocks
from phytomass.lidar.plot_clouds import PlotCloud
from phytomass.models.bionet.storage import to_network

SIDE = 30.0


def forest(height, rng, size=(SIDE, SIDE)):
    xy = rng.uniform(0, size, (int(4 * np.prod(size)), 2))
    crowns = 1 + 0.1 * np.sin(xy @ [0.7, 0.3]) + 0.1 * np.sin(xy @ [-0.2, 0.8])
    depth = rng.random(len(xy))
    return np.c_[xy, height * crowns * depth**0.3 * (depth > 0.2) + rng.normal(0, 0.03, len(xy))]


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    heights = rng.uniform(12, 30, 30)
    masses = 10 * heights * rng.normal(1, 0.08, 30)
    return arrays.calibrate([forest(height, rng) for height in heights], masses, unit="Mg/ha")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """On a slope, in two tiles: 100 m of forest, a clearing of 70 m, and 80 m of lower forest."""
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("survey")
    strips = (25, 0, 100), (0, 100, 70), (15, 170, 80)
    xyz = np.concatenate([forest(h, rng, (wide, 130)) + [west, 0, 0] for h, west, wide in strips])
    classes = np.where(xyz[:, 2] < 0.2, 2, 1)
    xyz[:, 2] += 0.1 * xyz[:, 0]
    for name, own in (("south", xyz[:, 1] < 50), ("north", xyz[:, 1] >= 50)):
        write_las(folder / f"{name}.laz", xyz[own] + UTM, classification=classes[own])
    return folder


def areas(*boxes):
    shapes = [shapely.box(*np.add(box, np.tile(UTM[:2], 2))) for box in boxes]
    return geopandas.GeoDataFrame(geometry=shapes, crs=32755)


def mapped(survey, model, folder, **more):
    polygons = areas((0, 0, 250, 130), (125, 10, 145, 120), (200, 0, 400, 130), (70, 0, 100, 130))
    files = {"output": folder / "m.tif", "totals": folder / "t.gpkg"}
    phytomass.biomassmap(input=survey, model=model, areas=polygons, **files, **more)
    with rasterio.open(files["output"]) as raster:
        return read_layer(files["totals"]), raster.read(masked=True), raster.transform


TOTAL = (250 * 100 + 150 * 80) * 130 / 1e4


@pytest.mark.parametrize("cell", [None, 100])
def test_a_total_counts_clearings_as_zero(survey, model, tmp_path, cell):
    totals, _, _ = mapped(survey, model, tmp_path, cell=cell)
    assert totals["total"][0] == approx(TOTAL, rel=0.06)
    assert totals["total_lo"][0] < TOTAL < totals["total_hi"][0]
    assert totals["agb"][3] == approx(250, rel=0.08)  # it ends at the clearing, within a cell
    assert totals["total_unit"][0] == "Mg"
    assert np.isnan(totals["total"][2]) and totals["predicted"][2] == approx(0.25, abs=0.02)


def test_the_map_lies_on_the_survey_whatever_its_blocks(survey, model, tmp_path, monkeypatch):
    totals, bands, transform = mapped(survey, model, tmp_path)
    row, column = rasterio.transform.rowcol(
        transform, UTM[0] + np.array([40, 135]), [UTM[1] + 70] * 2
    )
    assert bands[0, row, column].tolist() == [approx(250, rel=0.06), 0]
    assert (bands[3, row[1], column[1]], totals["total"][1]) == (BARE, 0)
    monkeypatch.setattr(blocks, "BLOCK_POINTS", 20_000)
    np.testing.assert_allclose(mapped(survey, model, tmp_path)[1][0], bands[0], rtol=0.02)


def test_the_models_own_error_does_not_average_away(model):
    predictor, count = BiomassModel.load(model).calibrated, 10_000
    cells = CellMasses(
        *np.empty((2, count)), np.full(count, 200.0), np.full(count, 40.0), np.zeros(count)
    )
    mean, margin, share = mean_mass(cells, np.ones(count), count, predictor)
    assert (mean, share) == (approx(200), 1)
    assert 40 / np.sqrt(30) < margin < 40 / 2  # thirty cuts cannot fix the mean any better


def test_a_large_polygon_is_added_up_from_cells(survey, model):
    [row] = phytomass.biomass(input=survey, plots=areas((0, 0, 250, 130)), model=model)[
        "output"
    ].itertuples()
    assert row.agb * row.area / 1e4 == approx(TOTAL, rel=0.06)


def test_land_beyond_the_terrain_has_no_mass_but_the_rest_has(survey, model, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_POINTS", 20_000)
    xy = np.random.default_rng(0).uniform([-2, -2], [70, 132], (40_000, 2))
    west = write_las(tmp_path / "soil.laz", np.c_[xy, 0.1 * xy[:, 0]] + UTM)
    _, bands, _ = mapped(survey, model, tmp_path, terrain=west)
    assert (bands[0, 2, 0], bands[3, 2, 7]) == (approx(250, rel=0.06), NO_TERRAIN)


def test_bionet_reads_a_round_plot_as_it_does_a_square_one(model):
    network, stand = to_network(model), forest(20, np.random.default_rng(3)).astype(np.float32)
    masses = []
    for outline in (shapely.box(0, 0, SIDE, SIDE), shapely.Point(15, 15).buffer(15)):
        points = stand[shapely.contains_xy(outline, *stand[:, :2].T)]
        plot = PlotCloud(points, outline, len(points), np.eye(2), np.zeros(2))
        masses.append(plot_readings(network, [windows_of(plot, network.architecture)])[0][0, 0])
    assert masses[1] == approx(masses[0], rel=0.02)


def test_cells_far_smaller_than_the_training_plots_are_refused(survey, model, tmp_path):
    with pytest.raises(phytomass.PhytomassError, match="Set CELL to 30"):
        mapped(survey, model, tmp_path, cell=5)


@given(st.floats(1, 50), st.floats(1, 50), st.floats(2, 400))
def test_cells_share_out_all_of_a_plot(width, length, area):
    outline = shapely.Polygon([(0, 0), (width, 0), (0, length)])
    points = (np.random.default_rng(0).random((500, 3)) * [width, length, 1]).astype(np.float32)
    points = points[shapely.contains_xy(outline, *points[:, :2].T)]
    cells = cut_into_cells(PlotCloud(points, outline, len(points), np.eye(2), np.zeros(2)), area)
    assert sum(cell.outline.area for cell in cells) == approx(outline.area)
    back = np.concatenate([cell.points[:, :2] + cell.corner for cell in cells])
    np.testing.assert_allclose(np.sort(back, axis=0), np.sort(points[:, :2], axis=0), atol=1e-4)
