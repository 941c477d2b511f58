import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame
from helpers import read_csv, read_layer
from hypothesis import given
from hypothesis import strategies as st

import phytomass
from phytomass.lidar.io.vectors import new_layer
from phytomass.trials.positions import grid_positions
from phytomass.trials.spatial import reml
from phytomass.trials.spatial.terms import trial_terms
from phytomass.trials.table_files import read_table


def book(seed=0, shape=(12, 10), lines=40):
    """Three replicates on a hill, with each line's true effect in `truth`."""
    rng, (rows, columns) = np.random.default_rng(seed), np.indices(shape).reshape(2, -1) + 1
    genotypes = np.concatenate([rng.permutation(lines) for _ in range(len(rows) // lines)])
    truth = rng.normal(0, 1, lines)[genotypes]
    value = 50 + truth + 4 * np.sin(rows / 3) * np.cos(columns / 4) + rng.normal(0, 0.5, len(rows))
    names = [f"G{each:02}" for each in genotypes]
    design = {"plot": np.arange(len(rows)) + 101, "row": rows, "col": columns, "genotype": names}
    return pd.DataFrame(design | {"mass": value}), pd.Series(truth, names).groupby(level=0).first()


def blues(table, /, **values):
    return (
        phytomass.analysetrial(input=table, **values)["output"].set_index("genotype").sort_index()
    )


@pytest.mark.parametrize(
    ("name", "heritability", "variance"),
    [
        ("gilmour.serpentine", 0.760, 2151),
        ("stroup.nin", 0.350, 16.43),
        ("burgueno.rowcol", 0.0, 0.140),
        ("casselton.yield", 0.615, 21.56),
    ],
)
def test_real_trials_give_what_spats_gives(name, heritability, variance, shared):
    folder = shared / "spatial" / name
    result = phytomass.analysetrial(input=folder / "input.csv")
    assert result["heritability"] == pytest.approx(heritability, abs=0.002)
    assert result["residual_variance"] == pytest.approx(variance, rel=0.005)
    for kind in ("blue", "blup"):
        both = result["output"].merge(pd.read_csv(folder / f"spats_{kind}s.csv"), on="genotype")
        assert np.std(both[kind] - both.predicted) < 0.01 * both.se.mean()
        np.testing.assert_allclose(both[f"{kind}_se"], both.se, rtol=0.005)


@given(st.integers(0, 1000), st.booleans())
def test_the_eliminated_equations_agree_with_dense_ones(seed, is_fixed):
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((7, 6)).reshape(2, -1) * 1.0
    genotypes, values = rng.integers(12, size=42), rng.normal(size=42)
    terms = trial_terms(columns, rows, [rng.integers(2, size=42)], (2, 4))
    ratios = rng.lognormal(size=len(terms.names))
    ratios[0] = np.inf if is_fixed else ratios[0]
    fit = reml.fit_at(reml.Equations(terms, genotypes), values, ratios)
    members, design = pd.get_dummies(genotypes).to_numpy(float), terms.basis @ terms.mixing
    random, fixed = design[:, terms.owners > 0], design[:, terms.owners == 0]
    covariance = np.eye(42) + random * ratios[terms.owners[terms.owners > 0]] @ random.T
    covariance += 0 if is_fixed else ratios[0] * members @ members.T
    fixed, inverse = np.c_[members, fixed[:, 1:]] if is_fixed else fixed, np.linalg.inv(covariance)
    projection = inverse - inverse @ fixed @ np.linalg.solve(
        fixed.T @ inverse @ fixed, fixed.T @ inverse
    )
    np.testing.assert_allclose(fit.residuals, projection @ values, atol=1e-8)
    np.testing.assert_allclose(fit.solution.leverages(), 1 - projection.diagonal(), atol=1e-8)
    if not is_fixed:
        dimension = ratios[0] * np.trace(members.T @ projection @ members)
        assert fit.solution.dimensions[0] == pytest.approx(dimension)
        determinants = (
            np.linalg.slogdet([covariance])[1] + np.linalg.slogdet(fixed.T @ inverse @ fixed)[1]
        )
        assert fit.solution.log_determinant == pytest.approx(determinants[0])


def test_the_trend_is_taken_out_and_a_slip_is_flagged(tmp_path):
    table, truth = book()
    table.loc[[3, 50], "mass"] = np.nan
    table.loc[table.genotype == "G07", "mass"] = np.nan
    table.loc[20, "mass"] += 6
    found = blues(table, corrected=tmp_path / "c.gpkg", report=tmp_path / "r.html")
    assert found.blup.corr(truth) > 0.85 > found["mean"].corr(truth) + 0.1
    assert found.blue.mean() == pytest.approx(table.mass.mean(), abs=0.1)
    assert (found.status["G07"], found.plots["G07"]) == ("no plot of this genotype has a value", 0)
    assert found["rank"][found.blup.idxmax()] == 1 and pd.isna(found["rank"]["G07"])
    plots = read_layer(tmp_path / "c.gpkg")
    assert plots["plot"][plots["outlier"] == 1].tolist() == [121]
    np.testing.assert_allclose(plots["corrected"] + plots["trend"], table.mass)
    assert shapely.bounds(plots["geometry"][1]).tolist() == [1.5, 0.5, 2.5, 1.5]


def test_order_units_and_the_names_of_positions_do_not_matter():
    table = book()[0]
    other = table.sample(frac=1, random_state=0).rename(columns={"col": "Range", "row": "ROW"})
    other = other.assign(mass=other.mass * 1e6, Range=[chr(64 + n) for n in other.Range])
    np.testing.assert_allclose(blues(other).blue, 1e6 * blues(table).blue, rtol=1e-6)


def test_every_trial_date_and_trait_is_analysed_by_itself():
    sheets = {
        (trial, day, trait): book(seed)[0].rename(columns={"mass": "value"})
        for seed, (trial, day, trait) in enumerate(
            (t, d, v) for v in "ba" for t in ("N", "S") for d in ("2026-07-01", "2026-06-01")
        )
    }
    long = pd.concat(sheets, names=["trial", "date", "trait", None]).reset_index([0, 1, 2])
    long.loc[(long.trait == "a") & (long.trial == "S"), "value"] = 1
    result = phytomass.analysetrial(input=long)
    alone = phytomass.analysetrial(input=sheets["N", "2026-07-01", "b"])
    assert result["heritability"] == alone["heritability"]
    statuses = result["output"].groupby(["trait", "trial"]).status.agg(set).to_dict()
    assert statuses.pop(("a", "S")) == {"not analysed: every plot has the same value"}
    assert list(statuses.values()) == 3 * [{"ok"}] and len(result["output"]) == 8 * 40


def test_a_books_own_date_divides_nothing_and_its_design_is_no_trait():
    table = book()[0]
    table = table.assign(
        date=np.where(table.row > 6, "2026-08-01", "2026-08-02"), rep=table.row // 5
    )
    assert blues(table).trait.tolist() == 40 * ["mass"]


def test_unreplicated_lines_lean_on_their_checks():
    table, truth = book(lines=120)
    is_check = np.random.default_rng(0).random(120) < 0.25
    table["mass"] -= truth[table.genotype].to_numpy() * is_check
    table.loc[is_check, "genotype"] = [f"Check {n % 3}" for n in range(is_check.sum())]
    found = blues(table)
    assert (found.blup - truth).std() < 0.5 * (found["mean"] - truth).std()


def test_a_treatment_is_a_factor_unless_it_follows_the_genotypes():
    table, truth = book()
    table["nitrogen"] = np.random.default_rng(0).choice(["low", "high"], 120)
    table["family"], table["mass"] = (
        table.genotype.str[1],
        table.mass + 9 * (table.nitrogen == "high"),
    )
    assert blues(table, factors="nitrogen").blue.corr(truth) > 0.9
    nested = blues(table, factors=["nitrogen", "family"])
    assert (
        nested.blue.isna().all()
        and nested.blup.notna().all()
        and "no BLUE" in nested.status.iloc[0]
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(genotype=t["plot"]), "replicates or repeated checks"),
        (lambda t: t.assign(genotype="A"), "only one genotype"),
        (lambda t: t.assign(genotype=t.col), "lie in one row or column"),
        (lambda t: t.assign(genotype=t["plot"].clip(103)), "too few repeats"),
        (lambda t: t.assign(row=(t.row - 1) % 4), "3 plots at row 0, column 1.*TRIAL_FIELD"),
        (lambda t: t.drop(columns="col"), "Set ROW_FIELD and COLUMN_FIELD"),
        (lambda t: t.drop(columns="genotype"), "Set GENOTYPE_FIELD"),
        (lambda t: t.assign(mass=t.genotype.str[1:].astype(int)), "no measurement"),
    ],
)
def test_a_design_that_cannot_support_the_model_is_refused(change, cause):
    with pytest.raises(phytomass.PhytomassError, match=cause):
        blues(change(book()[0]))


def test_a_single_line_of_plots_has_a_trend_too():
    table, truth = book(shape=(120, 1))
    assert blues(table).blup.corr(truth) > 0.85


@given(st.floats(-0.7, 0.7), st.integers(0, 100))
def test_positions_are_counted_from_polygons(turn, seed):
    rng, places = np.random.default_rng(seed), np.indices((9, 6)).reshape(2, -1)
    places = places[:, (places[0] != 4) & ((rng.random(54) > 0.1) | (places[0] == places[1]))]
    x, y = places * [[1.6], [5]] + rng.normal(0, 0.05, places.shape)
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    shapes = shapely.transform(shapely.box(x, y, x + 1.3, y + 4), lambda xy: xy @ axes + 5e5)
    np.testing.assert_array_equal(
        grid_positions(new_layer("p", shapes, None, {})), places[::-1] + 1
    )


def test_a_book_brings_the_genotypes_and_polygons_the_positions():
    table = book()[0]
    shapes = shapely.box(2 * table.col, 5 * table.row, 2 * table.col + 1.5, 5 * table.row + 4)
    plots = GeoDataFrame(table[["plot", "mass"]], geometry=shapes)
    joined = blues(plots, table=table[["plot", "genotype"]][::-1])
    np.testing.assert_allclose(joined.blue, blues(table).blue)


def test_names_stay_text_in_every_output(tmp_path):
    table = book()[0].replace({"G01": "=1+1", "G02": "<script>", "G03": "007", "G04": 'a,"b"'})
    table = table.rename(columns={"mass": "$x^$"})
    phytomass.analysetrial(input=table, output=tmp_path / "o.csv", report=tmp_path / "r.html")
    phytomass.analysetrial(input=table, output=tmp_path / "o.xlsx")
    assert {"'=1+1", "007", 'a,"b"'} < {row["genotype"] for row in read_csv(tmp_path / "o.csv")}
    assert {"=1+1", "007"} < set(read_table(tmp_path / "o.xlsx").values("genotype"))
    assert "<script>" not in (tmp_path / "r.html").read_text()


@given(st.integers(0, 1000), st.sampled_from(["smooth", "rare", "wild"]))
def test_odd_values_give_an_answer(seed, kind):
    rng, table = np.random.default_rng(seed), book(seed, (6, 6), 12)[0]
    values = {
        "smooth": rng.normal(size=12)[table.genotype.str[1:].astype(int)] + np.sin(table.row / 2),
        "rare": np.arange(36) == seed % 36,
        "wild": rng.standard_cauchy(36) ** 3,
    }
    found = blues(table.assign(mass=1.0 * values[kind]))
    assert found.heritability.between(0, 1).all() and np.isfinite(found[["blue", "blup_se"]]).all(
        axis=None
    )
