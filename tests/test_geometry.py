import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from phytomass.canopy.traits import voxel_index
from phytomass.compute.buckets import Buckets
from phytomass.lidar import cells as cells_module
from phytomass.lidar.cells import Cells
from phytomass.lidar.cloud import Chunk
from phytomass.lidar.io.writing import file_names
from phytomass.lidar.membership import PlotIndex
from phytomass.lidar.plot_clouds import PlotCloud
from phytomass.lidar.plots import parts_within, trim
from phytomass.lidar.tiling import Tiler
from phytomass.trees.circles import fit_circles

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 12))
def test_membership_matches_shapely_by_brute_force(seed, count):
    rng = np.random.default_rng(seed)
    scribbles = shapely.polygons(
        rng.uniform(0, 6, (count, 7, 2)) + rng.uniform(0, 10, (count, 1, 2))
    )
    polygons = shapely.make_valid(scribbles, method="structure", keep_collapsed=False)
    polygons = np.r_[
        shapely.difference(polygons, shapely.Point(8, 8).buffer(1)), [shapely.Polygon()]
    ]
    xy = rng.uniform(-1, 17, (3000, 2))
    expected = np.argwhere(shapely.intersects_xy(polygons, xy[:, :1], xy[:, 1:]))
    assert np.column_stack(PlotIndex(polygons).pairs(xy)).tolist() == expected.tolist()


def test_a_point_on_a_shared_edge_is_in_both_plots():
    index = PlotIndex(np.array([shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)]))
    points, plots = index.pairs(np.array([[1, 0.5], [2, 1], [2.001, 1]]))
    assert (points.tolist(), plots.tolist()) == ([0, 0, 1], [0, 1, 1])


@given(st.floats(0, 180))
def test_borders_follow_the_plot_at_any_bearing(degrees):
    plot = shapely.affinity.rotate(shapely.box(0, 0, 1.5, 6), degrees)
    assert trim(plot, 0.25, 1).area == pytest.approx(1 * 4, rel=0.01)
    assert trim(plot, -0.25, None).area == pytest.approx(1 * 5.5)


@given(seeds, st.sampled_from([0, 3000, 10**9]), st.sampled_from([5, 2**40]))
def test_buckets_return_each_keys_rows_in_order(seed, budget, spread):
    rng = np.random.default_rng(seed)
    keys = rng.choice(rng.integers(spread, size=5), 1000)
    rows, buckets = rng.random(1000), Buckets(float, budget)
    for part in np.array_split(np.arange(1000), 7):
        buckets.add(keys[part], rows[part])
    for key, count in zip(*buckets.counts(), strict=True):
        assert buckets.fetch(key).tolist() == rows[keys == key].tolist()
        assert count == (keys == key).sum()
    assert len(buckets.fetch(-1)) == 0


@given(seeds, st.integers(500, 5000))
def test_tiles_own_each_point_once_and_buffer_it_by_a_metre(seed, most):
    xyz = np.random.default_rng(seed).normal(0, 6, (5000, 3))
    tiler = Tiler()
    for part in np.array_split(np.arange(len(xyz)), 3):
        tiler.add(xyz[part], part)
    tiles = list(tiler.tiles(most))
    assert sorted(np.concatenate([tile.own for tile in tiles])) == list(range(len(xyz)))
    for tile in tiles:
        assert (tile.xyz[: len(tile.own)] == xyz[tile.own]).all()
        near = np.abs(xyz[:, None, :2] - xyz[tile.own[::20], :2]).max(axis=2).min(axis=1) < 0.99
        assert set(xyz[near, 2]) <= set(tile.xyz[:, 2])


@pytest.mark.parametrize("limit", [2_000_000, 500])
def test_cells_hold_the_lowest_points_however_they_are_chunked(limit, monkeypatch):
    monkeypatch.setattr(cells_module, "MOST_CELLS", limit)
    xyz = np.random.default_rng(0).uniform(-20, 20, (30_000, 3))
    cells = Cells(len(xyz))
    for part in np.array_split(xyz, 5):
        cells.add(Chunk(None, part, np.zeros(len(part), np.uint8)))
    cells.finish()
    rows = cells.rows_at(xyz, np.zeros(2))
    assert cells.count <= limit
    assert (np.abs(xyz[:, :2] - cells.centres[rows]) <= 0.501 * cells.size).all()
    assert cells.lowest[:, 2].tolist() == [xyz[rows == row, 2].min() for row in range(cells.count)]


@given(
    st.lists(st.text(max_size=8) | st.sampled_from(["../a", "A", "a", "con", ".", ""]), max_size=8)
)
def test_file_names_are_distinct_and_stay_in_their_folder(ids):
    names = file_names(ids)
    assert len({name.casefold() for name in names}) == len(ids)
    assert not any(name.startswith(".") or set(name) & set("/\\:\0") for name in names)


@given(seeds, st.floats(0.1, 1.5))
def test_diameter_of_a_half_seen_stem_beside_a_twig(seed, diameter):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, np.pi, 300)
    bark = np.c_[np.cos(angle), np.sin(angle)] * diameter / 2 + rng.normal(0, 0.003, (300, 2))
    twig = np.c_[np.linspace(diameter / 2, 2, 60), np.zeros(60)]
    points = np.c_[rng.permutation(np.r_[bark, twig]), rng.uniform(0, 0.2, 360)]
    circles = fit_circles(points[None], np.ones((1, 360), bool), np.array([[0, 0, 1.0]]), 0.003)
    assert 2 * circles.radii[0] == pytest.approx(diameter, abs=0.012, rel=0.02)


@given(seeds, st.sampled_from([0.001, 0.1, 3]))
def test_an_outline_of_many_vertices_holds_and_divides_as_shapely_says(seed, roughness):
    rng, angles = np.random.default_rng(seed), np.linspace(0, 6.28, 600)
    radii = 5 + np.sin(5 * angles) + rng.uniform(0, roughness, 600)
    outline = shapely.Polygon(radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])
    xy = np.r_[rng.uniform(-9, 9, (3000, 2)), shapely.get_coordinates(outline)]
    inside = np.flatnonzero(shapely.intersects_xy(outline, *xy.T))
    assert PlotIndex(np.array([outline])).pairs(xy)[0].tolist() == inside.tolist()
    boxes = np.tile(np.indices((5, 4)).reshape(2, -1).T * 3.0 - 7, 2) + [0, 0, 3, 3]
    expected = shapely.area(shapely.intersection(shapely.box(*boxes.T), outline))
    np.testing.assert_allclose(shapely.area(parts_within(outline, boxes)), expected, atol=1e-9)


@given(seeds, st.sampled_from([0.002, 0.02, 0.5]))
def test_voxels_are_counted_as_a_set_would(seed, voxel):
    cells = np.random.default_rng(seed).integers(0, [40, 20, 90], (2000, 3))
    size = voxel * np.array([40, 20]) * (100 if voxel < 0.01 else 1)  # too many for a grid of bits
    plot = PlotCloud(np.float32((cells + 0.5) * voxel), shapely.box(0, 0, *size), 0, None, None)
    voxels, columns = ({*map(tuple, each)} for each in (cells[cells[:, 2] >= 3], cells[:, :2]))
    assert voxel_index(plot, voxel, 3 * voxel) == len(voxels) / len(columns)
