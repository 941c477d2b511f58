import geopandas
import laspy
import numpy as np
import pandas
import pytest
import shapely
from helpers import read_layer, write_las
from pytest import approx
from test_tree_measures import pole

import phytomass
from phytomass import PhytomassError
from phytomass.simulation.samples import sample_stand
from phytomass.trees.scoring import isolation_scores
from phytomass.trees.tree_table import CUT


@pytest.fixture(scope="module")
def stand():
    return sample_stand(0)


@pytest.fixture(scope="module")
def run(stand, tmp_path_factory):
    """With every output. The first plot holds the whole stand, and the second lies far beyond it."""
    folder = tmp_path_factory.mktemp("stand")
    low, high = stand.feet[:, :2].min(axis=0) - 1, stand.feet[:, :2].max(axis=0) + 1
    boxes = [shapely.box(*low, *high), shapely.box(*low, *high + 40)]
    names = "t.gpkg", "c.gpkg", "c.laz", "p.gpkg", "c.csv", "m.obj", "wood.txt", "r.html"
    keys = "output", "crowns", "cloud", "totals", "cylinders", "mesh", "wood", "report"
    result = phytomass.treemass(
        input=write_las(folder / "=s.laz", stand.xyz),
        wood_density=0.5,
        plots=geopandas.GeoDataFrame(geometry=boxes, crs=32755).to_crs(4326),
        **{key: folder / name for key, name in zip(keys, names, strict=True)},
    )
    return result | {"trees": geopandas.read_file(result["output"])}


def ids_found(xyz, folder, **more):
    result = phytomass.treemass(input=xyz, cloud=folder / "c.las", **more)
    return np.array(laspy.read(result["cloud"]).tree), result["output"]


def test_each_tree_of_a_stand_is_found_and_weighed(run, stand):
    trees, cloud = run["trees"], laspy.read(run["cloud"])
    assert cloud.xyz == approx(stand.xyz, abs=1e-3)
    f1, iou = isolation_scores(stand.trees, np.array(cloud.tree))
    assert f1 == 1 and iou > 0.9
    apart = np.linalg.norm(trees.get_coordinates().to_numpy()[:, None] - stand.feet[:, :2], axis=2)
    assert apart.min(axis=1).max() < 0.5
    assert np.abs(trees.wood_vol / stand.volumes[apart.argmin(axis=1)] - 1).mean() < 0.15
    assert trees.agb.to_numpy() == approx(500 * trees.wood_vol)
    assert ((trees.agb_lo < trees.agb) & (trees.agb < trees.agb_hi)).all()
    assert np.median(trees.agb_chave / trees.agb) == approx(1, abs=0.5)
    assert geopandas.read_file(run["crowns"]).area.to_numpy() == approx(trees.crown_area, rel=0.01)


def test_totals_are_on_a_hectare_of_what_was_scanned(run):
    trees, totals = run["trees"], geopandas.read_file(run["totals"])
    assert totals.status.tolist() == ["ok", "partly scanned"]
    hectares = totals.to_crs(32755).area[0] / 10_000
    assert totals.agb_ha[0] == approx(trees.agb.sum() / 1000 / hectares, rel=0.01)
    assert totals.basal_ha[0] == approx((np.pi * trees.dbh**2 / 4).sum() / hectares, rel=0.01)
    assert (totals.trees[0], np.isnan(totals.agb_ha[1])) == (6, True)


def test_the_cylinders_the_mesh_and_the_wood_are_those_of_the_trees(run):
    trees, rows = run["trees"], pandas.read_csv(run["cylinders"])
    volumes = (np.pi * rows.radius**2 * rows.length).groupby(rows.tree).sum()
    assert volumes.to_numpy() == approx(trees.wood_vol, rel=0.002)
    assert (rows.parent < rows.id).all() and set(rows.file) == {"'=s"}
    first = rows[rows.tree == 1].set_index("id")
    heirs = first[first.extension > 0]
    assert (first.parent[heirs.extension].to_numpy() == heirs.index).all()
    lines = [line.split() for line in run["mesh"].read_text().splitlines()]
    corners = np.array([line[1:] for line in lines if line[0] == "v"], float).reshape(-1, 2, 8, 3)
    assert corners[:, 0].mean(axis=1) == approx(rows.filter(like="start.").to_numpy(), abs=1e-3)
    cloud = laspy.read(run["cloud"])
    wood = cloud.xyz[(cloud.tree == 2) & (cloud.wood == 1)]
    assert np.loadtxt(run["wood"] / "=s_2.txt") == approx(wood, abs=1e-4)
    assert "Tree 6" in run["report"].read_text()


def test_trees_stay_whole_across_tiles_and_without_their_ground(stand, tmp_path):
    kept = stand.trees > 0
    xyz, truth = stand.xyz[kept][::3], stand.trees[kept][::3]
    found, _ = ids_found(np.r_[xyz, xyz + [45, 0, 6]], tmp_path, tile_points=20_000)
    f1, iou = isolation_scores(np.r_[truth, truth + 6], found)
    assert f1 == 1 and iou > 0.9


def test_a_stem_whose_foot_is_hidden_is_found(stand, tmp_path):
    kept = (stand.trees != 1) | (stand.xyz[:, 2] > stand.feet[0, 2] + 1.5)
    assert isolation_scores(stand.trees[kept], ids_found(stand.xyz[kept], tmp_path)[0])[0] == 1


def test_a_crown_that_the_scans_edge_cuts_is_flagged(run, stand):
    assert CUT not in run["trees"].status.tolist()
    east = stand.feet[:, 0].max()
    trees = phytomass.treemass(input=stand.xyz[stand.xyz[:, 0] < east + 0.5])["output"]
    assert (trees.status.iloc[-1], CUT in trees.status[:3].tolist()) == (CUT, False)


def test_a_real_handheld_stand_is_isolated(shared, tmp_path):
    cloud = laspy.read(shared / "trees/isolated/handheld.laz")
    f1, iou = isolation_scores(np.array(cloud.tree), ids_found(cloud, tmp_path)[0])
    assert f1 >= 0.9 and iou >= 0.83


@pytest.fixture
def poles(tmp_path):
    """Trees 7 and 12, litter as 0, and a third stem whose id is the declared no-data value."""
    litter = np.random.default_rng(0).uniform(0, [9, 9, 0.5], (500, 3))
    parts = [pole(0.2), pole(0.3, foot=(4, 0, 0)), litter, pole(0.2, foot=(8, 0, 0))]
    cloud = laspy.create(point_format=6)
    cloud.header.scales = np.full(3, 0.001)
    cloud.add_extra_dim(laspy.ExtraBytesParams("treeID", "u2", no_data=[999]))
    cloud.xyz = np.concatenate(parts)
    cloud.treeID = np.repeat([7, 12, 0, 999], list(map(len, parts)))
    cloud.write(tmp_path / "poles.las")
    return tmp_path / "poles.las"


def test_the_users_ids_join_a_table_and_litter_has_no_measures(poles, tmp_path):
    (table := tmp_path / "t.csv").write_text(
        "Tree ID;Species;Wood density (g/cm3)\n007;fagus sylvatica L.;\n12;Quercus nova;\n0;;0,45\n"
    )
    trees = phytomass.treemass(input=poles, tree_field="treeid", table=table)["output"]
    assert trees.tree.tolist() == [0, 7, 12]
    assert trees.status[0].startswith("not a tree") and np.isnan(trees.height[0])
    assert trees.wood_dens[:2].tolist() == [450, 585]
    assert trees.dens_from[2].startswith("mean of Quercus,")


def test_a_stem_map_is_joined_by_place_and_a_tree_with_no_density_has_no_mass(poles):
    table = pandas.DataFrame({"x": [4.6, 30], "y": [0.5, 0], "species": ["Picea abies", "Pinus"]})
    trees = phytomass.treemass(input=poles, table=table)["output"]
    assert trees.agb.notna().tolist() == [False, True, False]
    assert trees.wood_vol.notna().all() and trees.dens_from[0].startswith("none: give")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"wood_density": 12}, "WOOD_DENSITY is 12"),
        ({"species": "beech"}, "scientific name"),
        ({"table": pandas.DataFrame({"tree": [1], "species": ["Acer"]})}, "cannot be joined"),
        ({"table": pandas.DataFrame({"x": [1], "y": [1]})}, "needs a column `species`"),
        ({"table": pandas.DataFrame({"x": [90], "y": [1], "wd": [0.5]})}, "within 2 m"),
        ({"totals": "t.gpkg"}, "TOTALS needs PLOTS"),
    ],
)
def test_mistakes_are_named(values, message, poles):
    with pytest.raises(PhytomassError, match=message):
        phytomass.treemass(input=poles, **values)


def test_bare_ground_has_no_tree():
    with pytest.raises(PhytomassError, match="No tree was found"):
        phytomass.treemass(input=np.random.default_rng(0).uniform(0, [9, 9, 0.03], (20_000, 3)))


def test_leafwoods_summary_has_a_row_for_each_tree_of_a_stand(run, stand, tmp_path):
    phytomass.leafwood(input=write_las(tmp_path / "s.laz", stand.xyz), summary=tmp_path / "s.gpkg")
    assert read_layer(tmp_path / "s.gpkg")["wood_vol"] == approx(run["trees"].wood_vol.to_numpy())


@pytest.mark.parametrize("name", ["tropical_cameroon", "beech", "sparse_maple", "sparse_spruce"])
def test_a_real_tree_is_one_whole_tree(name, shared):
    xyz = laspy.read(shared / f"trees/labelled/{name}.laz").xyz
    [tree] = phytomass.treemass(input=xyz)["output"].itertuples()
    assert tree.n_points > 0.98 * len(xyz) and tree.height == approx(np.ptp(xyz[:, 2]), abs=0.5)


def test_a_sapling_on_its_ground_has_a_height(tree):
    floor = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 0.01], (20_000, 3))
    xyz = np.r_[floor, tree[0] * 2 / tree[0][:, 2].max()]
    assert phytomass.treemass(input=xyz)["output"].height.tolist() == approx([2], abs=0.06)


def test_each_file_of_a_folder_is_joined_by_its_name(tmp_path):
    for name, diameter in (("a", 200), ("b", 300)):
        np.savetxt(tmp_path / f"{name}.txt", 1000 * pole(diameter / 1000))
    table = pandas.DataFrame({"tree": ["b", "a"], "wood_density": [600, 400]})
    trees = phytomass.treemass(input=tmp_path, units="mm", table=table)["output"]
    assert trees.agb.tolist() == approx([400 * 0.157, 600 * 0.353], rel=0.03)
