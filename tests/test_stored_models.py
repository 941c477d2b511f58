"""Models that users stored must go on giving the same answers. Never regenerate these files.

They are tiny networks with random weights; the biomass ones weigh every predictor.
"""

import json

import laspy
import numpy as np
import pytest
from helpers import ROOT, UTM, column, write_las

import phytomass

STORED = ROOT / "tests/stored"


def scan(path):
    """A fixed cloud that depends on no random generator."""
    x, y, z = (np.arange(1, 20_001)[:, None] * [0.8191725134, 0.6710436067, 0.5497004779] % 1).T
    height = np.where(z < 0.3, 0, z**2 * (0.6 + 0.2 * np.sin(9 * x)))
    return write_las(
        path, np.c_[1.2 * x, 2.1 * y, height].round(3) + UTM, classification=np.where(height, 1, 2)
    )


def answers(version, folder):
    cloud = scan(folder / "scan.laz")
    phytomass.biomass(
        input=cloud, model=STORED / f"biomass_{version}.safetensors", output=folder / "b.csv"
    )
    phytomass.leafwood(
        input=cloud,
        model=STORED / f"leafwood_{version}.safetensors",
        passes=1,
        output=folder / "w.laz",
    )
    return {
        "masses": [column(folder / "b.csv", name)[0] for name in ("agb", "agb_lo", "agb_hi")],
        # The stored answers have 0 for the ground.
        "wood_prob": np.nan_to_num(laspy.read(folder / "w.laz").wood_prob[::500]).tolist(),
    }


@pytest.mark.parametrize("version", [1, 2])
def test_stored_models_give_their_stored_answers(version, tmp_path):
    expected, found = (
        json.loads((STORED / f"answers_{version}.json").read_text()),
        answers(version, tmp_path),
    )
    assert found["masses"] == pytest.approx(expected["masses"], rel=1e-4)
    assert found["wood_prob"] == pytest.approx(expected["wood_prob"], abs=0.011)
