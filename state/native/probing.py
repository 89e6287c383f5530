"""Open addressing, a group of slots at a time.

A slot is 0, or a payload in its low bits under a tag, the same bits of a hash. Searching one slot after another
mispredicts a branch on most look-ups, so a whole group is compared in one instruction. Indexes are unsigned,
because numba checks a signed one for a negative value at every use.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .arrays import Array
from .kernel import address_of, in_every_lane, inline

_GROUP = 8
_CACHE_LINE = 64
_HALF = np.uint64(32)


def empty_table(slots: int, dtype: type) -> Array:
    """With at least this many slots, in groups that do not straddle cache lines. Keep it under 2**32 slots."""
    size = -(-slots // _GROUP) * _GROUP * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype)


def _stops(_typing: Any, slots: Any, group: Any, hashed: Any, payload_mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(context.get_value_type(slots.dtype), _GROUP)
        found = builder.load(
            builder.bitcast(address_of(context, builder, signature, arguments), lanes.as_pointer()), align=1
        )
        empty = builder.icmp_unsigned("==", found, lanes(None))
        hashes, masks = (in_every_lane(builder, lanes, word) for word in arguments[2:])
        tagged = builder.icmp_unsigned("<=", builder.xor(found, hashes), masks)
        return builder.zext(builder.bitcast(builder.or_(empty, tagged), ir.IntType(_GROUP)), ir.IntType(64))

    return numba.uint64(slots, group, numba.uint64, numba.uint64), emit


def _lowest_bit(_typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return numba.uint64(numba.uint64), emit


stops: Callable[[Array, np.uint64, np.uint64, np.uint64], np.uint64] = intrinsic(_stops)
"""A bit for each slot of the group that is empty or has the hash's tag."""

lowest_bit: Callable[[np.uint64], np.uint64] = intrinsic(_lowest_bit)


@inline
def home(slots: Array, hashed: np.uint64) -> np.uint64:
    """Where a search starts. The hash's top bits choose, so a table can grow in one pass in order."""
    return ((hashed >> _HALF) * np.uint64(len(slots)) >> _HALF) & ~np.uint64(_GROUP - 1)


@inline
def search(slots: Array, slot: np.uint64, hashed: np.uint64, payload_mask: np.uint64) -> np.uint64:
    """From `slot` on and round the end, the first slot that is empty or has the hash's tag."""
    skipped = slot & np.uint64(_GROUP - 1)
    group = slot - skipped
    while True:
        group = group if group < np.uint64(len(slots)) else np.uint64(0)
        found = stops(slots, group, hashed, payload_mask) >> skipped
        if found:
            return group + skipped + lowest_bit(found)
        group, skipped = group + np.uint64(_GROUP), np.uint64(0)


@inline
def insert(slots: Array, hashed: np.uint64, payload_mask: np.uint64, payload: np.uint64) -> None:
    """Add an entry that is known not to be there."""
    slot = search(slots, home(slots, hashed), np.uint64(0), np.uint64(0))  # with no payload, only 0 matches 0
    slots[slot] = hashed & ~payload_mask | payload
