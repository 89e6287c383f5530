"""Keyed by item: takes a tick's events, erasures and expiries into the link store and the lists of adopters."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...state.ids.recycler import Recycler
from ...state.ids.texts import Texts
from ...state.links.adopters import Adoptions
from ...state.links.events import EARLIEST_NS, Changes, Events, Expired, Numbered, Subjects
from ...state.links.expiry import Expiry
from ...state.links.store import NO_ENTRIES, Update
from ...state.native.arrays import Array
from ...state.stats.cutoff import DegreeMoves, DegreeTally
from ...state.stats.timeline import Timeline
from ..catalog.catalog import Catalog
from ..engine.messages import StoreOrders, TickHeader
from ..engine.ticks import Mode
from ..settings import ScoringSettings
from .cataloguing import follow_catalog
from .schedule import Due, Schedule
from .shard import ItemShard


class DegreeChanges(NamedTuple):
    events: int
    moves: DegreeMoves


class CategoryChanges(NamedTuple):
    graded_links: dict[str, int]
    """By category, how many more there are."""
    revised_links: int
    """Those whose item has another category or release date."""


class Renumbering(NamedTuple):
    released: Array
    new: Array


class Folded(NamedTuple):
    """What a tick did to a shard."""

    degrees: DegreeChanges
    left_out: Timeline
    """The events before `since`."""
    categories: CategoryChanges | None
    links: Changes
    added_entries: Array
    ratings: Changes
    given_ratings: Array | None
    early: Changes
    """Of the early links. A link may both come and go."""
    made_early: Array
    """The entries of the tick's own links that were early as they came."""
    unsettled: Array
    users: Renumbering
    items: Renumbering
    expired: Expired | None


class _Operation(NamedTuple):
    update: Update
    adoptions: Adoptions
    early: Changes


class LinksStep:
    def __init__(self, shard: ItemShard, scoring: ScoringSettings, schedule: Schedule, catalog: Catalog) -> None:
        self._shard, self._schedule, self._admission, self._catalog = shard, schedule, shard.admission, catalog
        self._expiry = None if scoring.retain_ns is None else Expiry(scoring.retain_ns)
        self._users, self._items = Recycler(shard.users), Recycler(shard.items)
        self._degrees = DegreeTally()

    def __call__(self, header: TickHeader, orders: list[StoreOrders], routed: list[Sequence[Events]]) -> Folded | None:
        shard, admission, batches = self._shard, self._admission, chain.from_iterable(routed)
        cuts_ns, coming_events, erase, expired_hashes, catalog_news = orders[0]
        if expired_hashes is not None:
            shard.old_items.remember(expired_hashes)
        if header.mode is Mode.LOAD:
            for batch in batches:
                self._schedule.load(admission.admit(batch))
            return None

        # First, since an id that this tick brings back has no entry yet to show that it is in use.
        released_users, released_items = self._release(header.branches_done)
        admitted = Numbered.join([admission.admit(batch) for batch in batches])
        new_users, new_items = (_emptied(parts) for parts in (admission.new_users, admission.new_items))
        revised_links = follow_catalog(shard, self._catalog, catalog_news, new_items)
        if cuts_ns is not None:
            self._schedule.deal(cuts_ns, expiring=self._expiry is not None)
        due = self._schedule.take()
        assert not (due and admitted), "a tick that takes loaded events brings none of its own"
        events, update = due or Due(admitted)
        count, given = len(events), events.ratings()[~events.removals()] if shard.store.keeps_ratings else None

        users, items = self._erased(erase)
        expired = None
        if self._expiry:
            self._expiry.make_room(len(shard.items))
            self._expiry.forget(items)
            # What a restore or a source that is catching up has given so far may have gaps that are none.
            lapse = self._expiry.advance(events, header.now_ns if header.mode.is_judged else EARLIEST_NS)
            shard.old_items.mark(lapse.items)
            events, items = lapse.events, np.append(items, lapse.ended)
            expired = Expired(shard.items.texts(lapse.items), lapse.through_ns) if len(lapse.items) else None
        operations = []
        if len(users) or len(items):
            shard.store.list_entries(NO_ENTRIES, len(shard.users), len(shard.items))
            operations.append(self._follow(shard.store.delete(users, items)))
            users = np.append(users, operations[0].update.revised_users)
        if coming_events:
            shard.store.expect(coming_events)
        operations.append(self._follow(update or shard.store.add(events)))

        if self._expiry:  # the ids of events that make no entry must not pile up either
            users, items = np.append(users, new_users), np.append(items, new_items)
        self._users.retire(users, header.number, self._user_in_use)
        self._items.retire(items, header.number, self._item_in_use)

        updates, adoptions, early = zip(*operations, strict=True)
        links = Changes.join([each.links for each in updates])
        shared = updates[-1].ratings is links  # so that they are sorted once
        lost_degrees = np.concatenate([each.lost_degrees for each in adoptions])
        return Folded(
            DegreeChanges(count, self._degrees.moves(lost_degrees, adoptions[-1].gained_degrees)),
            Timeline().with_links(_emptied(admission.earlier_ns)),
            CategoryChanges(shard.facts.take_graded_links(), revised_links) if shard.facts else None,
            links,
            updates[-1].added_entries,
            links if shared else Changes.join([each.ratings for each in updates]),
            given,
            Changes.join(early),
            adoptions[-1].made_early,
            np.concatenate([each.unsettled for each in adoptions]),
            Renumbering(released_users, new_users),
            Renumbering(released_items, new_items),
            expired,
        )

    def _follow(self, update: Update) -> _Operation:
        shard, store = self._shard, self._shard.store
        store.list_entries(update.new_entries, len(shard.users), len(shard.items))
        shard.era_tally.forget(update.revised_users)
        adoptions = shard.adopters.follow(update, shard.ids, len(shard.items), shard.cutoff)
        if shard.facts:
            shard.facts.count(update.links.removed.item, adoptions.lost_degrees, -1)
            shard.facts.count(update.links.added.item, adoptions.gained_degrees, +1)
        if shard.early_links:
            shard.early_links.follow(adoptions.listed, update.links.removed.item)
        went = Numbered.join([adoptions.withdrawn, store.rows(adoptions.made_late)])
        came = store.rows(np.append(adoptions.promoted, adoptions.made_early))
        return _Operation(update, adoptions, Changes(went, came))

    def _erased(self, subjects: Subjects | None) -> tuple[Array, Array]:
        if subjects is None:
            return NO_ENTRIES, NO_ENTRIES
        shard = self._shard
        users, items = shard.users.find(Texts.of(subjects.users)), shard.items.find(Texts.of(subjects.items))
        return users[users < len(shard.users)], items[items < len(shard.items)]

    def _release(self, through_tick: int) -> tuple[Array, Array]:
        through_tick = through_tick if self._schedule.is_empty else 0  # waiting events hold numbers too
        users = self._users.release(through_tick, self._user_in_use)
        items = self._items.release(through_tick, self._item_in_use)
        if self._expiry:
            self._expiry.forget(items)
        return users, items

    def _user_in_use(self, users: Array) -> Array:
        in_use: Array = (self._shard.store.by_user.lengths(users) > 0) | (users < self._admission.ignored_users)
        return in_use

    def _item_in_use(self, items: Array) -> Array:
        in_use: Array = (self._shard.store.by_item.lengths(items) > 0) | (items < self._admission.ignored_items)
        return in_use | self._expiry.is_alive(items) if self._expiry else in_use


def _emptied(parts: list[Array]) -> Array:
    joined = np.concatenate([NO_ENTRIES, *parts])
    parts.clear()
    return joined
