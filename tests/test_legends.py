import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phytomass.plugin.legends import class_rules, round_breaks


@given(st.floats(-1000, 1000), st.floats(1e-3, 1e4), st.integers(0, 99))
def test_no_class_is_a_sliver(low, span, seed):
    values = low + span * np.r_[0, np.random.default_rng(seed).random(30), 1]
    widths = np.diff([low, *round_breaks(values.tolist()), low + span])
    assert 2 <= len(widths) <= 7 and widths.min() > 0.15 * widths.max()


def test_the_outer_classes_are_open():
    labels = [label for _, label in class_rules("agb", round_breaks([399, 600, 1001]), "g/m2")]
    assert labels == ["Up to 600 g/m2", "600 to 800 g/m2", "Over 800 g/m2"]
    assert class_rules("agb", round_breaks([5, 5]), "") == [('"agb" IS NOT NULL', "Any value")]
