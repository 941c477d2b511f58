"""Cross-validate trainbiomass on the 68 Amazon plots, through qgis_process."""

import argparse

import numpy as np
from timing import SHARED, WORK, command_for, timed

from phytomass.models.files import load_model_file


def validate(name: str, **settings: object) -> dict[str, float]:
    forest, model = SHARED / "data/forest", WORK / f"forest_{name}.safetensors"
    values = {
        "input": forest / "plots",
        "table": forest / "biomass.csv",
        "measured": "agb_mg_ha",
        "unit": "Mg/ha",
    }
    timing = timed(
        command_for("qgis_process", "trainbiomass", {**values, **settings, "output": model})
    )
    scores = {
        member: score["rmse"]
        for member, score in load_model_file(model, "biomass").about["scores"].items()
    }
    print(
        f"{name}: {timing}; RMSE",
        ", ".join(f"{member} {rmse:.1f}" for member, rmse in scores.items()),
        flush=True,
    )
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    runs = [validate(f"seed{seed}", seed=seed) for seed in parser.parse_args().seeds]
    if runs:
        print(
            "Mean:",
            ", ".join(
                f"{member} {np.mean([run[member] for run in runs]):.1f}" for member in runs[0]
            ),
        )
    validate("sites", group_field="site", folds=8)
