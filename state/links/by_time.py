"""Some of the store's links in time order."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..native.arrays import Array, distinct, is_rising
from ..native.kernel import leaf
from .events import EARLIEST_NS, LATEST_NS

_CHUNK = 1 << 16  # entries, so that putting one in order is never a pause


@dataclass
class _Chunk:
    ordered: Array
    added: list[Array] = field(default_factory=list)
    room: int = 2 * _CHUNK
    """How many more may be added before it is tidied."""


@dataclass(frozen=True, slots=True)
class Members:
    """By entry: its time, and a flag, which is not 0 in a member, or with `inverted` in any other."""

    time_ns: Array
    flags: Array
    inverted: bool = False


class ByTime:
    """Is told of an entry whenever it becomes a member or its time changes, and finds out for itself which have left.

    Time is cut into chunks, and each is tidied when it is read.
    """

    def __init__(self) -> None:
        self._starts_ns, self._chunks = [EARLIEST_NS], [_Chunk(np.empty(0, np.uint32))]

    def add(self, entries: Array, members: Members) -> None:
        if not len(entries):
            return
        parts = [(len(self._chunks) - 1, entries.copy())]
        if _earliest(parts[0][1], members.time_ns) < self._starts_ns[-1]:
            places = np.searchsorted(self._starts_ns, members.time_ns[entries], "right") - 1
            order = np.argsort(places, kind="stable")
            touched, firsts = np.unique(places[order], return_index=True)
            parts = list(zip(touched.tolist(), map(np.copy, np.split(entries[order], firsts[1:])), strict=True))
        for place, part in reversed(parts):  # as a chunk that is split moves the later ones
            chunk = self._chunks[place]
            chunk.added.append(part)
            chunk.room -= max(len(part), 64)  # a small array takes as much memory
            if chunk.room < 0:
                self._tidy(place, members)

    def between(self, from_ns: int, until_ns: int, members: Members) -> Iterator[Array]:
        """The members from the first time up to, but not at, the second. Those of one time are in no set order."""
        while from_ns < until_ns:
            self._tidy(bisect_right(self._starts_ns, from_ns) - 1, members)
            place = bisect_right(self._starts_ns, from_ns) - 1
            entries, end_ns = self._chunks[place].ordered, min(self._end_ns(place), until_ns)
            first, end = (_count_before(entries, members.time_ns, time_ns) for time_ns in (from_ns, end_ns))
            yield entries[first:end]
            from_ns = end_ns

    def drop_before(self, time_ns: int) -> None:
        """Lets go of whole chunks that will not be asked for again."""
        if place := bisect_right(self._starts_ns, time_ns) - 1:
            self._starts_ns[:place], self._chunks[:place] = [EARLIEST_NS], [_Chunk(np.empty(0, np.uint32))]

    def _end_ns(self, place: int) -> int:
        return self._starts_ns[place + 1] if place + 1 < len(self._chunks) else LATEST_NS

    def _tidy(self, place: int, members: Members) -> None:
        chunk, span_ns = self._chunks[place], (self._starts_ns[place], self._end_ns(place))
        entries = distinct(np.concatenate([chunk.ordered, *chunk.added])) if chunk.added else chunk.ordered
        kept = _keep_members(entries, members.time_ns, members.flags, members.inverted, *span_ns)
        if not chunk.added and kept == len(entries) > 0:
            return
        entries, times_ns = entries[:kept], members.time_ns.take(entries[:kept])
        if not is_rising(times_ns):
            order = np.argsort(times_ns)
            entries, times_ns = entries[order], times_ns[order]
        edges_ns = distinct(times_ns[_CHUNK : max(kept - _CHUNK // 2, 0) : _CHUNK])
        edges_ns = edges_ns[edges_ns > times_ns[0]] if kept else edges_ns
        parts = np.split(entries, np.searchsorted(times_ns, edges_ns))
        chunks = [_Chunk(part.copy(), room=max(2 * _CHUNK - len(part), len(part))) for part in parts]
        if kept or not place:
            self._starts_ns[place + 1 : place + 1], self._chunks[place : place + 1] = edges_ns.tolist(), chunks
        else:
            del self._starts_ns[place], self._chunks[place]
            self._tidy(place - 1, members)


@leaf
def _keep_members(entries: Array, time_ns: Array, flags: Array, inverted: bool, from_ns: int, until_ns: int) -> int:
    kept = np.uint64(0)
    for entry in entries:
        entries[kept] = entry
        kept += np.uint64(((flags[entry] != 0) != inverted) & (from_ns <= time_ns[entry]) & (time_ns[entry] < until_ns))
    return int(kept)


@leaf
def _earliest(entries: Array, time_ns: Array) -> int:
    earliest_ns = LATEST_NS
    for entry in entries:
        earliest_ns = min(earliest_ns, time_ns[entry])
    return earliest_ns


@leaf
def _count_before(entries: Array, time_ns: Array, limit_ns: int) -> int:
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if time_ns[entries[middle]] < limit_ns else (low, middle)
    return low
