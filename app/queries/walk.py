"""Goes through all of a user's links a slice at a time, so that one who has millions keeps no tick waiting."""

import numpy as np

from ..operators.engine.graph import Engine
from ..operators.links.shard import EarlyRecord, Find, ItemShard
from ..state.ids.interner import MISSING
from ..state.ids.texts import Texts
from ..state.native.arrays import Array

LATELY_EARLY = 20
_SLICE_PLACES = 50_000  # a slice's links times the early places that each is looked for among


class LinkWalk:
    """Call `advance` between ticks until it is true. For all but the heaviest users that is once."""

    def __init__(self, engine: Engine, user: str) -> None:
        self._engine, self._slice = engine, _SLICE_PLACES // max(engine.scoring.early_count, 5)
        self._walks = [_ShardWalk(shard, Texts.of([user])) for shard in engine.item_shards]

    def advance(self) -> bool:
        for walk in self._walks:
            if not walk.is_done:
                walk.advance(self._slice, self._engine.from_ns, self._engine.totals.cutoff)
        return all(walk.is_done for walk in self._walks)

    @property
    def graded(self) -> list[EarlyRecord]:
        """The links that growth evidence rests on, in parts."""
        return [part for walk in self._walks for part in walk.graded]

    @property
    def lately_early(self) -> list[Find]:
        """The newest of the early links to items that are not popular, newest first."""
        finds = [find for walk in self._walks for find in walk.lately_early]
        return sorted(finds, key=lambda find: (-find.time_ns, find.item))[:LATELY_EARLY]


class _ShardWalk:
    def __init__(self, shard: ItemShard, user: Texts) -> None:
        self._shard, self._user = shard, user
        self._last: tuple[int, int, int] | None = None  # the entry that the last slice ended on, with its pair
        self.graded: list[EarlyRecord] = []
        self.lately_early: list[Find] = []
        self.is_done = False

    def advance(self, size: int, from_ns: int, cutoff: int) -> None:
        shard, pairs = self._shard, self._shard.store.pairs
        entries = self._next_slice(size)
        entries = entries[pairs.unlinked[entries] == 0]
        if shard.early_links:
            self.graded.append(shard.early_record(shard.early_links.among(entries, from_ns)))
        early = entries[shard.adopters.degree[pairs.item[entries]] <= cutoff]
        early = early[shard.adopters.early_places(early) > 0]
        self.lately_early += shard.early_among(early[np.argsort(pairs.time_ns[early])[-LATELY_EARLY:]])

    def _next_slice(self, size: int) -> Array:
        chains, pairs = self._shard.store.by_user, self._shard.store.pairs
        if self._last and self._last == self._with_pair(self._last[0]):
            entries = chains.older_than(self._last[0], size)
        else:  # the first slice, or the place to go on from has been erased or has expired
            self.graded, self.lately_early = [], []
            entries = chains.of(self._shard.known(self._user)[1], size)
        # A deleted entry may leave its chain at any time, so a slice does not end on one.
        while len(entries) and pairs.user[entries[-1]] == MISSING and chains.previous[entries[-1]]:
            entries = np.append(entries, chains.older_than(entries[-1], size))
        self.is_done = not (len(entries) and chains.previous[entries[-1]])
        self._last = None if self.is_done else self._with_pair(entries[-1])
        return entries

    def _with_pair(self, entry: int) -> tuple[int, int, int]:
        pairs = self._shard.store.pairs
        return entry, pairs.user[entry], pairs.item[entry]
