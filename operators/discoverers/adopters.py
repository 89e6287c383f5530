"""Keyed by item: credits and withdraws discoveries, and tells the later steps what the tick changed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.remapper import DictionaryDelta
from ...state.ids.routing import OWNER, shard_of, split, split_rows
from ...state.links.events import NO_CHANGES, Changes, Numbered
from ...state.links.window import Window
from ...state.native.arrays import Array, distinct, grown
from ...state.stats.timeline import Timeline
from ..engine.messages import TickHeader
from ..links.shard import ItemShard
from ..links.step import Folded, Renumbering


class TimeNews(NamedTuple):
    """What became of the links that count for their users."""

    timeline: Timeline
    linked: int
    unlinked: int
    early_links: int
    discoveries: int
    """These two say how many more there are."""


class HistoryNews(NamedTuple):
    """What became of all links, within `--window` or not."""

    timeline: Timeline | None
    """None if there is no window, and so it is that of `TimeNews`."""
    left_out: Timeline
    linked: int
    unlinked: int


Happening: TypeAlias = Literal["linked", "unlinked", "made_early", "made_late", "gained", "lost"]
_HAPPENINGS = get_args(Happening)


class UserNews(NamedTuple):
    delta: DictionaryDelta | None
    columns: dict[Happening, Array]
    """Users, in the sender's numbers, each standing once for each time that it happened to them."""


class RatingNews(NamedTuple):
    """For perceptive users, in the sender's numbers."""

    users: DictionaryDelta | None
    items: DictionaryDelta | None
    changes: Changes
    given: Array


class ShardNews(NamedTuple):
    times: TimeNews
    history: HistoryNews
    users: Sequence[UserNews]
    owners: Array
    """By user, the shard that keeps their counts."""
    discoveries: Changes
    """Within `--window` or not."""
    ratings: RatingNews | None


class AdoptersStep:
    def __init__(self, shard: ItemShard, shards: int, has_window: bool) -> None:
        self._window = Window(shard.store) if has_window else None
        self._shard, self._shards = shard, shards
        self._owner = np.zeros(0, OWNER)  # by user, the shard that keeps their counts

    def __call__(self, header: TickHeader, links: list[Folded], cutoff: list[int]) -> ShardNews:
        shard, folded = self._shard, links[0]
        found, linked = self._settle(folded.unsettled, cutoff[0]), folded.links
        counted = [linked, folded.early, found]
        if self._window:
            counted = self._in_window(self._window, counted, folded.added_entries, header.from_ns)
        halves = [half for each in counted for half in (each.added, each.removed)]
        came, went, early, late, gained, lost = halves
        timeline = Timeline.of(counted[0], counted[2], header.bin_shift)
        times = TimeNews(timeline, len(came), len(went), len(early) - len(late), len(gained) - len(lost))
        all_links = Timeline.of(linked, shift=header.bin_shift) if self._window else None
        history = HistoryNews(all_links, folded.left_out, len(linked.added), len(linked.removed))
        columns = {name: half.user for name, half in zip(_HAPPENINGS, halves, strict=True) if len(half)}
        delta, ratings = self._delta(shard.users, folded.users), None
        if folded.given_ratings is not None:
            ratings = RatingNews(delta, self._delta(shard.items, folded.items), folded.ratings, folded.given_ratings)
        users = self._by_owner(delta, columns) if self._shards > 1 else [UserNews(None, columns)]
        return ShardNews(times, history, users, self._owner, found, ratings)

    def _in_window(self, window: Window, changes: list[Changes], added: Array, from_ns: int) -> list[Changes]:
        """Of links, early links and discoveries. Those that have grown too old are removed."""
        shard, changes = self._shard, list(map(window.within, changes))
        aged = window.advance(added, from_ns)
        links = shard.store.rows(aged)
        early = links.take(shard.adopters.early_places(aged) > 0)
        shard.era_tally.forget(links.user)
        gone = links, early, early.take(shard.adopters.degree[early.item] > shard.cutoff)
        return [Changes(Numbered.join([x.removed, old]), x.added) for x, old in zip(changes, gone, strict=True)]

    def _settle(self, unsettled: Array, cutoff: int) -> Changes:
        """Of the discoveries."""
        shard, degree = self._shard, self._shard.adopters.degree
        if cutoff != shard.cutoff:
            low, high = sorted((cutoff, shard.cutoff))
            above = np.flatnonzero(degree > low)
            unsettled = np.append(unsettled, above[degree[above] <= high])
            shard.cutoff = cutoff
        if not len(unsettled):
            return NO_CHANGES
        items = distinct(unsettled)
        lost, popular = shard.discoveries.withdraw(items), items[degree[items] > cutoff]
        early = shard.adopters.first(popular, shard.adopters.lists.early_count)
        return Changes(lost, shard.discoveries.credit(popular, early, shard.store.pairs))

    def _delta(self, ids: Interner, changes: Renumbering) -> DictionaryDelta | None:
        """An only shard shares its interners instead."""
        is_news = self._shards > 1 and any(map(len, changes))
        return DictionaryDelta(*changes, ids.texts(changes.new)) if is_news else None

    def _by_owner(self, delta: DictionaryDelta | None, columns: dict[Happening, Array]) -> list[UserNews]:
        news = [UserNews(part, {}) for part in (self._divided(delta) if delta else [None] * self._shards)]
        for name, column in columns.items():
            for each, part in zip(news, split(column, self._owner, self._shards), strict=True):
                if len(part):
                    each.columns[name] = part
        return news

    def _divided(self, delta: DictionaryDelta) -> Sequence[DictionaryDelta | None]:
        released, owners = split(delta.released, self._owner, self._shards), shard_of(delta.texts, self._shards)
        self._owner = grown(self._owner, len(self._shard.users))
        self._owner[delta.numbers] = owners
        return [
            DictionaryDelta(gone, delta.numbers[rows], delta.texts.take(rows)) if len(gone) or len(rows) else None
            for gone, rows in zip(released, split_rows(owners, self._shards), strict=True)
        ]
