"""Hashes for tables and for routing. None of them is stored, so they may change."""

import numpy as np

from .arrays import Array
from .kernel import folded_product, inline
from .windows import WINDOW_BYTES, words_at

# Each has a byte that UTF-8 never does, so no word of a text cancels one and leaves a factor of zero.
_SALTS = tuple(map(np.uint64, (0x9E3779FF7F4A7C15, 0xBF58476DFEE4E5B9, 0x94D0C1BB133111EB, 0xD6E8FEB86659FD93)))


@inline
def mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser. The order of tied links depends on it, so this one is fixed."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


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
