"""Keyed by item: takes links in time order, finds the triggers, and tells users' shards what concerns them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...state.ids.routing import split_rows
from ...state.links.events import EARLIEST_NS, Changes, Numbered
from ...state.native.arrays import Array, distinct
from ...state.rising.layout import Notes, UserNotes
from ...state.rising.ordering import LinkQueue
from ..discoverers.adopters import ShardNews
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from ..links.shard import ItemShard
from ..links.step import Folded
from .shard import ForecastShard


class LinkNews(NamedTuple):
    links: Changes
    discoveries: Changes
    retired_items: Array
    """They have no link left."""
    old_items: Array
    """They are known to have had events before their first link, and so are not young."""
    owners: Array
    """By user, the shard that keeps their record."""


class Summary(NamedTuple):
    """What every shard of users needs of every shard of items."""

    sums: Sequence[Array]
    adopted_ns: Array
    """The times at which the link clock is wanted."""
    is_catching_up: bool


class Work(NamedTuple):
    """What is left for the shard's later steps."""

    places: Array
    """Of the new adoptions."""
    new: Array
    """The rows of the new forecasts."""
    closed: slice
    """Those of the forecasts whose horizon has just passed."""
    adoption_rows: Sequence[Array]
    trigger_rows: Sequence[Array]
    """These two say which questions went to each shard of users, if there are several."""
    lost_items: list[str]
    """They have lost an open forecast."""
    is_catching_up: bool


class Triggered(NamedTuple):
    by_user: Sequence[UserNotes]
    summary: Summary
    work: Work


def link_news(shard: ItemShard, header: TickHeader, folded: list[Folded], news: list[ShardNews]) -> LinkNews:
    """Reads the link store within the tick, as the other steps may trail it."""
    links, early = folded[0].links, folded[0].early.added.item
    retired = distinct(links.removed.item[shard.adopters.degree[links.removed.item] == 0])
    return LinkNews(links, news[0].discoveries, retired, early[shard.old_items.is_old[early]], news[0].owners)


class TriggersStep:
    """Stored events, and those of a source that is catching up, come in any order. They wait for a tick that scores."""

    def __init__(self, shard: ForecastShard, shards: int, retain_ns: int | None) -> None:
        self._shard, self._shards, self._retain_ns = shard, shards, retain_ns
        self._queue, self._is_behind = LinkQueue(), False

    def __call__(self, header: TickHeader, link_news: list[LinkNews]) -> Triggered:
        (news,), shard, store = link_news, self._shard, self._shard.store
        moves_on = header.mode is Mode.SCORE or header.last
        is_catching_up, self._is_behind = moves_on and (self._is_behind or header.mode is not Mode.SCORE), not moves_on
        store.reserve(len(shard.items))
        with shard.moving:
            store.compact()
            withdrawn, lost_items = self._take_changes(news, header.now_ns)
        # Late links are taken in any tick, so that the queue holds only those after the clock.
        through_ns, closed_before = max(header.now_ns, store.clock_ns) if moves_on else store.clock_ns, store.closed
        added = store.add(self._queue.take(through_ns), shard.users, shard.items)
        with shard.moving:
            new = store.list_new()
            outcomes, outcome_sums = store.close_through(through_ns)

        notes = UserNotes(
            withdrawn=Notes.of(withdrawn.user, withdrawn.time_ns),
            links=added.links,
            follows=added.follows,
            outcomes=outcomes,
            discoveries=_signed(news.discoveries),
            adoptions=added.adoptions,
            triggers=store.triggers(new),
        )
        by_user, asked = self._by_owner(notes, news.owners)
        summary = Summary([added.sums, outcome_sums], added.adoptions.time_ns, is_catching_up)
        work = Work(added.places, new, slice(closed_before, store.closed), *asked, lost_items, is_catching_up)
        return Triggered(by_user, summary, work)

    def _take_changes(self, news: LinkNews, now_ns: int) -> tuple[Numbered, list[str]]:
        """Queue the new links and take out the old. Returns those that had been folded in, and the items lost."""
        store, changes, withdrawn, lost = self._shard.store, news.links, news.links.removed, []
        if len(withdrawn):
            idle_since_ns = EARLIEST_NS if self._retain_ns is None else max(now_ns - self._retain_ns, EARLIEST_NS)
            parted = store.part_from(news.retired_items, idle_since_ns)
            changes = store.backdate(changes)
            is_folded = changes.removed.time_ns <= store.clock_ns
            withdrawn = changes.removed.take(is_folded).by_time()
            lost = self._shard.items.texts(np.append(parted, store.withdraw(withdrawn))).to_list()
            store.clear(news.retired_items)
            self._queue.withdraw(changes.removed.take(~is_folded))
        store.never_forecast(news.old_items)
        self._queue.put(changes.added)
        return withdrawn, lost

    def _by_owner(self, notes: UserNotes, owners: Array) -> tuple[list[UserNotes], tuple[list[Array], list[Array]]]:
        if self._shards == 1:
            return [notes], ([], [])
        rows = {name: split_rows(owners.take(each.user), self._shards) for name, each in notes._asdict().items()}
        parts = [UserNotes(*map(Notes.take, notes, own)) for own in zip(*rows.values(), strict=True)]
        return parts, (rows["adoptions"], rows["triggers"])


def _signed(changes: Changes) -> Notes:
    users = np.append(changes.added.user, changes.removed.user)
    signs = np.repeat([1, -1], [len(changes.added), len(changes.removed)])
    return Notes.of(users, np.zeros(len(users)), signs[:, None])
