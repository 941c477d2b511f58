"""How a layered LAZ predicts each point from the last of its scanner channel.

The contexts and their numbers are fixed by the LAZ 1.4 specification.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .range_coder import MODEL, SIZES, error, forget, start, step, symbol

LAYERS = 4  # a chunk's first: XY with the returns, Z, class and flags
_SPARE = 64  # more bytes than one point can take from a layer
_RECORD = np.dtype(  # how a LAS record begins
    [("xyz", "<i4", 3), ("intensity", "<u2"), ("returns", "u1"), ("flags", "u1"), ("kind", "u1")]
)
_CHANNEL = np.dtype(
    [
        ("xyz", "i4", 3),
        ("number", "u1"),  # this return,
        ("of", "u1"),  # out of so many
        ("new_time", "u1"),
        ("flags", "u1"),  # without the two bits of the channel
        ("kind", "u1"),
        ("used", "u1"),
        ("heights", "i4", 8),  # the last, by the number of returns still to come
        ("runs", "i4", (12, 2, 6)),  # five recent moves in order, and which end is dropped next
    ],
    align=True,
)
# Where each family of a channel's models begins.
_CHANGES, _SWITCH, _OF, _NUMBER, _SKIP, _KIND, _FLAGS, _X_SIZE, _Y_SIZE, _Z_SIZE, _X = np.cumsum(
    [0, 8, 1, 16, 16, 1, 64, 64, 2, 22, 20]
).tolist()
_Y, _Z, _MODELS = _X + SIZES, _X + 2 * SIZES, _X + 3 * SIZES
# The run of moves that predicts a return: a word for each `of`, a digit for each `number`.
_RUN_DIGITS = """
    0123453445555555 1013333333333333 2124444444433333 3345444444444444
    4344544444444444 5344454444444444 3344445444444444 4344444544444444
    4344444454444444 5344444445444444 5344444444544444 5334444444455444
    5334444444455544 5334444444445554 5334444444444555 5334444444444455
"""
_RUNS = np.array([list(map(int, word)) for word in _RUN_DIGITS.split()], np.uint8)


def decode_layers(data: bytes, sizes: list[int], records: NDArray[Any]) -> bool:
    """Fill `records` from their first, and say whether each layer ended exactly on its last byte.

    A field that never changes has a layer of no bytes.
    """
    ends = np.cumsum(sizes)
    words = np.ndarray(len(data) + _SPARE, ">u4", data + bytes(_SPARE + 3), strides=[1])
    points = np.ndarray(len(records), _RECORD, records, strides=records.strides)
    state = np.zeros(4, _CHANNEL), np.empty((4, _MODELS), MODEL)
    reached = _decode(words.astype(np.uint32), tuple(ends - sizes), tuple(sizes), points, *state)
    return all(at == end for at, end, size in zip(reached, ends, sizes, strict=True) if size)


@step
def _decode(words: Any, starts: Any, sizes: Any, points: Any, channels: Any, models: Any) -> Any:
    now = _load(points[0], channels)
    last, own = channels[now], models[now]
    _begin(last, own)
    xy, z = start(words, starts[0]), start(words, starts[1])
    kinds, flags = start(words, starts[2]), start(words, starts[3])
    for point in range(1, len(points)):
        if max(xy[2], z[2], kinds[2], flags[2]) > len(words) - _SPARE + 4:
            return -1, -1, -1, -1
        context = (last.number == 1) | (last.number >= last.of) << 1 | last.new_time << 2
        changes, xy = symbol(xy, words, own[_CHANGES + context], 128, True)
        if changes & 64:
            onward, xy = symbol(xy, words, own[_SWITCH], 3)
            now = (now + 1 + onward) & 3
            if not channels[now].used:
                channels[now] = last
                _begin(channels[now], models[now])
            last, own = channels[now], models[now]
        xy = _read_returns(xy, words, last, own, changes)
        xy, z = _read_position(xy, z, words, last, own, sizes[1])
        if sizes[2]:
            context = (last.kind & 31) << 1 | (last.number == 1 and last.of <= 1)
            last.kind, kinds = symbol(kinds, words, own[_KIND + context], 256, True)
        if sizes[3]:
            last.flags, flags = symbol(flags, words, own[_FLAGS + last.flags], 64, True)
        _store(points[point], last, now)
    return xy[2], z[2], kinds[2], flags[2]


@step
def _load(record: Any, channels: Any) -> Any:
    now = np.int64(record.flags >> 4 & 3)
    last = channels[now]
    for axis in range(3):
        last.xyz[axis] = record.xyz[axis]
    last.number, last.of, last.kind = record.returns & 15, record.returns >> 4, record.kind
    last.flags = record.flags & 15 | record.flags >> 6 << 4
    return now


@step
def _store(record: Any, last: Any, now: int) -> None:
    for axis in range(3):
        record.xyz[axis] = last.xyz[axis]
    record.returns, record.kind = last.of << 4 | last.number, last.kind
    record.flags = last.flags & 15 | now << 4 | last.flags >> 4 << 6


@step
def _begin(last: Any, models: Any) -> None:
    last.used, last.new_time = 1, 0
    last.heights[:], last.runs[:] = last.xyz[2], 0
    forget(models)


@step
def _read_returns(xy: Any, words: Any, last: Any, models: Any, changes: int) -> Any:
    last.new_time = changes >> 4 & 1
    if changes & 4:
        last.of, xy = symbol(xy, words, models[_OF + last.of], 16)
    if changes & 3 < 3:  # the same return, the next or the one before
        last.number = (last.number + (changes & 1) - (changes >> 1 & 1)) & 15
    elif last.new_time:
        last.number, xy = symbol(xy, words, models[_NUMBER + last.number], 16)
    else:
        skipped, xy = symbol(xy, words, models[_SKIP], 13)
        last.number = (last.number + 2 + skipped) & 15
    return xy


@step
def _read_position(xy: Any, z: Any, words: Any, last: Any, models: Any, z_changes: int) -> Any:
    """Each read waits on the one before it in its stream, so the two streams take turns."""
    runs, single = last.runs[_RUNS[last.of, last.number] << 1 | last.new_time], last.of == 1
    x_size, xy = symbol(xy, words, models[_X_SIZE + single], SIZES)
    x_error, xy = error(xy, words, models[_X:], x_size)
    y_size, xy = symbol(xy, words, models[_Y_SIZE + (min(x_size, 20) & 30 | single)], SIZES)
    if z_changes:
        context = min((x_size + y_size) >> 1, 18) & 30 | single
        z_size, z = symbol(z, words, models[_Z_SIZE + context], SIZES)
    y_error, xy = error(xy, words, models[_Y:], y_size)
    last.xyz[0] += _move(runs[0], x_error)
    if z_changes:
        z_error, z = error(z, words, models[_Z:], z_size)
        level = min(abs(np.int64(last.of) - np.int64(last.number)), 7)
        last.xyz[2] = last.heights[level] = last.heights[level] + z_error
    last.xyz[1] += _move(runs[1], y_error)
    return xy, z


@step
def _move(run: Any, beyond_median: int) -> Any:
    """The move along X or Y, which then joins its run."""
    median, drop_least = run[2], run[5] & 1
    move = np.int32(median + beyond_median)
    a, b, c, d = run[drop_least], run[drop_least + 1], run[drop_least + 2], run[drop_least + 3]
    run[0], run[4] = min(a, move), max(d, move)
    run[1], run[2], run[3] = max(a, min(b, move)), max(b, min(c, move)), max(c, min(d, move))
    run[5] = move > median if drop_least else move >= median
    return move
