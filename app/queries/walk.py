"""Goes through all of some users' links a slice at a time, so that millions of them keep no tick waiting."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..operators.engine.graph import Engine
from ..operators.engine.questions import Shard
from ..operators.links.shard import ItemShard
from ..state.ids.interner import MISSING
from ..state.ids.texts import Texts
from ..state.links.chains import LATEST
from ..state.links.store import NO_ENTRIES, LinkStore
from ..state.native.arrays import Array

AtRest: TypeAlias = Callable[[], AbstractContextManager[object]]
"""Is entered to read the engine, and keeps ticks out meanwhile."""

_Part = TypeVar("_Part")
_Read: TypeAlias = Callable[[ItemShard, Array], _Part]
_Place: TypeAlias = tuple[int, int, int]  # the entry that a slice ended on, with its user and item

_SLICE_PLACES = 25_000  # a slice's links times the early places that each may be looked for among
_SLICE_USERS = 1000


@contextmanager
def walked(
    engine: Engine, at_rest: AtRest, users: Callable[[], Iterable[str]], reader: Callable[[], _Read[_Part]]
) -> Iterator[list[_Part]]:
    """Gives what is read from each slice's entries. Within the block, the engine is still at rest after the last.

    `reader` is called at rest before each slice, and what it gives travels to the shards.
    """
    size, walks = _SLICE_PLACES // max(engine.scoring.early_count, 5), list[_ShardWalk[_Part]]()
    while True:
        with at_rest():
            if not walks:
                wanted = list(users())
                walks = [_ShardWalk(wanted) for _ in range(engine.shards)]
            read = reader()
            asked = {
                number: partial(_next_slice, walk.waiting[:_SLICE_USERS], walk.place, size, read)
                for number, walk in enumerate(walks)
                if walk.waiting
            }
            for number, answer in zip(asked, engine.questions.ask_each(asked), strict=True):
                walks[number].take(answer)
            if not any(walk.waiting for walk in walks):
                yield [part for walk in walks for part in walk.parts]
                return


class _Slice(NamedTuple, Generic[_Part]):
    part: _Part
    users_done: int
    goes_on: bool = False
    """Whether it began at the place given. If not, that has been erased or has expired, and the user is read anew."""
    place: _Place | None = None


class _ShardWalk(Generic[_Part]):
    """How far the walk has got in one shard."""

    def __init__(self, users: list[str]) -> None:
        self.waiting = users.copy()
        self.place: _Place | None = None
        self.parts: list[_Part] = []
        self._unfinished: list[_Part] = []  # of the first who is waiting, who has more than a slice of links

    def take(self, answer: _Slice[_Part]) -> None:
        self.place = answer.place
        if not answer.goes_on:
            self._unfinished.clear()
        self._unfinished.append(answer.part)
        if answer.users_done:
            self.parts += self._unfinished
            del self.waiting[: answer.users_done]


def _next_slice(users: list[str], place: _Place | None, size: int, read: _Read[_Part], shard: Shard) -> _Slice[_Part]:
    """As many whole users as fit, or else a part of the first."""
    store, chains = shard.items.store, shard.items.store.by_user
    if len(users) > 1:
        seen, numbers = shard.items.known(Texts.of(users))
        lengths = np.zeros(len(seen), np.int64)
        lengths[seen] = chains.lengths(numbers)
        if done := int(np.count_nonzero(lengths.cumsum() <= size)):
            return _Slice(read(shard.items, store.links_of(numbers[: np.count_nonzero(seen[:done])])), done)

    number = shard.items.users.number(users[0])
    if number is None or number >= len(chains.heads) or not chains.heads[number, LATEST]:
        return _Slice(read(shard.items, NO_ENTRIES), 1)
    goes_on = bool(place and place == _place_of(store, place[0]) and chains.previous[place[0]])
    entries = chains.from_entry(chains.previous[place[0]] if place and goes_on else chains.heads[number, LATEST], size)
    # A deleted entry may leave its chain at any time, so a slice does not end on one.
    while store.pairs.user[entries[-1]] == MISSING and chains.previous[entries[-1]]:
        entries = np.append(entries, chains.from_entry(chains.previous[entries[-1]], size))
    part = read(shard.items, entries[store.pairs.unlinked.take(entries) == 0])
    if chains.previous[entries[-1]]:
        return _Slice(part, 0, goes_on, _place_of(store, entries[-1]))
    return _Slice(part, 1, goes_on)


def _place_of(store: LinkStore, entry: int) -> _Place:
    return entry, store.pairs.user[entry], store.pairs.item[entry]
