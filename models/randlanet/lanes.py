"""Sixteen float32 numbers as one numba value, for kernels whose loops are too short to vectorise.

LLVM maps the type onto whatever the processor has: one AVX-512 register, two AVX2, four NEON.
Loads and stores take a flat offset into a C-contiguous float32 array and do not check bounds.
numba's cache does not see edits here: delete the `.nbi` files of the kernels after one.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, models, overload, register_model

from .. import kernels

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

kernel: Any = partial(kernels.kernel, fastmath={"contract"})


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for kernels. An array arrives as its address."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, wanted)
                for value, kind, wanted in zip(
                    numba.core.cgutils.unpack_tuple(builder, values[0]),
                    signature.args[0],
                    parameters,
                    strict=True,
                )
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        def resolve(_: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(resolve)

    return decorate


def _address(builder: Any, data: Any, offset: Any, vector: Any = _FLOATS) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@_instruction(_LANES, types.Array, types.intp)
def load(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(_address(builder, data, offset), align=4, typ=_FLOATS)


@_instruction(types.void, types.Array, types.intp, _LANES)
def store(builder: Any, data: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, offset), align=4)


@_instruction(types.void, types.Array, types.intp, types.Array, types.intp)
def copy_eight(builder: Any, target: Any, to: Any, source: Any, start: Any) -> None:
    half = ir.VectorType(ir.FloatType(), 8)
    value = builder.load(_address(builder, source, start, half), align=4, typ=half)
    builder.store(value, _address(builder, target, to, half), align=4)


@_instruction(_LANES, types.float32)
def splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))


@_instruction(_LANES, _LANES, _LANES, _LANES, _LANES)
def where_less(builder: Any, left: Any, right: Any, if_so: Any, if_not: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), if_so, if_not)


@_instruction(types.boolean, _LANES, _LANES)
def any_less(builder: Any, left: Any, right: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", mask, ir.IntType(LANES)(0))


@_instruction(_LANES, _LANES)
def _truncate(builder: Any, value: Any) -> Any:
    return builder.sitofp(builder.fptosi(value, _INTEGERS), _FLOATS)


@_instruction(_LANES, _LANES)
def _two_to_the(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * LANES)), _FLOATS)


def _define_operator(symbol: Any, name: str) -> None:
    @_instruction(_LANES, _LANES, _LANES)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, name)(left, right, flags=["contract"])

    @overload(symbol)
    def resolve(left, right):  # type: ignore[no-untyped-def]  # numba wants it as the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@kernel
def maximum(left: Any, right: Any) -> Any:
    return where_less(right, left, left, right)


@kernel
def exp_of_negative(value: Any) -> Any:
    """e to the power of `value` ≤ 0, to four parts in a million."""
    # The floor keeps products of the result clear of denormal numbers, which are slow.
    power = maximum(value, splat(-30.0)) * splat(1 / np.log(2))
    whole = _truncate(power - splat(0.5))
    rest = (power - whole) * splat(np.log(2))
    series = splat(1 / 24) + rest * splat(1 / 120)
    series = splat(1 / 2) + rest * (splat(1 / 6) + rest * series)
    return (splat(1.0) + rest * (splat(1.0) + rest * series)) * _two_to_the(whole)
