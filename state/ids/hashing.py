"""The hash of an id, for tables and for routing. It is never stored, so it may change."""

import numpy as np

from ..native.arrays import Array
from ..native.kernel import folded_product, inline
from ..native.simd_text import WINDOW_BYTES, words_at

# Each has a byte that UTF-8 never does, so no word of a text cancels one and leaves a factor of zero.
_SALTS = tuple(map(np.uint64, (0x9E3779FF7F4A7C15, 0xBF58476DFEE4E5B9, 0x94D0C1BB133111EB, 0xD6E8FEB86659FD93)))


@inline
def text_hash(data: Array, start: int, length: int) -> np.uint64:
    value = np.uint64(length)
    while True:
        a, b, c, d = words_at(data, start, length)
        value = value + folded_product(a ^ _SALTS[0], b ^ _SALTS[1]) ^ folded_product(c ^ _SALTS[2], d ^ _SALTS[3])
        value = folded_product(value, _SALTS[0])
        if length <= WINDOW_BYTES:
            return value
        start, length = start + WINDOW_BYTES, length - WINDOW_BYTES
