"""Keyed by item: credits and withdraws discoveries, and tells the later steps what the tick changed."""

from typing import NamedTuple

import numpy as np

from ...state.ids.remapper import DictionaryDelta
from ...state.ids.routing import OWNER, shard_of, split, split_rows
from ...state.links.events import Numbered
from ...state.native.arrays import Array, distinct, grown
from ...state.stats.discoveries import Credits
from ..engine.messages import Routed, StepOutputs, TickHeader
from ..links.shard import ItemShard

_NO_CREDITS = Credits(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.int64), np.empty(0, np.int64))


class TimeNews(NamedTuple):
    """The times of links and discoveries that came and went."""

    linked_ns: Array
    unlinked_ns: Array
    gained_ns: Array
    lost_ns: Array


class UserNews(NamedTuple):
    """Columns of users, in the sender's numbers, each standing once for each thing that happened to them."""

    delta: DictionaryDelta | None
    linked: Array
    made_early: Array
    made_late: Array
    gained: Array
    lost: Array


class BranchNews(NamedTuple):
    new_users: DictionaryDelta | None
    new_items: DictionaryDelta | None
    events: Numbered
    links: Numbered
    moved: Numbered
    gained: Array
    lost: Array


class AdoptersStep:
    def __init__(self, shard: ItemShard, shards: int, has_branches: bool) -> None:
        self._shard, self._shards, self._has_branches = shard, shards, has_branches
        self._owner = np.zeros(0, OWNER)  # by user, the shard that keeps their counts
        self._introduced_users = self._introduced_items = 0

    def __call__(self, header: TickHeader, cutoff: list[int]) -> StepOutputs:
        log, (events, added, adoptions) = self._shard.log, self._shard.folded
        gained, lost = self._settle(adoptions.unsettled, *cutoff)
        linked_ns = log.links.time_ns[added.new]
        if len(added.moved):
            linked_ns = np.append(linked_ns, log.links.time_ns[added.moved])
        outputs: StepOutputs = {"rates": TimeNews(linked_ns, added.moved_from_ns, gained.time_ns, lost.time_ns)}

        users = log.links.user[added.new], adoptions.made_early, adoptions.made_late, gained.user, lost.user
        new_users, new_items = self._deltas()
        outputs["users"] = UserNews(None, *users) if new_users is None else self._by_owner(new_users, users)
        if self._has_branches:
            links, moved = log.rows(added.new), log.rows(added.moved)
            outputs["branches"] = BranchNews(new_users, new_items, events, links, moved, gained.user, lost.user)
        return outputs

    def _settle(self, unsettled: Array, cutoff: int) -> tuple[Credits, Credits]:
        shard, degree = self._shard, self._shard.adopters.degree
        if cutoff != shard.cutoff:
            low, high = sorted((cutoff, shard.cutoff))
            above = np.flatnonzero(degree > low)
            unsettled = np.append(unsettled, above[degree[above] <= high])
            shard.cutoff = cutoff
        if not len(unsettled):
            return _NO_CREDITS, _NO_CREDITS
        items = distinct(unsettled)
        lost = shard.discoveries.withdraw(items)
        popular, links = items[degree[items] > cutoff], shard.log.links
        ranked = shard.adopters.ranked(popular, links, shard.ids)
        return shard.discoveries.credit(popular, ranked, links.user, links.time_ns), lost

    def _deltas(self) -> tuple[DictionaryDelta | None, DictionaryDelta | None]:
        """The ids first seen since the last tick. An only shard shares its names instead."""
        if self._shards == 1:
            return None, None
        users, items = self._shard.users, self._shard.items
        new_users = DictionaryDelta.of(users, np.arange(self._introduced_users, len(users)))
        new_items = None
        if self._has_branches:
            new_items = DictionaryDelta.of(items, np.arange(self._introduced_items, len(items)))
        self._introduced_users, self._introduced_items = len(users), len(items)
        return new_users, new_items

    def _by_owner(self, new: DictionaryDelta, columns: tuple[Array, ...]) -> Routed:
        self._owner = grown(self._owner, self._introduced_users)
        self._owner[new.numbers] = owners = shard_of(new.texts, self._shards)
        delta = map(new.take, split_rows(owners, self._shards))
        return Routed(map(UserNews, delta, *(split(column, self._owner, self._shards) for column in columns)))
