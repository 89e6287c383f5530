"""Texts read 32 bytes at a time, so that an id of usual length takes one load and no loop."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from .arrays import Array
from .kernel import in_every_lane

WINDOW_BYTES = 32

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, WINDOW_BYTES)


def _window(context: Any, builder: Any, kind: Any, array: Any, start: Any, length: Any) -> Any:
    """The first `length` of the bytes from `start`, and then zeros. Never reads past the array's end."""
    array = context.make_array(kind)(context, builder, array)
    length = builder.select(builder.icmp_signed("<", length, _WORD(WINDOW_BYTES)), length, _WORD(WINDOW_BYTES))
    source = builder.gep(builder.bitcast(array.data, _BYTE.as_pointer()), [start])
    size = builder.mul(array.nitems, _WORD(kind.dtype.bitwidth // 8))
    with builder.goto_entry_block():
        copy, loaded = builder.alloca(_BYTES), builder.alloca(_BYTES)
    fits = builder.icmp_unsigned("<=", builder.add(start, _WORD(WINDOW_BYTES)), size)
    with builder.if_else(fits, likely=True) as (inside, at_the_end):
        with inside:
            builder.store(builder.load(builder.bitcast(source, _BYTES.as_pointer()), align=1), loaded)
        with at_the_end:
            cgutils.memcpy(builder, builder.bitcast(copy, _BYTE.as_pointer()), source, length)
            builder.store(builder.load(copy), loaded)
    lengths = in_every_lane(builder, _BYTES, length)
    wanted = builder.icmp_signed("<", _BYTES([_BYTE(place) for place in range(WINDOW_BYTES)]), lengths)
    return builder.select(wanted, builder.load(loaded), _BYTES(None))


def _words_at(_typing: Any, data: Any, start: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(_window(context, builder, data, *arguments), ir.VectorType(_WORD, 4))
        lanes = [builder.extract_element(words, _WORD(lane)) for lane in range(4)]
        return context.make_tuple(builder, signature.return_type, lanes)

    return numba.types.UniTuple(numba.uint64, 4)(data, numba.int64, numba.int64), emit


def _are_alike(_typing: Any, data: Any, start: Any, other: Any, other_start: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        length = arguments[4]
        first = _window(context, builder, data, arguments[0], arguments[1], length)
        second = _window(context, builder, other, arguments[2], arguments[3], length)
        differences = builder.bitcast(builder.icmp_unsigned("!=", first, second), ir.IntType(WINDOW_BYTES))
        return builder.icmp_unsigned("==", differences, differences.type(0))

    return numba.boolean(data, numba.int64, other, numba.int64, numba.int64), emit


words_at: Callable[[Array, Any, Any], tuple[np.uint64, np.uint64, np.uint64, np.uint64]] = intrinsic(_words_at)
"""A window of the text that has `length` bytes from byte `start` of `data`, as words padded with zeros."""

are_alike: Callable[[Array, Any, Array, Any, Any], bool] = intrinsic(_are_alike)
"""Whether two texts of one length, each given by an array and a start in bytes, have the same first window."""
