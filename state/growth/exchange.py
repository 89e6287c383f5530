"""Takes outcomes from their items' shards to their users', and keeps them in time order."""

from itertools import accumulate, pairwise

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf
from .outcomes import Outcomes


def divided(links: Outcomes, owner_of: Array, shards: int) -> list[Outcomes]:
    """For each shard, the links of the users that it owns."""
    sizes = np.zeros(shards, np.int64)
    _count(links.user, owner_of, sizes)
    bounds, dealt = np.append(0, np.cumsum(sizes)), _room_like(links)
    _deal(links, owner_of, bounds[:-1].astype(np.uint64), dealt)
    return [dealt.take(slice(start, end)) for start, end in pairwise(bounds.tolist())]


def merged(parts: list[Outcomes]) -> Outcomes:
    """Each part is in time order. The list is emptied, so that their memory can be used again."""
    bounds = [0, *accumulate(len(part.user) for part in parts)]
    links = Outcomes(*map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    spare = _room_like(links)
    while len(bounds) > 2:
        if len(bounds) % 2 == 0:  # the last has no neighbour
            bounds.append(bounds[-1])
        for first in range(0, len(bounds) - 1, 2):
            _merge(links, bounds[first], bounds[first + 1], bounds[first + 2], spare)
        links, spare, bounds = spare, links, bounds[::2]
    return links


def _room_like(links: Outcomes) -> Outcomes:
    return Outcomes(*map(np.empty_like, links))


@inline
def _copy_row(source: Outcomes, row: np.uint64, target: Outcomes, to: np.uint64) -> None:
    target.user[to], target.time_ns[to] = source.user[row], source.time_ns[row]
    target.cell[to], target.bucket[to] = source.cell[row], source.bucket[row]


@leaf
def _count(users: Array, owner_of: Array, sizes: Array) -> None:
    for user in users:
        sizes[owner_of[user]] += 1


@leaf
def _deal(links: Outcomes, owner_of: Array, next_row: Array, dealt: Outcomes) -> None:
    for row, user in enumerate(links.user):
        to = next_row[owner_of[user]]
        next_row[owner_of[user]] = to + np.uint64(1)
        _copy_row(links, np.uint64(row), dealt, to)


@leaf
def _merge(links: Outcomes, start: int, middle: int, end: int, into: Outcomes) -> None:
    """Chooses by arithmetic, since a branch would be mispredicted for every other row."""
    left, right = start, middle
    while left < middle and right < end:
        is_right = np.int64(links.time_ns[np.uint64(right)] < links.time_ns[np.uint64(left)])
        _copy_row(links, np.uint64(left + (right - left) * is_right), into, np.uint64(left + right - middle))
        left, right = left + 1 - is_right, right + is_right  # type: ignore[assignment]
    for row in range(left, middle):
        _copy_row(links, np.uint64(row), into, np.uint64(row + end - middle))
    for row in range(right, end):
        _copy_row(links, np.uint64(row), into, np.uint64(row))
