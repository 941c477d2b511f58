"""How each neighbour lies from its point. `own` and `other` are the columns of their frames."""

from ...compute.formulas import Number, Numbers, formula, sqrt
from .shape import AXIS, NORMAL, SCALE, SPREAD


@formula
def relative_code(own: Numbers, other: Numbers) -> Numbers:
    """The compact preset's: scaled to the neighbourhood, and with no absolute coordinate."""
    x, y, z = other[0] - own[0], other[1] - own[1], other[2] - own[2]
    x, y, z = x * own[SCALE], y * own[SCALE], z * own[SCALE]
    to_axes = _alignments(own[AXIS:NORMAL], other[AXIS:NORMAL], (x, y, z))
    to_normals = _alignments(own[NORMAL:SPREAD], other[NORMAL:SPREAD], (x, y, z))
    distance = sqrt(x * x + y * y + z * z)
    return (x, y, z, distance, other[SPREAD] - own[SPREAD], *to_axes, *to_normals)


@formula
def absolute_code(own: Numbers, other: Numbers) -> Numbers:
    """The paper's."""
    x, y, z = own[0] - other[0], own[1] - other[1], own[2] - other[2]
    return (sqrt(x * x + y * y + z * z), x, y, z, *own[:3], *other[:3])


@formula
def _alignments(mine: Numbers, theirs: Numbers, offset: Numbers) -> Numbers:
    return _along(mine, offset), _along(theirs, offset), _along(mine, theirs)


@formula
def _along(axis: Numbers, vector: Numbers) -> Number:
    # An eigenvector has no sign.
    return abs(axis[0] * vector[0] + axis[1] * vector[1] + axis[2] * vector[2])
