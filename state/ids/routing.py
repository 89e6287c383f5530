"""Which shard owns an id, and the splitting of columns among shards."""

import numpy as np

from ..native.arrays import Array, frozen
from ..native.kernel import leaf
from .hashing import text_hash
from .texts import Texts

OWNER = np.uint16
"""The type of a shard's number."""


def shard_of(texts: Texts, shards: int) -> Array:
    """The shard that owns each row's id."""
    owners = np.empty(len(texts.offsets) - 1, OWNER)
    _owners(texts.offsets, texts.data, shards, owners)
    return owners if texts.codes is None else owners.take(texts.codes)


def split_rows(owners: Array, shards: int) -> list[Array]:
    """For each shard, the rows it owns, in order, and of the type that NumPy indexes by without a copy."""
    return [rows.astype(np.intp) for rows in split(np.arange(len(owners), dtype=np.uint32), owners, shards)]


def split(numbers: Array, owner_of: Array, shards: int) -> list[Array]:
    """For each shard, the numbers it owns, in order."""
    return _among(frozen(numbers, np.uint32), owner_of, range(shards))


def looked_up(table: Array, numbers: Array) -> Array:
    """`table[numbers]` for uint32, without the copy to 64 bits that NumPy makes first."""
    values = np.empty(len(numbers), np.uint32)
    _look_up(table, frozen(numbers, np.uint32), values)
    return values


def _among(numbers: Array, owner_of: Array, shards: range) -> list[Array]:
    """By halves: two counters fit in registers, and a table of them is four times slower."""
    if len(shards) == 1 or not len(numbers):
        return [numbers] * len(shards)
    half, (low, high) = len(shards) // 2, np.empty((2, len(numbers)), np.uint32)
    lows = _halve(numbers, owner_of, shards[half], low, high)
    low, high = frozen(low[:lows], np.uint32), frozen(high[: len(numbers) - lows], np.uint32)
    return _among(low, owner_of, shards[:half]) + _among(high, owner_of, shards[half:])


@leaf
def _owners(offsets: Array, data: Array, shards: int, owners: Array) -> None:
    for row in range(len(owners)):
        # By the low bits, as the tables go by the high ones, and a shard's ids would all crowd one part of them.
        hashed = text_hash(data, offsets[row], offsets[row + 1] - offsets[row])
        owners[row] = (hashed & np.uint64(2**28 - 1)) * np.uint64(shards) >> np.uint64(28)


@leaf
def _halve(numbers: Array, owner_of: Array, first_high: int, low: Array, high: Array) -> int:
    lows = np.uint64(0)
    for row in range(len(numbers)):
        low[lows] = high[np.uint64(row) - lows] = number = numbers[row]  # kept in only one, without a branch
        lows += np.uint64(owner_of[number] < first_high)
    return int(lows)


@leaf
def _look_up(table: Array, numbers: Array, values: Array) -> None:
    for row in range(len(numbers)):
        values[row] = table[numbers[row]]
