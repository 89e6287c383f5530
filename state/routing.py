"""Which shard owns an id, and the splitting of columns among shards."""

import numpy as np

from .arrays import Array, frozen
from .hashing import mix, text_hash
from .kernel import leaf
from .texts import Texts


def shard_of(texts: Texts, shards: int) -> Array:
    """The shard that owns each row's id."""
    owners = np.empty(len(texts.offsets) - 1, np.uint32)
    _owners(texts.offsets, texts.data, shards, owners)
    return owners if texts.codes is None else owners.take(texts.codes)


def split(numbers: Array, owner_of: Array, shards: int) -> list[Array]:
    """For each shard, the numbers it owns, in order."""
    parts, sizes = np.empty((shards, len(numbers)), np.uint32), np.zeros(shards, np.int64)
    _split(frozen(numbers, np.uint32), owner_of, parts, sizes)
    return [part[:size] for part, size in zip(parts, sizes, strict=True)]


def looked_up(table: Array, numbers: Array) -> Array:
    """`table[numbers]` for uint32, without the copy to 64 bits that NumPy makes first."""
    values = np.empty(len(numbers), np.uint32)
    _look_up(table, frozen(numbers, np.uint32), values)
    return values


@leaf
def _owners(offsets: Array, data: Array, shards: int, owners: Array) -> None:
    for row in range(len(owners)):
        # Mixed again, or a shard's ids would all crowd one part of its table.
        hashed = mix(text_hash(data, offsets[row], offsets[row + 1] - offsets[row]))
        owners[row] = (hashed >> np.uint64(32)) * np.uint64(shards) >> np.uint64(32)


@leaf
def _split(numbers: Array, owner_of: Array, parts: Array, sizes: Array) -> None:
    for shard in range(len(parts)):
        part, size = parts[shard], np.uint64(0)
        for row in range(len(numbers)):
            part[size] = numbers[row]  # kept only if owned, without a branch
            size += np.uint64(owner_of[numbers[row]] == shard)
        sizes[shard] = size


@leaf
def _look_up(table: Array, numbers: Array, values: Array) -> None:
    for row in range(len(numbers)):
        values[row] = table[numbers[row]]
