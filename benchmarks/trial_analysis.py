"""`analysetrial` beside SpATS's stored results, on simulated trials whose truth is known, and its speed."""

import argparse
import logging

import numpy as np
import pandas as pd
from timing import INTERFACES, SHARED, WORK, command_for, timed

import phytomass

TREND, LINES = 1.5, 0.3  # standard deviations, where that of the residuals is 1
SEGMENTS = {
    "gilmour.serpentine": ("6,10", 0.760, 2151),
    "stroup.nin": ("10,4", 0.350, 16.43),
    "burgueno.rowcol": ("8,4", 0.000, 0.140),
    "casselton.yield": ("4,10", 0.615, 21.56),
}


def beside_spats() -> None:
    print(
        "| Trial | Heritability; SpATS's | Residual variance; SpATS's | r of BLUEs | Errors differ by |"
    )
    print("|---|---|---|---|---|")
    for name, (segments, heritability, variance) in SEGMENTS.items():
        folder = SHARED / "data/spatial" / name
        ours = phytomass.analysetrial(input=folder / "input.csv", segments=segments)
        usual = phytomass.analysetrial(input=folder / "input.csv")["output"]
        both = ours["output"].merge(pd.read_csv(folder / "spats_blues.csv"), on="genotype")
        print(
            f"| {name} | {ours['heritability']:.3f}; {heritability:.3f} | "
            f"{ours['residual_variance']:.4g}; {variance} | {both.blue.corr(both.predicted):.6f} | "
            f"{(both.blue_se / both.se - 1).abs().max():.2%} |"
            + ("" if usual.equals(ours["output"]) else " The default segments differ.")
        )


def layout(design: str, shape: tuple[int, int], rng: np.random.Generator) -> pd.DataFrame:
    count, (rows, columns) = shape[0] * shape[1], np.indices(shape).reshape(2, -1) + 1
    if design == "augmented":  # a fifth of the plots are four checks
        lines = rng.permutation(np.r_[np.arange(count // 5) % 4, 4 + np.arange(count - count // 5)])
    else:
        blocks = 3 if design == "three replicates" else 2
        lines = np.concatenate([rng.permutation(count // blocks) for _ in range(blocks)])
    plots = pd.DataFrame({"row": rows, "col": columns, "genotype": lines})
    return plots[(rng.random(count) > 0.15) & (rows != 7)] if "gaps" in design else plots


def kernel(positions: np.ndarray, reach: float) -> np.ndarray:
    return np.exp(-((np.subtract.outer(positions, positions) / reach) ** 2))


def grow(
    plots: pd.DataFrame, spread: float, reach: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The values, and each genotype's true mean over the field. The trend is no spline."""
    rows, columns = plots.row.to_numpy(), plots.col.to_numpy()
    along, across = (
        np.linalg.cholesky(kernel(np.arange(n), reach) + 1e-9 * np.eye(n))
        for n in (rows.max() + 1, columns.max() + 1)
    )
    field = TREND * (along @ rng.normal(size=(len(along), len(across))) @ across.T)[rows, columns]
    field += LINES * (rng.normal(size=len(along))[rows] + rng.normal(size=len(across))[columns])
    genetic = spread * rng.normal(size=plots.genotype.max() + 1)
    values = 20 + genetic[plots.genotype] + field + rng.normal(size=len(plots))
    return values, 20 + genetic + field.mean()


def true_heritability(plots: pd.DataFrame, spread: float, reach: float) -> float:
    """The generalised heritability at the simulation's own covariances, from dense matrices."""
    rows, columns = plots.row.to_numpy(), plots.col.to_numpy()
    members = pd.get_dummies(plots.genotype).to_numpy(float)
    covariance = TREND**2 * kernel(rows, reach) * kernel(columns, reach) + np.eye(len(plots))
    covariance += LINES**2 * (1.0 * np.equal.outer(rows, rows) + np.equal.outer(columns, columns))
    inverse = np.linalg.inv(covariance + spread**2 * members @ members.T)
    inverse -= np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    return float(spread**2 * np.trace(members.T @ inverse @ members) / (members.shape[1] - 1))


def in_simulation(seed: int, trials: int) -> None:
    print(
        "| Design | Genetic variance; estimated | True heritability; estimated | Intervals cover |"
    )
    print("|---|---|---|---|")
    rng = np.random.default_rng(seed)
    for design in ("two replicates", "three replicates", "two replicates with gaps", "augmented"):
        for spread in (0.5, 1.0):
            found = []
            for _ in range(trials):
                plots, reach = layout(design, (24, 15), rng), rng.uniform(5, 12)
                values, means = grow(plots, spread, reach, rng)
                table = phytomass.analysetrial(input=plots.assign(value=values))["output"]
                truth, first = means[table.genotype.astype(int)], table.iloc[0]
                inside = ((table.blue_lo < truth) & (truth < table.blue_hi)).mean()
                true = true_heritability(plots, spread, reach)
                found.append([first.genetic_variance, true, first.heritability, inside])
            variance, true, estimated, cover = np.mean(found, axis=0)
            print(
                f"| {design} | {spread**2:g}; {variance:.2f} | {true:.2f}; {estimated:.2f} | {cover:.1%} |",
                flush=True,
            )


def timing_jobs(seed: int) -> dict[str, dict[str, object]]:
    rng, jobs = np.random.default_rng(seed), dict[str, pd.DataFrame]()
    for shape in ((40, 25), (100, 100)):
        plots = layout("two replicates", shape, rng)
        jobs[f"{len(plots):,} plots"] = plots.assign(value=grow(plots, 1, 10, rng)[0])
    plots = layout("two replicates", (40, 25), rng)
    sheets = [
        plots.assign(date=f"2026-06-1{day}", trait=f"t{trait}", value=grow(plots, 1, 10, rng)[0])
        for day, trait in np.ndindex(10, 20)
    ]
    jobs["20 traits on 10 dates of 1,000 plots, each with 2% missing"] = pd.concat(
        [sheet.assign(value=sheet.value.mask(rng.random(1000) < 0.02)) for sheet in sheets]
    )
    WORK.mkdir(parents=True, exist_ok=True)
    for number, table in enumerate(jobs.values()):
        table.to_csv(WORK / f"trial_{number}.csv", index=False)
    return {
        name: {"input": WORK / f"trial_{number}.csv", "output": WORK / "ranking.csv"}
        for number, name in enumerate(jobs)
    }


def speed(seed: int) -> None:
    print(f"| Input | {' | '.join(INTERFACES)} |\n|---|---|---|---|")
    for name, values in timing_jobs(seed).items():
        timings = (timed(command_for(each, "analysetrial", values)) for each in INTERFACES)
        print(f"| {name} | {' | '.join(map(str, timings))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("spats", "simulation", "speed"))
    parser.add_argument("--seed", type=int, default=21)
    parser.add_argument("--trials", type=int, default=100, help="of each simulated design")
    arguments = parser.parse_args()
    logging.getLogger("phytomass").setLevel(logging.ERROR)
    if arguments.only in (None, "spats"):
        beside_spats()
    if arguments.only in (None, "simulation"):
        in_simulation(arguments.seed, arguments.trials)
    if arguments.only in (None, "speed"):
        speed(arguments.seed)
