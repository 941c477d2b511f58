"""LAZ's adaptive range decoder.

A stream is the tuple (value, length, next byte). Each read returns its result and the stream after
it, which so stays in registers. `words` holds the 32 bits that start at each byte. Whatever they
are, value stays below length, and that keeps every index within its model.
"""

from functools import partial
from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from ...models.kernels import kernel

# No step allocates, so none needs to count references to its arrays.
step: Any = partial(kernel, forceinline=True, _nrt=False)
_leading_zeros: Any = numbers.leading_zeros

SIZES = 33  # an error takes 0 to 32 bits
_WHOLE, _WHOLE_FOR_BITS = 1 << 15, 1 << 13  # what a model's probabilities add up to
_SLOT = 128
MODEL = np.dtype(
    [
        ("uses_left", "u2"),  # before it adapts
        ("period", "u2"),  # zero until its first use
        ("total", "u2"),
        ("last", "u1"),
        ("guesses", "u1", _WHOLE // _SLOT + 1),  # the symbol at which each slot begins
        ("starts", "u2", 257),
        ("counts", "u2", 256),
    ],
    align=True,
)


@step
def start(words: Any, at: int) -> Any:
    return min(np.int64(words[at]), 0xFFFFFFFE), 0xFFFFFFFF, at + 4


@step
def forget(models: Any) -> None:
    for index in range(len(models)):
        models[index].uses_left = models[index].period = 0


@step
def symbol(stream: Any, words: Any, model: Any, choices: int, steady: bool = False) -> Any:
    """A `steady` model mostly repeats itself, so its last symbol is tried before dividing."""
    if not model.uses_left:
        _adapt(model, choices)
    value, length, at = stream
    unit, starts, found = length >> 15, model.starts, np.int64(model.last)
    if not (steady and starts[found] * unit <= value < starts[found + 1] * unit):
        target = np.int64(np.uint32(value) // np.uint32(unit))
        found = np.int64(model.guesses[target // _SLOT])
        found += starts[found + 1] <= target  # too common to leave to the branch below
        while starts[found + 1] <= target:
            found += 1
        model.last = found
    low, high = starts[found] * unit, min(starts[found + 1] * unit, length)
    model.counts[found] += 1
    model.uses_left -= 1
    return found, _topped_up(words, value - low, high - low, at)


@step
def error(stream: Any, words: Any, models: Any, size: int) -> Any:
    """A signed number of `size` bits. The top eight have a model for each size; the rest are plain."""
    if size == 0:
        return _bit(stream, words, models[0])
    if size == 32:
        return -(1 << 31), stream
    plain, low, high = max(size - 8, 0), 0, 0
    top, stream = symbol(stream, words, models[size], 1 << (size - plain))
    if plain > 19:
        low, stream = _plain_bits(stream, words, 16)
        high, stream = _plain_bits(stream, words, plain - 16)
    elif plain:
        low, stream = _plain_bits(stream, words, plain)
    number = top << plain | high << 16 | low
    return number + 1 - (0 if number >> (size - 1) else 1 << size), stream


@step
def _plain_bits(stream: Any, words: Any, count: int) -> Any:
    value, length, at = stream
    unit = length >> count
    bits = np.int64(np.uint32(value) // np.uint32(unit))
    return bits, _topped_up(words, value - bits * unit, unit, at)


@step
def _bit(stream: Any, words: Any, model: Any) -> Any:
    if not model.uses_left:
        _adapt_bit(model)
    value, length, at = stream
    split = model.starts[1] * (length >> 13)
    bit = np.int64(value >= split)
    model.counts[0] += 1 - bit
    model.uses_left -= 1
    return bit, _topped_up(words, value - bit * split, length - split if bit else split, at)


@step
def _topped_up(words: Any, value: int, length: int, at: int) -> Any:
    room = _leading_zeros(np.uint32(length)) & 24  # in whole bytes
    more = np.int64(words[np.uint64(at)]) << room >> 32
    return value << room | more, length << room, at + (room >> 3)


@step
def _adapt(model: Any, choices: int) -> None:
    counts, starts, guesses = model.counts, model.starts, model.guesses
    if model.period:
        model.total += model.period
        model.period = min(5 * model.period >> 2, 8 * (choices + 6))
    else:
        model.total, model.period, model.last = choices, (choices + 6) >> 1, 0
        counts[:], starts[:] = 1, 0xFFFF  # the last symbol takes whatever rounding leaves over
    if model.total > _WHOLE:
        model.total = 0
        for choice in range(choices):
            counts[choice] = (counts[choice] + 1) >> 1
            model.total += counts[choice]
    scale, below, guess = (1 << 31) // model.total, 0, 0
    guesses[:] = 0
    for choice in range(choices):
        starts[choice] = scale * below >> 16
        guesses[(starts[choice] + _SLOT - 1) // _SLOT] = choice
        below += counts[choice]
    for slot in range(len(guesses)):
        guess = guesses[slot] = max(guess, guesses[slot])
    model.uses_left = model.period


@step
def _adapt_bit(model: Any) -> None:
    if model.period:
        model.total += model.period
        model.period = min(5 * model.period >> 2, 64)
    else:
        model.total, model.period, model.counts[0] = 2, 4, 1
    if model.total > _WHOLE_FOR_BITS:
        zeros = model.counts[0] = (model.counts[0] + 1) >> 1
        model.total = max((model.total + 1) >> 1, zeros + 1)
    model.starts[1] = model.counts[0] * ((1 << 31) // model.total) >> 18
    model.uses_left = model.period
