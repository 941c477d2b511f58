"""Sixteen float32 numbers as one numba value, for kernels whose loops are too short to vectorise.

LLVM maps the type onto whatever the processor has: one AVX-512 register, two AVX2, four NEON.
Loads and stores take a flat offset into a C-contiguous float32 array and do not check bounds.
"""

import operator
from collections.abc import Callable
from functools import partial
from platform import machine
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from . import kernels
from .array_types import Array32

LANES = 16
ROW = 12  # numbers in the rows that `gather_rows` takes
# Whether eight of these values fit in registers with room to spare.
MANY_REGISTERS = machine().lower() in ("arm64", "aarch64") or bool(
    get_host_cpu_features().get("avx512f")
)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

Lanes = Any  # LANES float32 numbers, a type that exists only within kernels

kernel: Any = partial(kernels.kernel, fastmath={"contract"})


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = LanesType()
_ROW = types.UniTuple(_LANES, ROW)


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
                    cgutils.unpack_tuple(builder, values[0]),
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


def _splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))


splat = _instruction(_LANES, types.float32)(_splat)


@_instruction(_LANES, _LANES, _LANES, _LANES, _LANES)
def where_less(builder: Any, left: Any, right: Any, if_so: Any, if_not: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), if_so, if_not)


@_instruction(types.boolean, _LANES, _LANES)
def any_less(builder: Any, left: Any, right: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", mask, ir.IntType(LANES)(0))


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [value])


@_instruction(_LANES, _LANES)
def sqrt(builder: Any, value: Any) -> Any:
    return _call(builder, "sqrt", value)


@_instruction(_LANES, _LANES)
def _absolute(builder: Any, value: Any) -> Any:
    return _call(builder, "fabs", value)


@overload(abs)
def _resolve_abs(value):  # type: ignore[no-untyped-def]  # numba wants it as the lambda's
    return (lambda value: _absolute(value)) if value == _LANES else None


@_instruction(_LANES, _LANES, _LANES)
def _add_to_exponent(builder: Any, value: Any, whole: Any) -> Any:
    """`whole` holds the number to add in its lowest bits."""
    exponent = builder.shl(builder.bitcast(whole, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)


@_instruction(_ROW, types.Array, types.intp)
def splat_row(builder: Any, rows: Any, row: Any) -> Any:
    """Each of the ROW numbers of one row, in every lane."""
    start = builder.gep(rows, [builder.mul(row, row.type(ROW))])
    numbers = [builder.load(builder.gep(start, [row.type(column)])) for column in range(ROW)]
    return cgutils.pack_array(builder, [_splat(builder, number) for number in numbers])


@_instruction(_ROW, types.Array, types.Array, types.intp)
def gather_rows(builder: Any, rows: Any, indices: Any, first: Any) -> Any:
    """The columns of the sixteen rows that the int32 `indices` list from `first`: a row in each lane."""
    four, starts = ir.VectorType(ir.FloatType(), 4), []
    for lane in range(LANES):
        index = builder.load(builder.gep(indices, [builder.add(first, first.type(lane))]))
        starts.append(
            builder.gep(rows, [builder.mul(builder.sext(index, first.type), first.type(ROW))])
        )

    def shuffle(left: Any, right: Any, lanes: list[int]) -> Any:
        return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))(lanes))

    def joined(parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        left, right = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
        return shuffle(left, right, list(range(4 * len(parts))))

    def in_fours(left: Any, right: Any, lanes: tuple[int, ...]) -> Any:
        return shuffle(
            left, right, [start + lane for start in range(0, LANES, 4) for lane in lanes]
        )

    # Loads place four columns of four rows each. Shuffles within fours are then the only ones needed.
    columns = []
    for column in range(0, ROW, 4):
        pieces = [_address(builder, start, first.type(column), four) for start in starts]
        loaded = [builder.load(piece, align=4, typ=four) for piece in pieces]
        a, b, c, d = (joined(loaded[offset::4]) for offset in range(4))
        for mixing in ((0, 16, 1, 17), (2, 18, 3, 19)):
            upper, lower = in_fours(a, b, mixing), in_fours(c, d, mixing)
            columns += [in_fours(upper, lower, each) for each in ((0, 1, 16, 17), (2, 3, 18, 19))]
    return cgutils.pack_array(builder, columns)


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
def maximum(left: Lanes, right: Lanes) -> Lanes:
    return where_less(right, left, left, right)


@kernel
def exp_of_negative(value: Lanes) -> Lanes:
    """e to the power of `value` ≤ 0, to three parts in a million."""
    # The floor keeps products of the result clear of denormal numbers, which are slow.
    value, to_base_two = maximum(value, splat(-30.0)), splat(1 / np.log(2))
    rounder = splat(1.5 * 2**23)  # a sum with it has no bits left for a fraction
    whole = value * to_base_two + rounder
    rest = value * to_base_two - (whole - rounder)
    series = splat(0.055917864) + rest * splat(0.0095701019)  # a minimax fit
    series = splat(0.24024745) + rest * series
    return _add_to_exponent(splat(0.99999926) + rest * (splat(0.69312181) + rest * series), whole)


@kernel
def aligned(rows: int, columns: int) -> Array32:
    """Zeros that start on a cache line, so that no load or store straddles two."""
    padded = np.zeros(rows * columns + LANES, np.float32)
    skip = -(np.int64(padded.ctypes.data) // 4) % LANES
    return padded[skip : skip + rows * columns].reshape(rows, columns)
