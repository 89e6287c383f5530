"""Goes through all of some users' links a slice at a time, so that millions of them keep no tick waiting."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from ..operators.engine.graph import Engine
from ..operators.links.shard import ItemShard
from ..state.ids.interner import MISSING
from ..state.ids.texts import Texts
from ..state.native.arrays import Array

AtRest: TypeAlias = Callable[[], AbstractContextManager[object]]
"""Is entered to read the engine, and keeps ticks out meanwhile."""

_Part = TypeVar("_Part")

_SLICE_PLACES = 25_000  # a slice's links times the early places that each may be looked for among
_SLICE_USERS = 1000


@contextmanager
def walked(
    engine: Engine, at_rest: AtRest, users: Callable[[], Iterable[str]], read: Callable[[ItemShard, Array], _Part]
) -> Iterator[list[_Part]]:
    """Gives what `read` makes of each slice's entries. Within the block, the engine is still at rest after the last."""
    size, walks = _SLICE_PLACES // max(engine.scoring.early_count, 5), list[_ShardWalk[_Part]]()
    while True:
        with at_rest():
            if not walks:
                wanted = list(users())
                walks = [_ShardWalk(shard, wanted, read) for shard in engine.item_shards]
            for walk in walks:
                walk.advance(size)
            if not any(walk.waiting for walk in walks):
                yield [part for walk in walks for part in walk.parts]
                return


class _ShardWalk(Generic[_Part]):
    def __init__(self, shard: ItemShard, users: list[str], read: Callable[[ItemShard, Array], _Part]) -> None:
        self._shard, self._read, self.waiting = shard, read, users.copy()
        self.parts: list[_Part] = []
        self._unfinished: list[_Part] = []  # of the first who is waiting, who has more than a slice of links
        self._last: tuple[int, int, int] | None = None  # the entry that their last slice ended on, with its pair

    def advance(self, size: int) -> None:
        if not self.waiting:
            return
        store = self._shard.store
        seen, numbers = self._shard.known(Texts.of(self.waiting[:_SLICE_USERS]))
        lengths = np.zeros(len(seen), np.int64)
        lengths[seen] = store.by_user.lengths(numbers)
        if done := int(np.count_nonzero(lengths.cumsum() <= size)):
            self.parts.append(self._read(self._shard, store.links_of(numbers[: seen[:done].sum()])))
        else:
            entries = self._next_slice(numbers[:1], size)
            self._unfinished.append(self._read(self._shard, entries[store.pairs.unlinked[entries] == 0]))
            if store.by_user.previous[entries[-1]]:
                self._last = self._with_pair(entries[-1])
                return
            self.parts += self._unfinished
            done = 1
        self._unfinished, self._last = [], None
        del self.waiting[:done]

    def _next_slice(self, user: Array, size: int) -> Array:
        chains, pairs = self._shard.store.by_user, self._shard.store.pairs
        if self._last and self._last == self._with_pair(self._last[0]) and chains.previous[self._last[0]]:
            entries = chains.older_than(self._last[0], size)
        else:  # the first slice, or the place to go on from has been erased or has expired
            self._unfinished, entries = [], chains.of(user, size)
        # A deleted entry may leave its chain at any time, so a slice does not end on one.
        while pairs.user[entries[-1]] == MISSING and chains.previous[entries[-1]]:
            entries = np.append(entries, chains.older_than(entries[-1], size))
        return entries

    def _with_pair(self, entry: int) -> tuple[int, int, int]:
        pairs = self._shard.store.pairs
        return entry, pairs.user[entry], pairs.item[entry]
