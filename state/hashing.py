"""Hashes for tables and for routing. None of them is stored, so they may change."""

import numpy as np

from .arrays import Array
from .kernel import inline, leaf, load_word


@inline
def mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser. The order of tied links depends on it, so this one is fixed."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@inline
def text_word(data: Array, start: int, length: int) -> np.uint64:
    """Up to eight bytes of a text as one little-endian word, padded with zeros."""
    if start + 8 <= len(data):
        unused_bits = np.uint64(64 - 8 * min(length, 8))
        return load_word(data, start) << unused_bits >> unused_bits
    return _last_word(data, start, length)


@leaf
def _last_word(data: Array, start: int, length: int) -> np.uint64:
    word = np.uint64(0)
    for byte in range(length):
        word |= np.uint64(data[start + byte]) << np.uint64(8 * byte)
    return word


@inline
def text_hash(data: Array, start: int, length: int) -> np.uint64:
    value = np.uint64(length)
    while length > 0:
        value = (value ^ text_word(data, start, length)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(29)
        start, length = start + 8, length - 8
    return value * np.uint64(0xBF58476D1CE4E5B9)
