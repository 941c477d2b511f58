"""How each neighbour lies from its point. `own` and `other` are the columns of their frames."""

from typing import Any

from .formulas import formula, sqrt
from .shape import AXIS, NORMAL, SCALE, SPREAD

POSITION_CODE = 12  # a one that carries the bias, and the longer code


@formula
def relative_code(own: Any, other: Any) -> Any:
    """The compact preset's: scaled to the neighbourhood, and with no absolute coordinate."""
    x, y, z = other[0] - own[0], other[1] - own[1], other[2] - own[2]
    x, y, z = x * own[SCALE], y * own[SCALE], z * own[SCALE]
    return (
        x,
        y,
        z,
        sqrt(x * x + y * y + z * z),
        other[SPREAD] - own[SPREAD],
        *_alignments(own[AXIS:NORMAL], other[AXIS:NORMAL], (x, y, z)),
        *_alignments(own[NORMAL:SPREAD], other[NORMAL:SPREAD], (x, y, z)),
    )


@formula
def absolute_code(own: Any, other: Any) -> Any:
    """The paper's."""
    x, y, z = own[0] - other[0], own[1] - other[1], own[2] - other[2]
    return (sqrt(x * x + y * y + z * z), x, y, z, *own[:3], *other[:3])


@formula
def _alignments(mine: Any, theirs: Any, offset: Any) -> Any:
    return _along(mine, offset), _along(theirs, offset), _along(mine, theirs)


@formula
def _along(axis: Any, vector: Any) -> Any:
    # An eigenvector has no sign.
    return abs(axis[0] * vector[0] + axis[1] * vector[1] + axis[2] * vector[2])
