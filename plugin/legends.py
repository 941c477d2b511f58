"""Classes for a map's legend, with round bounds and no slivers."""

from __future__ import annotations

import math
from collections.abc import Sequence


def round_breaks(values: Sequence[float], classes: int = 5) -> list[float]:
    """The bounds between classes. The outer two are open, and take in any far values."""
    rising = sorted(values)
    tail = len(rising) // 50
    low, high = (rising[tail], rising[-1 - tail]) if rising else (0, 0)
    if high <= low:
        return [low] if rising and rising[-1] > low else []
    power = 10 ** math.floor(math.log10((high - low) / classes))
    step = power * next(
        each for each in (1, 2, 2.5, 5, 10) if each * power * (classes + 1) >= high - low
    )
    first, last = math.ceil(low / step + 0.25), math.floor(high / step - 0.25)
    return [float(f"{number * step:.12g}") for number in range(first, last + 1)]


def class_rules(field: str, breaks: Sequence[float], unit: str) -> list[tuple[str, str]]:
    """The filter and the label of each class."""
    rules = []
    for low, high in zip([None, *breaks], [*breaks, None]):
        tests = [f'"{field}" IS NOT NULL' if low is None else f'"{field}" > {low!r}']
        tests += [] if high is None else [f'"{field}" <= {high!r}']
        if low is None:
            label = "Any value, in" if high is None else f"Up to {high:,.10g}"
        else:
            label = f"Over {low:,.10g}" if high is None else f"{low:,.10g} to {high:,.10g}"
        rules.append((" AND ".join(tests), f"{label} {unit}".strip().removesuffix(", in")))
    return rules
