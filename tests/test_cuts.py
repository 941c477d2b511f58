"""Cuts as people take and type them, and the models that must not be saved."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from pytest import approx

import phytomass
from phytomass.canopy.units import AreaUnit

SIDE, COUNT = 2.0, 24
HEIGHTS = np.random.default_rng(0).uniform(0.4, 1.0, COUNT)
MASSES = 1000 * HEIGHTS * np.random.default_rng(1).normal(1, 0.03, COUNT)


def canopy(heights):
    """Square plots in a row, as heights."""
    rng = np.random.default_rng(2)
    xy = rng.uniform(0, [SIDE * len(heights), SIDE], (3000 * len(heights), 2))
    depth = rng.random(len(xy))
    return np.c_[xy, heights[(xy[:, 0] // SIDE).astype(int)] * depth**0.5 * (depth > 0.15)]


@pytest.fixture(scope="module")
def plots():
    west = SIDE * np.arange(COUNT)
    columns = {
        "plot": np.arange(1, COUNT + 1),
        "trial": np.arange(COUNT) // 12,
        "entry": np.arange(COUNT) % 12,
    }
    return geopandas.GeoDataFrame(columns, geometry=shapely.box(west, 0, west + SIDE, SIDE))


@pytest.fixture(scope="module")
def train(plots):
    def run(book, **more):
        keys = {
            "input": canopy(HEIGHTS),
            "plots": plots,
            "ground": "zero",
            "predictor": "classical",
        }
        return phytomass.trainbiomass(**keys | more, table=book, measured="mass")

    return run


@pytest.fixture(scope="module")
def book():
    return pd.DataFrame({"plot": np.arange(1, COUNT + 1), "mass": MASSES})


@pytest.fixture(scope="module")
def plain(train, book):
    return train(book)


def test_the_order_of_the_rows_and_the_form_of_the_ids_change_nothing(train, book, plain):
    padded = book.assign(plot=[f"{n:03}" for n in book["plot"]])
    assert train(padded[::-1])["rmse"] == plain["rmse"]


def test_a_key_of_two_fields(train, plots):
    book = plots[["trial", "entry"]].assign(mass=MASSES)
    assert train(book[::-1], id_field="trial,entry")["rmse"] < 40
    with pytest.raises(phytomass.PhytomassError, match="more than once"):
        train(book, id_field="entry")


def test_field_books_long_export(train, book, plain, tmp_path):
    rows = [
        book.assign(trait="Mass|CO_321:0001", value=MASSES),
        book.assign(trait="height", value=3),
    ]
    pd.concat(rows).drop(columns="mass").to_csv(tmp_path / "long.csv", index=False)
    assert train(tmp_path / "long.csv")["rmse"] == approx(plain["rmse"])


def test_grams_in_two_quadrats_of_each_plot(train, book, plain):
    rows = [
        book.assign(quadrat=name, mass=MASSES * 0.25 * by) for name, by in (("a", 0.9), ("b", 1.1))
    ]
    result = train(pd.concat(rows), cut_area=0.25, unit="t/ha")
    assert result["rmse"] == approx(plain["rmse"] / 100)


def test_round_quadrats_weigh_whole_plots(train, plots):
    centres = plots.assign(mass=MASSES * np.pi * 0.4**2, geometry=plots.centroid)
    model = train(None, plots=centres, radius=0.4, cut_unit="g")["output"]
    result = phytomass.biomass(input=canopy(HEIGHTS), plots=plots, ground="zero", model=model)
    assert result["output"].agb.to_numpy() == approx(1000 * HEIGHTS, rel=0.08)


def test_zeros_for_plots_that_were_not_cut_are_refused(train, book):
    with pytest.raises(phytomass.PhytomassError, match="mass of 0.*: 1, 7"):
        train(book.assign(mass=MASSES * (np.arange(COUNT) % 3 > 0)))


def test_masses_on_the_wrong_plots_give_no_model(train, book, tmp_path):
    shuffled = book.assign(mass=np.random.default_rng(3).permutation(MASSES))
    with pytest.raises(phytomass.PhytomassError, match="no better than their mean"):
        train(shuffled, output=tmp_path / "m.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_slipped_decimal_point_is_named_and_left_out(train, book, factor, tmp_path):
    slipped = book.assign(mass=MASSES * np.where(book["plot"] == 7, factor, 1))
    result = train(slipped, report=tmp_path / "r.html")
    assert (result["plots_used"], result["rmse"] < 40) == (COUNT - 1, True)
    assert "decimal points: 7." in result["report"].read_text()


def test_a_model_keeps_its_border(train, book, plots):
    model = train(book, buffer=0.3)["output"]
    keys = {"input": canopy(HEIGHTS), "plots": plots, "ground": "zero", "model": model}
    assert phytomass.biomass(**keys)["output"]["area"].iloc[0] == approx(1.4**2)
    assert phytomass.biomass(**keys, buffer=0)["output"]["area"].iloc[0] == approx(SIDE**2)


def test_a_half_lodged_plot_is_refused_or_inside_its_interval(plain, plots):
    xyz = canopy(np.array([0.9, 0.9]))
    xyz[(xyz[:, 0] > SIDE) & (xyz[:, 1] > SIDE / 2), 2] *= 0.3
    keys = {"plots": plots[:2], "ground": "zero", "model": plain["output"]}
    standing, lodged = phytomass.biomass(input=xyz, **keys)["output"].itertuples()
    assert standing.agb_lo < 900 < standing.agb_hi
    assert "lodged" in lodged.status or lodged.agb_lo < 900 < lodged.agb_hi


@pytest.mark.parametrize(
    ("text", "grams"),
    [("g/m2", 1), ("g m⁻²", 1), ("Mg ha-1", 100), ("kg DM/ha", 0.1), ("t/ha", 100)],
)
def test_units_as_they_are_written(text, grams):
    assert AreaUnit.parse(text).grams_on_a_square_metre == approx(grams)


@pytest.mark.parametrize("text", ["g/plot", "g/m", "mg/ha", "score"])
def test_a_unit_that_is_no_mass_on_an_area_is_refused(text):
    with pytest.raises(phytomass.PhytomassError, match="mass on an area"):
        AreaUnit.parse(text)
