"""What each START gives with over 100 cuts: simulated trials, and Casselton's real yields."""

import argparse
import logging
from collections.abc import Iterator
from typing import Final

import numpy as np
from casselton_season import TRIAL
from simulated_trials import CUT_ERROR, as_plot, trials

import phytomass
from phytomass.canopy.calibration.training import Method, calibrate, training_measurer
from phytomass.canopy.traits import Settings

STARTS: Final = ("bundled", "scratch")
STRETCH = [1, 1, 3.5]  # so tall that the forest network reads them, though it has seen no crop


def simulated(seed: int) -> Iterator[tuple[str, list[dict[str, dict[str, float]]]]]:
    rng, measurer = np.random.default_rng(seed), training_measurer(Settings())
    for name, (plots, truth) in trials(seed):
        if name.endswith("both"):
            weighed = truth * rng.normal(1, CUT_ERROR, len(truth))
            tall = [as_plot(plot.points * STRETCH, plot.outline) for plot in plots]
            for label, rows in ((name, measurer(plots)), (f"{name}, stretched", measurer(tall))):
                yield label, [calibrate(rows, weighed, Method(start=s)).scores for s in STARTS]


def casselton() -> list[dict[str, dict[str, float]]]:
    inputs = {
        "input": TRIAL / "dsm/2021-07-19.tif",
        "terrain": TRIAL / "dsm/2021-05-11.tif",
        "plots": TRIAL / "plots.gpkg",
        "table": TRIAL / "measurements.csv",
        "measured": "yield",
    }
    return [phytomass.trainbiomass(**inputs, start=s)["output"].about["scores"] for s in STARTS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the method was developed on 0")
    seed = parser.parse_args().seed
    logging.disable(logging.WARNING)
    print(f"| Nested RMSE of BioNet, and of the blend | {' | '.join(STARTS)} |\n|---|---|---|")
    for label, scores in [*simulated(seed), ("Casselton's yield, 19 July", casselton())]:
        cells = (f"{s['BioNet']['rmse']:.3g}, {s['Saved predictor']['rmse']:.3g}" for s in scores)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
