"""Copies the texts that a column uses side by side, leaving behind the bytes that no row uses."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..native.arrays import Array, frozen
from ..native.kernel import address_of, leaf
from ..native.simd_text import WINDOW_BYTES, words_at
from .texts import Texts


def packed(texts: Texts) -> Texts:
    """The same rows. They keep their codes only if there are more rows than entries."""
    offsets, codes, entries = texts.offsets, texts.codes, len(texts.offsets) - 1
    if codes is None:
        return Texts(offsets - offsets[0], texts.data[offsets[0] : offsets[-1]])
    used, new_codes = frozen(codes, np.uint32), None
    if len(codes) > entries:
        firsts, new_codes = np.empty(entries + 1, np.uint32), np.empty(len(codes), np.uint32)
        used = frozen(firsts[: _renumber(used, np.zeros(entries, np.uint32), firsts, new_codes)], np.uint32)
    new_offsets = np.empty(len(used) + 1, np.int64)
    _add_lengths(offsets, used, new_offsets)
    data = np.empty(new_offsets[-1] + WINDOW_BYTES, np.uint8)
    _gather(offsets, texts.data, used, new_offsets, data)
    return Texts(new_offsets, data[:-WINDOW_BYTES], new_codes)


def _storing(_typing: Any, data: Any, _start: Any, _word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(address_of(context, builder, signature, arguments), ir.IntType(64).as_pointer())
        builder.store(arguments[2], address, align=1)
        return context.get_dummy_value()

    return numba.void(data, numba.int64, numba.uint64), emit


_store_word: Callable[[Array, int, np.uint64], None] = intrinsic(_storing)
"""At any byte of an array. No bounds are checked."""


@leaf
def _renumber(codes: Array, seen_as: Array, firsts: Array, new_codes: Array) -> int:
    """Numbers the entries in the order of their first use, and returns how many are used."""
    count = 0
    for row, code in enumerate(codes):
        if not seen_as[code]:
            firsts[count], seen_as[code] = code, count + 1
            count += 1
        new_codes[row] = seen_as[code] - 1
    return count


@leaf
def _add_lengths(offsets: Array, used: Array, new_offsets: Array) -> None:
    new_offsets[0] = end = 0
    ends = offsets[1:]
    for row, entry in enumerate(used):
        end += ends[entry] - offsets[entry]
        new_offsets[row + 1] = end


@leaf
def _gather(offsets: Array, data: Array, used: Array, new_offsets: Array, gathered: Array) -> None:
    """Writes whole windows, so `gathered` needs room for one more."""
    for row, entry in enumerate(used):
        start, to, end = offsets[entry], new_offsets[row], new_offsets[row + 1]
        while to < end:
            for word in words_at(data, start, end - to):
                _store_word(gathered, to, word)
                to += 8
            start += WINDOW_BYTES
