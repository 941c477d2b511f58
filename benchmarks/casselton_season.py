"""A real season: Casselton's twelve flights, from GeoTIFFs to a ranking, against the field's own scores."""

import logging

import numpy as np
import pandas as pd
from timing import SHARED

import phytomass

TRIAL = SHARED / "data/crops/wheat_casselton"
SINGLE = ["h_p95", "h_canopy", "h_p50", "h_max", "rugosity", "cover"]
PENALTIES = np.geomspace(0.01, 1000, 11)


def season(*, align: bool) -> pd.DataFrame:
    """Without `align`, each flight is run by itself: levelled to the soil flight, but not moved."""
    flights = sorted((TRIAL / "dsm").iterdir())
    inputs = {"plots": TRIAL / "plots.gpkg", "terrain": flights[0]}
    sources = [TRIAL / "dsm"] if align else flights[1:]
    results = [phytomass.plottraits(input=each, **inputs)["output"] for each in sources]
    dates = None if align else [each.stem for each in sources]
    return phytomass.season(input=results, dates=dates, table=TRIAL / "measurements.csv")["output"]


def ridge(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[float, np.ndarray]:
    """With the penalty that leaving one out prefers: that error, and the predictions for `new`."""
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-9
    u, sizes, v = np.linalg.svd((x - mean) / spread, full_matrices=False)
    centred, tries = y - y.mean(), []
    for penalty in PENALTIES:
        kept = sizes**2 / (sizes**2 + penalty)
        left = (centred - u @ (kept * (u.T @ centred))) / (1 - u**2 @ kept - 1 / len(y))
        slopes = v.T @ (sizes / (sizes**2 + penalty) * (u.T @ centred))
        tries.append((float(np.mean(left**2)), y.mean() + (new - mean) / spread @ slopes))
    return min(tries, key=lambda each: each[0])


def held_out(choices: list[pd.DataFrame], target: pd.Series) -> float:
    """The mean r over 20 shuffles of five folds of genotypes. Each fold chooses among `choices` itself."""
    y, scores = target.to_numpy(), []
    tables = [each.loc[target.index].fillna(each.mean()).to_numpy() for each in choices]
    for shuffle in range(20):
        folds, predicted = np.random.default_rng(shuffle).permutation(len(y)) % 5, np.zeros(len(y))
        for held in (folds == fold for fold in range(5)):
            fits = (ridge(x[~held], y[~held], x[held]) for x in tables)
            predicted[held] = min(fits, key=lambda each: each[0])[1]
        scores.append(np.corrcoef(predicted, y)[0, 1])
    return float(np.mean(scores))


def by_date(table: pd.DataFrame, ranking: pd.DataFrame, unmoved: pd.DataFrame) -> None:
    def heritabilities(ranking: pd.DataFrame, trait: str) -> pd.Series:
        return ranking[ranking.trait == trait].groupby("date").heritability.first()

    def r_with(trait: str, field: str) -> pd.Series:
        days = table[table.trait == trait].groupby("date")
        return pd.Series(
            {
                d: own.value.corr(own[field].astype(float))
                for d, own in days
                if own.value.count() > 200
            }
        )

    lodged = table[table.trait == "lodged"].groupby("date").value
    columns = {
        "Heritability of `h_p95`": heritabilities(ranking, "h_p95"),
        "The same, flights not moved": heritabilities(unmoved, "h_p95"),
        "Heritability of `cover`": heritabilities(ranking, "cover"),
        "r of `h_p95` with the ruler": r_with("h_p95", "height"),
        "Mean `lodged`": lodged.mean()[lodged.count() > 200],
        "Its r with the lodging score": r_with("lodged", "lodging"),
    }
    print(f"| Flight | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for day, row in pd.DataFrame(columns).iterrows():
        print(f"| {day} | {' | '.join('' if np.isnan(v) else f'{v:.2f}' for v in row)} |")


def predictions(ranking: pd.DataFrame) -> None:
    blues = ranking.fillna({"date": ""}).pivot(
        index="genotype", columns=["trait", "date"], values="blue"
    )
    blues = blues.loc[:, blues.count() > 100]
    traits, dates = (blues.columns.get_level_values(level) for level in (0, 1))
    is_curve = traits.str.contains("_peak_|_final|_auc")
    flights = [
        blues.loc[:, traits.isin(SINGLE) & (dates == day)] for day in sorted(set(dates) - {""})
    ]
    inputs = {
        "The best single flight": flights,
        "The curves' parameters": [blues.loc[:, is_curve]],
        "Every flight, and the curves": [blues.loc[:, is_curve | traits.isin(SINGLE)]],
    }
    print("| Predictors | r with the ruler height | r with the yield |\n|---|---|---|")
    for name, choices in inputs.items():
        scores = (held_out(choices, blues[target, ""].dropna()) for target in ("height", "yield"))
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} |")
    whole = ranking[ranking.trait.str.contains("h_p95_(?:peak|final|auc)|^height|yield|lodging")]
    print("Heritability:", whole.groupby("trait").heritability.first().round(2).to_dict())


if __name__ == "__main__":
    logging.getLogger("phytomass").setLevel(logging.ERROR)
    table = season(align=True)
    ranking = phytomass.analysetrial(input=table)["output"]
    by_date(
        table, ranking, phytomass.analysetrial(input=season(align=False), traits="h_p95")["output"]
    )
    predictions(ranking)
