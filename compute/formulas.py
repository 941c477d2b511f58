"""Arithmetic that is written once, for numbers or lanes within a kernel and for tensors outside one.

A `formula` may use operators, `abs`, other formulas and the functions here.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from . import lanes

Number = Any  # a number or `Lanes` within a kernel, and a tensor outside one
Numbers = tuple[Number, ...]

formula: Any = register_jitable(error_model="numpy", fastmath={"contract"}, forceinline=True)


def _function(method: str, on_number: Any, on_lanes: Any = None) -> Callable[[Any], Any]:
    def on_tensor(value: Any) -> Any:
        return getattr(value, method)()

    @overload(on_tensor, jit_options={"forceinline": True})
    def in_kernel(value):  # type: ignore[no-untyped-def]  # numba wants it as the lambda's
        chosen = on_lanes if isinstance(value, lanes.LanesType) else on_number
        return lambda value: chosen(value)

    return on_tensor


sqrt = _function("sqrt", math.sqrt, lanes.sqrt)
log = _function("log", math.log)
floor, whole = _function("floor", np.floor), _function("long", np.int64)
real = _function("double", np.float64)


def where(condition: Any, if_so: Any, if_not: Any) -> Any:
    """Outside a kernel, `if_so` is a tensor."""
    return if_so.where(condition, if_not)


@overload(where, jit_options={"forceinline": True})
def _where_in_kernel(condition, if_so, if_not):  # type: ignore[no-untyped-def]
    return lambda condition, if_so, if_not: if_so if condition else if_not


@formula
def at_least(value: Number, least: float) -> Number:
    return where(value > least, value, least)
