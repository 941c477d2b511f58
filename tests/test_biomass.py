import itertools
from dataclasses import replace

import laspy
import numpy as np
import pytest
import rasterio
import shapely
import torch
from helpers import UTM, box, column, field, read_csv, read_layer, write_las, write_plots

import phytomass
from phytomass import arrays
from phytomass.canopy.calibration.linear import _solve, best_line
from phytomass.canopy.calibration.training import Method, calibrate
from phytomass.canopy.calibration.validation import assign_folds, cross_validate
from phytomass.canopy.measuring import MeasuredPlot
from phytomass.canopy.predictors import PREDICTORS
from phytomass.models.bionet.architecture import PAPER, Architecture
from phytomass.models.bionet.inference import describe_windows
from phytomass.models.bionet.network import BioNet
from phytomass.models.bionet.training import Example, Recipe, earth_movers_distance, train
from phytomass.models.bionet.windows import cut_windows
from phytomass.models.files import BUNDLED, load_model_file


def test_emd_is_the_best_of_all_matchings():
    first, second = torch.rand(2, 1, 5, 3, generator=torch.Generator().manual_seed(0))
    best = min(
        (first[0] - second[0, list(order)]).norm(dim=1).mean()
        for order in itertools.permutations(range(5))
    )
    assert earth_movers_distance(first, second) == pytest.approx(best, abs=1e-5)


def test_windows_keep_metres_and_ignore_order():
    points = (field(size=(1.2, 4)) - UTM).astype(np.float32)
    windows, again = (
        cut_windows(each, np.array([1.2, 4]), 1.0, 256, 16)
        for each in (points, points[::-1].copy())
    )
    assert windows.points.shape == (4, 256, 3)
    assert (windows.points == again.points).all()
    assert windows.points[:, 192, 2] == pytest.approx(np.quantile(points[:, 2], 0.75**2), abs=0.02)
    assert windows.images[:, 0].max() == pytest.approx(points[:, 2].max(), abs=0.001)


@pytest.mark.parametrize(
    "architecture",
    [
        Architecture(),
        Architecture(fusion="cpr"),
        Architecture(fusion="concatenate"),
        Architecture(completion=False),
        PAPER,
    ],
)
def test_every_module_learns(architecture):
    network = BioNet(architecture, torch.rand(architecture.points, 3))
    estimate = network(
        torch.rand(2, architecture.points, 3),
        torch.rand(2, 4, architecture.pixels, architecture.pixels),
    )
    estimate.mass.sum().backward()
    silent = {
        name.split(".")[0]
        for name, weight in network.named_parameters()
        if weight.grad is None or not weight.grad.any()
    }
    assert silent == (set() if architecture.completion else {"plain"})
    assert estimate.added.shape[1] == architecture.points * architecture.completion


def test_bionet_learns_mass_from_scratch():
    torch.manual_seed(0)
    heights = np.linspace(0.3, 1.2, 16)
    clouds = [
        (field(2000, (1, 1), height, seed) - UTM).astype(np.float32)
        for seed, height in enumerate(heights)
    ]
    plots = [cut_windows(cloud, np.ones(2), 1.0, 256, 16) for cloud in clouds]
    network = BioNet(Architecture())
    train(network, list(map(Example, plots[::2], heights[::2])), replace(Recipe(), steps=120))
    predicted = [readings[0, 0] for readings in describe_windows(network, plots[1:-1:2])]
    np.testing.assert_allclose(predicted, heights[1:-1:2], atol=0.08)


def test_a_hundred_cuts_keep_the_bundled_network():
    heights = np.random.default_rng(0).uniform(0.3, 1.2, 120)
    plots = [field(2000, (1, 1), height, seed) - UTM for seed, height in enumerate(heights)]
    model = arrays.calibrate(plots[:100], 1000 * heights[:100], predictor="bionet")
    bundled = load_model_file(BUNDLED / "biomass.safetensors", "biomass").arrays
    np.testing.assert_equal(dict(model.arrays), dict(bundled))
    predicted = arrays.predict(model, plots[100:])
    np.testing.assert_allclose(predicted["agb"], 1000 * heights[100:], atol=30)
    assert np.isfinite(predicted["agb_rel"]).all()


def test_closed_form_group_errors_match_refitting():
    rng = np.random.default_rng(0)
    x, y, groups = rng.random((20, 2)), rng.random(20), np.arange(20) // 3
    design = np.c_[x, np.ones(20)]
    misses = [
        y[groups == g]
        - design[groups == g] @ np.linalg.lstsq(design[groups != g], y[groups != g])[0]
        for g in range(7)
    ]
    assert _solve(x, y, groups, np.zeros(2))[1] == pytest.approx(
        np.mean(np.concatenate(misses) ** 2), rel=1e-4
    )


def test_groups_stay_in_one_fold():
    groups = np.random.default_rng(0).integers(9, size=60)
    folds = assign_folds(groups, 5, seed=1)
    assert set(folds) == set(range(5))
    assert all(len(set(folds[groups == group])) == 1 for group in range(9))


def test_no_plots_own_fold_enters_its_validated_prediction():
    rng = np.random.default_rng(0)
    x, rows = rng.random((30, 4)), np.arange(30)
    y, folds = x.sum(axis=1), assign_folds(rows, 5, 0)

    def validate(measured):
        def fit_each(masks):
            return [
                np.column_stack([best_line(x[m], measured[m], rows[m], [c])(x) for c in range(4)])
                for m in masks
            ]

        return cross_validate(fit_each, measured, folds, np.ones(4), np.ones(4, bool)).blend

    honest, poisoned = validate(y), validate(np.where(folds == 2, 50 * x[:, 3], y))
    assert (honest[folds == 2] == poisoned[folds == 2]).all()
    assert (honest[folds != 2] != poisoned[folds != 2]).all()


def test_a_calibrated_model_beats_the_mean_on_a_new_trial(calibrated, tmp_path):
    other = phytomass.sampledata(output=tmp_path / "other", ranges=2, rows=8, seed=5)["output"]
    outputs = {"output": tmp_path / "b.gpkg", "raster": tmp_path / "b.tif"}
    phytomass.biomass(
        input=other / "trial.laz", plots=other / "plots.gpkg", model=calibrated["output"], **outputs
    )
    layer = read_layer(outputs["output"])
    # One plot is half as heavy again as any that was cut, and its canopy has closed.
    is_ok = np.isfinite(layer["agb"])
    assert is_ok.sum() >= 14
    layer = {
        name: layer[name][is_ok] for name in ("true_agb", "agb", "agb_lo", "agb_hi", "agb_unit")
    }
    truth, mass = layer["true_agb"], layer["agb"]
    assert np.abs(mass - truth).mean() < 0.75 * np.abs(truth - truth.mean()).mean()
    assert ((layer["agb_lo"] < mass) & (mass < layer["agb_hi"])).all()
    assert set(layer["agb_unit"]) == {"g/m2"}
    with rasterio.open(outputs["raster"]) as raster:
        assert raster.read(1, masked=True).mean() == pytest.approx(mass.mean(), rel=0.01)


def test_the_interval_holds_nine_cuts_in_ten():
    """Thirty trials, each calibrated on 40 plots and tried on 100 more. Errors grow with the mass."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        heights = rng.uniform(0.3, 1.2, 140)
        masses = 1000 * heights + rng.normal(0, 80 * heights**0.5)
        plots = [
            MeasuredPlot("ok", 1, False, False, None, None, None, dict.fromkeys(PREDICTORS, height))
            for height in heights
        ]
        for plot in plots:
            plot.values |= {"density": 1, "area": 1}
        predictor = calibrate(plots[:40], masses[:40], Method(predictor="classical")).predictor
        mass, margin = np.array([predictor.predict(plot.values) for plot in plots[40:]]).T
        covered.append(np.mean(np.abs(mass - masses[40:]) <= margin))
    assert 0.87 < np.mean(covered) < 0.94


def test_a_plots_mass_does_not_depend_on_the_others(trial, calibrated, tmp_path):
    few = write_plots(tmp_path / "few.gpkg", read_layer(trial["plots"])["geometry"][[9, 2]])
    masses = [
        column(
            phytomass.biomass(
                input=trial["input"],
                plots=plots,
                model=calibrated["output"],
                output=tmp_path / "b.csv",
            )["output"],
            "agb",
        )
        for plots in (trial["plots"], few)
    ]
    np.testing.assert_allclose(masses[1], masses[0][[9, 2]], rtol=1e-5)


def test_without_a_model_there_is_an_index_and_no_mass(trial, tmp_path):
    output = phytomass.biomass(**trial, output=tmp_path / "b.csv")["output"]
    assert np.isnan(column(output, "agb")).all()
    assert np.corrcoef(column(output, "agb_rel"), column(output, "true_agb"))[0, 1] > 0.7


def test_seedlings_and_trees_are_refused(calibrated, tmp_path):
    seedlings = phytomass.sampledata(output=tmp_path / "young", ranges=1, rows=3, stage=0.1)[
        "output"
    ]
    forest = write_las(tmp_path / "forest.laz", field(size=(30, 30), height=25))
    for source, model in (
        (seedlings / "trial.laz", calibrated["output"]),
        (forest, calibrated["output"]),
        (forest, None),
    ):
        (row,) = read_csv(
            phytomass.biomass(input=source, model=model, output=tmp_path / "b.csv")["output"]
        )
        assert (row["agb"], row["status"][:26]) == ("", "outside the training range")


def test_training_across_dates_from_a_field_book(tmp_path, caplog):
    polygons = [box(x, 0.5, x + 0.8, 5.5) for x in range(8)]
    plots = write_plots(tmp_path / "p.gpkg", polygons, plot=["<script>", *map(str, range(2, 9))])
    lines = ["Cuts", "Plot;Scan;Stage;Mass"]
    for date, height in (("may.laz", 0.3), ("july.laz", 0.9)):
        xyz = field(height=height)
        xyz[:, 2] = UTM[2] + (xyz[:, 2] - UTM[2]) * (1 + np.floor(xyz[:, 0] - UTM[0]) / 20)
        write_las(tmp_path / date, xyz)
        ids = ["<script>", *(f"00{n}" for n in range(2, 10))]
        lines += [
            f"{name};{date};{height};{10 * height * (1 + x / 20):.2f}".replace(".", ",").replace(
                ",laz", ".laz"
            )
            for x, name in enumerate(ids)
        ]
    (tmp_path / "book.csv").write_text("\r".join(lines))
    result = phytomass.trainbiomass(
        input=tmp_path,
        plots=plots,
        table=tmp_path / "book.csv",
        measured="mass",
        cloud_field="scan",
        factors="stage",
        unit="<t>/ha",
        predictor="classical",
        output=tmp_path / "m.safetensors",
    )
    assert (result["plots_used"], result["rmse"] < 0.1) == (16, True)
    assert "match no plot: 009" in caplog.text
    report = result["report"].read_text()
    assert "&lt;script&gt;" in report and "<script>" not in report and "<t>" not in report
    assert "No LiDAR: the mean by stage" in report
    assert "Each date by itself" in report and "may.laz" in report
    phytomass.biomass(
        input=tmp_path / "july.laz", plots=plots, model=result["output"], output=tmp_path / "b.csv"
    )
    np.testing.assert_allclose(
        column(tmp_path / "b.csv", "agb"), 9 * (1 + np.arange(8) / 20), rtol=0.02
    )


def test_training_from_a_folder_of_plots(trial, samples, tmp_path):
    folder = phytomass.cropplots(**trial, output=tmp_path / "plots")["output"]
    assert len(laspy.read(folder / "1.laz").points) > 5000
    result = phytomass.trainbiomass(
        input=folder,
        table=samples / "cuts.csv",
        measured="cut_agb",
        predictor="bionet",
        output=tmp_path / "m.safetensors",
    )
    assert (result["plots_used"], result["rmse"]) == (16, result["bionet_rmse"])


def test_too_few_cuts_are_refused(trial, tmp_path):
    (tmp_path / "book.csv").write_text("plot,mass\n1,500\n2,600\n3,\n")
    with pytest.raises(phytomass.PhytomassError, match="Only 2 plots"):
        phytomass.trainbiomass(
            **trial, table=tmp_path / "book.csv", measured="mass", output=tmp_path / "m.safetensors"
        )


def test_chosen_cuts_span_the_trial(trial, tmp_path):
    every = read_layer(phytomass.plottraits(**trial, output=tmp_path / "t.gpkg")["output"])
    chosen = read_layer(
        phytomass.choosecuts(**trial, count=8, output=tmp_path / "c.gpkg")["output"]
    )
    assert sorted(chosen["cut_rank"]) == list(range(1, 9))
    assert np.ptp(chosen["h_p95"]) > 0.8 * np.ptp(every["h_p95"])
    assert shapely.equals(chosen["geometry"], every["geometry"][chosen["plot"] - 1]).all()
