import json
from dataclasses import replace

import numpy as np
import pdal
import pyproj
import pytest
import rasterio
import shapely
from helpers import UTM, box, column, field, read_csv, read_layer, write_las, write_plots

import phytomass
from phytomass.canopy.traits import TRAITS
from phytomass.lidar.io import las
from phytomass.simulation.cereals import Crop
from phytomass.simulation.crop_scans import BUGGY, DRONE, scan_trial
from phytomass.simulation.surfaces import uneven_slope

PLOTS = [box(0.5, 0.5, 2, 5.5), shapely.affinity.rotate(box(4, 1, 5.5, 5), 25)]


@pytest.fixture
def traits(tmp_path):
    def run(source, plots=PLOTS, plots_crs=32755, **more):
        source = (
            write_las(tmp_path / "cloud.laz", source) if isinstance(source, np.ndarray) else source
        )
        layer = plots and write_plots(tmp_path / "plots.gpkg", plots, plots_crs)
        output = phytomass.plottraits(
            input=source, plots=layer, output=tmp_path / "out.csv", **more
        )["output"]
        return {name: column(output, name) for name in ("n_points", *TRAITS)} | {
            "status": [row["status"] for row in read_csv(output)]
        }

    return run


def assert_same(first, second, tolerance=2e-3):
    for name in ("n_points", *TRAITS):
        np.testing.assert_allclose(
            first[name], second[name], rtol=tolerance, atol=2e-4, err_msg=name
        )


def test_traits_match_brute_force(traits):
    xyz = field()
    result = traits(xyz, [box(1, 1, 3.6, 3.6)])
    inside = xyz[shapely.intersects_xy(box(1, 1, 3.6, 3.6), *xyz[:, :2].T)] - UTM - [1, 1, 0]
    height = inside[:, 2].round(3)
    voxels = np.floor((inside - [0, 0, 0.1]) / 0.13 + 1e-6).clip(None, 19)[height > 0.1]
    layers = np.histogram(height, np.arange(0.1005, 1, 0.01))[0] / len(height)
    expected = {
        "n_points": len(inside),
        "area": 2.6**2,
        "h_mean": height.mean(),
        "h_p95": np.percentile(height, 95),
        "h_max": height.max(),
        "gaps": np.mean(height <= 0.1),
        "prof_3dpi": layers @ np.exp(layers.sum() - layers.cumsum()),
        "vox_3dvi": len(np.unique(voxels, axis=0)) / 20**2,
    }
    assert {name: result[name][0] for name in expected} == pytest.approx(expected, rel=3e-3)


def test_cover_ignores_repeated_returns(traits):
    xyz = field(200_000)
    xyz[xyz[:, 0] > UTM[0] + 2, 2] = UTM[2]
    result = traits(np.r_[xyz, xyz[xyz[:, 0] < UTM[0] + 2]], [box(1, 1, 3, 3)])
    assert result["cover"][0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "form",
    ["feet", "millimetres", "tiles", "copc", "text", "shuffled", "chunked", "degrees", "mercator"],
)
def test_the_same_scan_in_another_form_gives_the_same_traits(form, traits, tmp_path, monkeypatch):
    xyz, path = field(), tmp_path / "other.laz"
    expected, more = traits(xyz), {}
    if form == "feet":  # EPSG:2222 is in feet
        write_las(path, xyz / 0.3048, crs=2222, scale=1e-5)
        more = {"plots": list(shapely.transform(PLOTS, lambda xy: xy / 0.3048)), "plots_crs": 2222}
    elif form == "millimetres":
        write_las(path, xyz * 1000, crs=None, scale=1)
        more = {"units": "mm"}
    elif form == "tiles":
        (path := tmp_path / "tiles").mkdir()
        quarter = (xyz[:, :2] > UTM[:2] + [1.2, 3]) @ [1, 2]
        for tile in range(4):
            write_las(path / f"{tile}.laz", xyz[quarter == tile])
        write_las(
            path / "0.copc.laz", xyz[quarter == 0]
        )  # as QGIS leaves beside a file it has shown
    elif form == "copc":
        path = tmp_path / "other.copc.laz"
        (
            pdal.Reader.las(str(tmp_path / "cloud.laz"))
            | pdal.Writer.copc(str(path), forward="all")
        ).execute()
    elif form == "text":
        np.savetxt(path := tmp_path / "other.xyz", xyz, "%.3f")
    elif form == "shuffled":
        write_las(path, np.random.default_rng(1).permutation(xyz))
    elif form == "chunked":
        write_las(path, xyz, point_format=1)
        monkeypatch.setattr(las, "CHUNK", 7001)
    else:
        crs = 4326 if form == "degrees" else 3857
        move = pyproj.Transformer.from_crs(32755, crs, always_xy=True).transform
        write_las(path, xyz)
        more = {"plots": list(shapely.transform(PLOTS, move, interleaved=False)), "plots_crs": crs}
    assert_same(traits(path, **more), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_shifted_scan_gives_the_same_traits(seed, traits):
    xyz, shift = (
        field(seed=seed),
        np.random.default_rng(seed).uniform(-4e5, 4e5, 3).round() * [1.001, 10, 0.002],
    )
    moved = list(shapely.transform(PLOTS, lambda xy: xy + shift[:2]))
    assert_same(traits(xyz + shift, moved), traits(xyz))


def test_strays_and_noise_do_not_move_heights(traits, tmp_path):
    xyz, rng = field(), np.random.default_rng(2)
    birds = xyz[:60] + np.c_[np.zeros((60, 2)), rng.uniform(2, 40, 60)]
    pits = xyz[60:70] * [1, 1, 0] + np.c_[np.zeros((10, 2)), UTM[2] - rng.uniform(0.5, 5, 10)]
    fog = xyz[:9000] + [0, 0, 0.5]
    classes = np.r_[np.ones(len(xyz) + 71, np.uint8), np.full(9000, 18, np.uint8)]
    dirty = write_las(
        tmp_path / "dirty.laz",
        np.r_[xyz, birds, pits, [UTM + [1e5, 0, 0]], fog],
        classification=classes,
    )
    clean, result = traits(xyz), traits(dirty)
    for name in ("h_mean", "h_p95", "h_max", "volume", "vox_3dvi"):
        np.testing.assert_allclose(result[name], clean[name], rtol=3e-3, err_msg=name)


def test_every_plot_gets_a_row_and_a_reason(traits):
    bow_tie = shapely.Polygon(UTM[:2] + [[1, 1], [3, 3], [3, 1], [1, 3]])
    result = traits(
        field(),
        [box(20, 0, 21, 1), None, box(7, 1, 9, 3), bow_tie, shapely.force_3d(box(1, 1, 3, 3), 5)],
    )
    assert result["status"] == ["no points", "no area", "partly scanned", "ok", "ok"]
    assert np.isnan(result["h_p95"][:3]).all()
    assert result["area"][3:].tolist() == pytest.approx([2, 4])


def test_a_plots_traits_do_not_depend_on_the_others(traits):
    both, alone = traits(field()), traits(field(), PLOTS[1:])
    assert all(both[name][1] == alone[name][0] for name in TRAITS)


@pytest.mark.parametrize("source", ["class 2", "raster", "soil cloud", "found"])
def test_heights_stand_above_a_slope(source, traits, tmp_path):
    level = field()
    xyz, more = level + np.outer(level[:, 0] - UTM[0], [0, 0, 0.2]), {}
    soil = level[:, 2] == UTM[2]
    if source == "class 2":
        xyz = write_las(tmp_path / "c.laz", xyz, classification=np.where(soil, 2, 1))
    elif source == "raster":
        more["terrain"] = tmp_path / "dtm.tif"
        place = rasterio.Affine(1, 0, UTM[0], 0, -1, UTM[1] + 6)
        with rasterio.open(
            more["terrain"], "w", "GTiff", 8, 6, 1, "EPSG:32755", place, "float64"
        ) as raster:
            raster.write(np.tile(UTM[2] + 0.2 * (np.arange(8) + 0.5), (1, 6, 1)))
    elif source == "soil cloud":
        more["terrain"] = write_las(tmp_path / "soil.laz", xyz[soil])
    expected = traits(
        level[~soil] if more else level, terrain=write_las(tmp_path / "flat.laz", level[soil])
    )
    np.testing.assert_allclose(
        traits(xyz[~soil] if more else xyz, **more)["h_p95"], expected["h_p95"], atol=0.003
    )


@pytest.mark.parametrize("scanner", [DRONE, replace(BUGGY, density=6000)], ids=["drone", "buggy"])
def test_terrain_is_found_under_a_closed_canopy_to_two_centimetres(scanner, traits):
    rng = np.random.default_rng(3)
    soil = uneven_slope(rng, 0.08, 0.1)
    plots = list(scan_trial(Crop(tillering=1.3), scanner, (2, 4), soil, rng, alleys=(0.2, 0.4)))
    xyz, polygons = (
        np.concatenate([plot.xyz for plot in plots]),
        shapely.polygons([p.corners for p in plots]),
    )
    heights = xyz[:, 2] - soil(xyz[:, :2])
    truth = [
        np.percentile(heights[shapely.contains_xy(polygon, *xyz[:, :2].T)], 95)
        for polygon in polygons
    ]
    found = traits(xyz + UTM, list(shapely.transform(polygons, lambda xy: xy + UTM[:2])))
    np.testing.assert_allclose(found["h_p95"], truth, atol=0.02)


def test_without_plots_each_file_is_one(tmp_path):
    (folder := tmp_path / "clouds").mkdir()
    for name, height in (("007", 0.4), ("b", 0.9)):
        write_las(folder / f"{name}.laz", field(height=height))
    write_las(folder / "empty.laz", np.empty((0, 3)))
    layer = read_layer(phytomass.plottraits(input=folder, output=tmp_path / "o.gpkg")["output"])
    assert layer["plot"].tolist() == ["007", "b", "empty"]
    np.testing.assert_allclose(layer["h_max"], [0.4, 0.9, np.nan], atol=0.01)
    assert layer["geometry"][0].symmetric_difference(box(0, 0, 8, 6)).area < 0.1


def test_dates_in_one_folder_are_not_merged_unless_asked(traits, tmp_path):
    (folder := tmp_path / "dates").mkdir()
    for seed in (0, 1):
        write_las(folder / f"{seed}.laz", field(seed=seed))
    with pytest.raises(phytomass.PhytomassError, match="dates or duplicates"):
        traits(folder)
    assert traits(folder, merge=True)["density"][0] == pytest.approx(2500, rel=0.03)


def test_millimetres_are_never_taken_for_metres(traits, tmp_path):
    path = write_las(tmp_path / "mm.laz", (field() - UTM) * 1000, crs=None, scale=1)
    with pytest.raises(phytomass.PhytomassError, match="Set UNITS"):
        traits(path, None)


def test_plot_centres_are_refused_with_advice(traits):
    with pytest.raises(phytomass.PhytomassError, match="Buffer"):
        traits(field(), [plot.centroid for plot in PLOTS])


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb"])
def test_input_fields_survive(suffix, tmp_path):
    plots = write_plots(
        tmp_path / "p.gpkg", PLOTS, id=["007", "é"], Status=["sown", "lost"], big=[2**53 + 1, 5]
    )
    output = tmp_path / f"out{suffix}"
    phytomass.plottraits(input=write_las(tmp_path / "c.laz", field()), plots=plots, output=output)
    layer = read_layer(output)
    assert [layer[name].tolist() for name in ("id", "Status_1", "status")] == [
        ["007", "é"],
        ["sown", "lost"],
        ["ok", "ok"],
    ]
    assert layer["big"].tolist() == [2**53 + 1, 5]
    assert shapely.equals_exact(
        shapely.normalize(layer["geometry"]), shapely.normalize(PLOTS), 1e-6
    ).all()


def test_formulas_stay_text_in_a_csv(tmp_path):
    plots = write_plots(
        tmp_path / "p.gpkg", PLOTS, plot=["=cmd|' /c calc'!A0", "007"], dose=["-N", '@a,"b"']
    )
    phytomass.plottraits(
        input=write_las(tmp_path / "c.laz", field()), plots=plots, output=tmp_path / "o.csv"
    )
    rows = [(row["plot"], row["dose"]) for row in read_csv(tmp_path / "o.csv")]
    assert rows == [("'=cmd|' /c calc'!A0", "-N"), ("007", '\'@a,"b"')]


def test_a_header_without_bounds_costs_no_precision(traits, tmp_path):
    path = write_las(tmp_path / "a.laz", field())
    expected, content = traits(path, None), bytearray(path.read_bytes())
    content[179:227] = bytes(48)
    path.write_bytes(content)
    assert_same(traits(path, None), expected, 0.01)


def test_a_circle_drawn_as_a_curve_is_a_plot(tmp_path):
    x, y = UTM[:2] + 3
    ring = f"CURVEPOLYGON(CIRCULARSTRING({x - 1} {y},{x + 1} {y},{x - 1} {y}))"
    (tmp_path / "p.csv").write_text(f'WKT,plot\n"{ring}",a\n')
    phytomass.plottraits(
        input=write_las(tmp_path / "c.laz", field()),
        plots=tmp_path / "p.csv",
        output=tmp_path / "o.csv",
    )
    assert column(tmp_path / "o.csv", "area") == pytest.approx(np.pi, rel=0.01)


def test_plots_with_no_fields_at_all(tmp_path):
    plots = {"type": "Feature", "properties": {}, "geometry": box(1, 1, 2, 3).__geo_interface__}
    (tmp_path / "p.geojson").write_text(json.dumps(plots))
    cloud = write_las(tmp_path / "c.laz", field(), crs=None)
    phytomass.plottraits(input=cloud, plots=tmp_path / "p.geojson", output=tmp_path / "o.csv")
    assert column(tmp_path / "o.csv", "area") == pytest.approx(2)
