"""Units of mass on an area, as users write them."""

import re
from dataclasses import dataclass

from ..messages import PhytomassError

GRAMS = {"g": 1.0, "kg": 1e3, "t": 1e6, "Mg": 1e6, "lb": 453.59237}
_SQUARE_METRES = {"m": 1.0, "ha": 1e4, "ac": 4046.8564224}
_UNIT = re.compile(r"(\w+)\b.*?[/ .·] *(m(?=\^?[-−⁻]?[2²]$)|ha|ac)(re)?\^?[-−⁻]?[12¹²]?")


@dataclass(frozen=True)
class AreaUnit:
    mass: str
    square_metres: float

    @classmethod
    def parse(cls, text: str) -> "AreaUnit":
        """Such as g/m2, Mg ha-1 or kg DM/ha."""
        match = _UNIT.fullmatch(text.strip())
        if not match or match[1] not in GRAMS:
            raise PhytomassError(
                f"The unit {text!r} must be a mass on an area, such as g/m2, kg/ha or Mg/ha, to be "
                "converted or added up."
            )
        return cls(match[1], _SQUARE_METRES[match[2]])

    @property
    def grams_on_a_square_metre(self) -> float:
        return GRAMS[self.mass] / self.square_metres
