"""From volume to mass, by the user's wood density or that of the species."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..messages import PhytomassError, listed, log
from .measures import Z90

DENSITIES = Path(__file__).with_name("wood_densities.csv")  # Zanne et al. 2009, CC0
# Standard deviations of the logarithm within each rank, in that database.
_SPREADS = {"species": 0.13, "genus": 0.17, "family": 0.22}


@dataclass(frozen=True)
class Density:
    value: float  # kg/m³
    source: str
    spread: float = 0.0


def in_kilograms(density: float, subject: str) -> float:
    """From kg/m³ or g/cm³, whose ranges for wood do not overlap."""
    value = density * 1000 if density < 2 else density
    if not 50 <= value <= 1500:
        raise PhytomassError(
            f"{subject} is {density:g}; wood has 50 to 1,500 kg/m³, or 0.05 to 1.5 g/cm³."
        )
    return value


def taxon_of(name: str) -> str:
    """The genus and the epithet, without a hybrid's sign or the authors."""
    words = [word for word in re.findall(r"[^\W\d_]+(?:-[^\W\d_]+)*", name) if word.lower() != "x"]
    return " ".join(words[:2]).capitalize()


@cache
def _means() -> dict[str, float]:
    with DENSITIES.open(encoding="utf-8") as stream:
        return {row["taxon"]: float(row["density"]) for row in csv.DictReader(stream)}


def density_of(species: str) -> Density | None:
    """The mean of the species, or else of its genus. A family's name gives the family's."""
    taxon = taxon_of(species)
    for name in (taxon, taxon.partition(" ")[0]):
        if name in _means():
            rank = "species" if " " in name else "family" if name.endswith("aceae") else "genus"
            return Density(_means()[name], f"mean of {name}, Zanne et al. 2009", _SPREADS[rank])
    return None


def mass_columns(
    trees: dict[str, Any], species: Sequence[str], own: Sequence[float], usual: float | None
) -> dict[str, Any]:
    """A tree's `own` density comes first, then that of its species, then the `usual` one."""
    if unknown := sorted({name for name in species if name and not density_of(name)}):
        log.warning("No wood density is known for %s. Use scientific names.", listed(unknown))

    def choose(name: str, value: float) -> Density:
        if np.isfinite(value):
            return Density(in_kilograms(value, "A wood density in TABLE"), "TABLE")
        advice = "its species is not known" if name else "give WOOD_DENSITY or a species"
        last = Density(usual, "WOOD_DENSITY") if usual else Density(np.nan, f"none: {advice}")
        return density_of(name) or last

    densities = list(map(choose, species, own))
    values, spreads = np.array([(each.value, each.spread) for each in densities]).T
    mass = trees["wood_vol"] * values
    spread = np.exp(np.hypot(np.log(trees["vol_hi"] / trees["wood_vol"]), Z90 * spreads))
    return {
        "agb": mass,
        "agb_lo": mass / spread,
        "agb_hi": mass * spread,
        "agb_unit": ["kg"] * len(mass),
        "agb_chave": 0.0673 * (values * 10 * trees["dbh"] ** 2 * trees["height"]) ** 0.976,
        "species": [name or None for name in species],
        "wood_dens": values,
        "dens_from": [each.source for each in densities],
    }
