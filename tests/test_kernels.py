"""The cache of compiled kernels, and the neighbour search."""

import shutil
import subprocess
import sys

import numpy as np
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from phytomass.compute.neighbours import MortonTree, Neighbours


def test_a_kernel_is_compiled_again_when_a_file_that_it_draws_on_is_edited(tmp_path):
    (package := tmp_path / "sample").mkdir()
    shutil.copy(ROOT / "compute/kernels.py", package)
    (package / "middle.py").write_text("from . import far\n\nNEAR = far.FAR\n")
    (package / "job.py").write_text(
        "from .kernels import kernel\nfrom .middle import (\n    NEAR,\n)\n\n"
        "@kernel\ndef answer():\n    return NEAR\n"
    )

    def answer_and_cache_hits(constant):
        (package / "far.py").write_text(f"FAR = {constant}\n")
        code = "import logging, sys; logging.basicConfig(level=20, stream=sys.stdout)\n"
        code += "from sample.job import answer; print(answer(), len(answer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path).split()

    runs = [answer_and_cache_hits(constant) for constant in (1, 1, 2)]
    assert [b"Compiling" in run[0] for run in runs] == [True, False, True]
    assert [run[-2:] for run in runs] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


@given(st.integers(0, 1000), st.integers(1, 600), st.sampled_from([2, 3]), st.integers(1, 8))
def test_neighbours_match_brute_force_on_the_map(seed, count, axes, wanted):
    rng, wanted = np.random.default_rng(seed), min(wanted, count)
    points, places = (rng.normal(6e6, 5, (n, axes)).round(1) for n in (count, 50))
    points[-1] += 1e5  # a stray
    distances, rows = Neighbours(points).nearest(places, wanted)
    every = cdist(places, points)
    np.testing.assert_allclose(
        distances, np.sort(every)[:, :wanted], rtol=1e-6, atol=1e-2 * (count < 3) + 1e-5
    )
    np.testing.assert_allclose(np.take_along_axis(every, rows, 1), distances)


def test_indices_past_the_integers_that_float32_holds_are_exact():
    count = 2**24 + 40
    xyz, codes = np.zeros((count, 3), np.float32), np.zeros(count, np.int64)
    xyz[-40:, 0] = codes[-40:] = np.arange(1, 41)
    found = MortonTree(xyz, codes).nearest(MortonTree(xyz[-20:], codes[-20:]), 1)
    assert found.ravel().tolist() == list(range(count - 20, count))
