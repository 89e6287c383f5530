"""The link store: an entry for every pair of a user and an item, found by the pair, by the user and by the item."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import FirstlightError
from ..ids.interner import MISSING
from ..native.arrays import Array, Numbering, distinct, give_back, grown
from ..native.table import GrowingTable
from . import pairs, repeats
from .chains import Chains
from .events import NO_CHANGES, Changes, Numbered
from .pairs import Pairs, RepeatedEvents
from .repeats import NONE_NS, Facts, Kinds, PairHistories

MOST_LINKS = 2_000_000_000

NO_ENTRIES = np.empty(0, np.uint32)
_ON_BOTH_CHAINS = 3  # a deleted entry's `unlinked`, which falls by one as each chain lets go of it
_USUAL = np.empty(0, np.bool_)


class Update(NamedTuple):
    """What one operation did to the store."""

    links: Changes = NO_CHANGES
    removed_entries: Array = NO_ENTRIES
    added_entries: Array = NO_ENTRIES
    """These two go row by row with the halves of `links`."""
    ratings: Changes = NO_CHANGES
    new_entries: Array = NO_ENTRIES
    """Of the pairs that had none, whether or not they have a link."""
    revised_users: Array = NO_ENTRIES
    """Those with an older entry that changed or was deleted. May repeat."""


class LinkStore:
    """What it holds depends on the set of events that it was given, and not on their order.

    An event makes a link if it is rated at least `min_rating`. Given `max_rating`, it keeps ratings up to that too.
    """

    def __init__(self, min_rating: float | None = None, max_rating: float | None = None) -> None:
        self._min_rating, self._max_rating = min_rating, max_rating
        self.pairs = Pairs(*(np.zeros(1, dtype) for dtype in (np.uint32, np.uint32, np.int64, np.uint8)))
        self.by_user, self.by_item = Chains(), Chains()
        self._entries, self._history_rows = Numbering(1), Numbering(1)
        self.append_only = False
        """Set it on an empty store if all its events will be `plain`, and each batch later than the last.

        Nothing can then be removed, and the store keeps no histories and no list by item.
        """
        self._table = GrowingTable(np.uint32, 2 / 3)
        self._histories = PairHistories.empty(rated=self.keeps_ratings)

    @property
    def end(self) -> int:
        """Every entry is below this."""
        return self._entries.end

    @property
    def reads_ratings(self) -> bool:
        return self.keeps_ratings or self._min_rating is not None

    @property
    def keeps_ratings(self) -> bool:
        return self._max_rating is not None

    def is_plain(self, events: Numbered) -> bool:
        """Whether none is a removal, and each is both a like and a rating if it is either."""
        if events.removed is not None and events.removed.any():
            return False
        if not self.keeps_ratings:
            return True
        liked, _, rating = self._kinds(events)
        return bool(np.all((liked if len(liked) else True) != np.isnan(rating)))

    def expect(self, events: int) -> None:
        """Make room for this many more at once."""
        self._make_room(events)
        self._table.expect(events, self.end, self._index)

    def spare(self, events: int) -> Numbered:
        """Room for events to wait in, just where their entries will go, so that they take no memory of their own.

        Until the last is added, add no other events, and add these in order. Adding them overwrites them.
        """
        self.expect(events)
        rating = self._histories.only_rating if self.keeps_ratings else None
        return Numbered(*self.pairs[:3], rating).take(slice(self.end, self.end + events))

    def take_over(self, columns: Numbered, events: int) -> Numbered:
        """As `spare`, for an empty store, and with no copy: results of `grown` whose rows from 1 hold the events."""
        assert self.end == 1
        self._make_room(events)
        room = len(self.pairs.user)
        own = (grown(column, room)[:room] for column in (columns.user, columns.item, columns.time_ns))
        self.pairs = Pairs._make([*own, self.pairs.unlinked])
        if self.keeps_ratings:
            self._histories = self._histories._replace(only_rating=grown(columns.ratings(), room)[:room])
        waiting = self.spare(events)
        if self.keeps_ratings or columns.rating is None:
            return waiting
        return replace(waiting, rating=columns.rating[1 : 1 + events])

    def give_back_spare(self, added_events: int, waiting_events: int) -> None:
        """Repeats that waited in `spare` made no entry. Of their room, give back what no later entry can need."""
        for column in *self.pairs[:3], self._histories.only_rating:
            give_back(column, self.end + waiting_events, min(added_events, len(column)))

    def add(self, events: Numbered) -> Update:
        """Fold in events. Call `list_entries` with the result before the lists by user and item are next read."""
        kinds = self._kinds(events)
        if len(kinds.liked):
            counts = kinds.liked | events.removals()
            if self.keeps_ratings:
                counts |= ~np.isnan(kinds.rating)
            if not counts.all():
                events, kinds = events.take(counts), Kinds(*(each[counts] if len(each) else each for each in kinds))
        if not len(events):
            return Update()
        new, repeated = self._match(events, kinds)
        before = self._apply(repeated, kinds)
        revised = self._revision(before.take(~np.isin(before.entry, new))) if len(before.entry) else Update()
        if self.append_only:  # no entry will change again, so the record can be a view of them
            rows = slice(self.end - len(new), self.end)
            rating = self._histories.only_rating[rows] if self.keeps_ratings else None
            links = Changes(NO_CHANGES.removed, replace(self.rows(rows), rating=rating))
            return Update(links, NO_ENTRIES, new, links if self.keeps_ratings else NO_CHANGES, new)
        entries, links_added, ratings_added = self._facts(self._standing(new))
        return Update(
            Changes(revised.links.removed, Numbered.join([links_added, revised.links.added])),
            revised.removed_entries,
            np.append(entries, revised.added_entries),
            Changes(revised.ratings.removed, Numbered.join([ratings_added, revised.ratings.added])),
            new,
            revised.revised_users,
        )

    def list_entries(self, new_entries: Array, users: int, items: int) -> None:
        """Apart from `add`, so that a replay can add the next batches while these lists still show the present."""
        self.by_user.make_room(users, len(self.pairs.user))
        self.by_user.extend(new_entries, self.pairs.user)
        if not self.append_only:
            self.by_item.make_room(items, len(self.pairs.item))
            self.by_item.extend(new_entries, self.pairs.item)

    def delete(self, users: Array, items: Array) -> Update:
        """Take out every entry of these users and items, as if their events had never come."""
        assert not self.append_only
        entries = distinct(np.append(self.by_user.of(users), self.by_item.of(items)))
        entries = entries[self.pairs.user[entries] != MISSING]
        linked, links, ratings = self._facts(self._standing(entries))
        (user, item, _, unlinked), row_of = self.pairs, self._histories.row_of
        own_users, own_items, histories = user[entries], item[entries], row_of[entries]
        self._history_rows.free(histories[histories > 0])
        user[entries], item[entries], unlinked[entries], row_of[entries] = MISSING, MISSING, _ON_BOTH_CHAINS, 0
        for purged in self.by_user.drop(own_users, user), self.by_item.drop(own_items, item):
            unlinked[purged] -= 1
            self._entries.free(purged[unlinked[purged] == 1])
        nothing = NO_CHANGES.added
        return Update(Changes(links, nothing), linked, ratings=Changes(ratings, nothing), revised_users=own_users)

    def entry_of(self, user: int, item: int) -> int:
        """0 if the pair has none."""
        slots = self._table.slots
        return pairs.find(slots, pairs.entry_mask(slots), self.pairs.user, self.pairs.item, user, item)

    def outlasts_like(self, entry: int, time_ns: int) -> bool:
        """Whether the pair has a link that one more like at this time would leave as it is."""
        is_linked = not self.pairs.unlinked[entry] and self.pairs.time_ns[entry] <= time_ns
        return is_linked and not self._histories.has_removal(entry)

    def links_of(self, users: Array, most: int = 2**32 - 1) -> Array:
        """The entries of these users' links, of each user among the `most` that came last."""
        entries = self.by_user.of(users, most)
        linked: Array = entries[self.pairs.unlinked[entries] == 0]
        return linked

    def links(self) -> Numbered:
        """All that stand."""
        every = slice(1, self.end)
        return self.rows(every if self.append_only else np.flatnonzero(self.pairs.unlinked[every] == 0) + 1)

    def rows(self, entries: Array | slice) -> Numbered:
        return Numbered(*self.pairs[:3]).take(entries)

    def _kinds(self, events: Numbered) -> Kinds:
        liked = removed = _USUAL
        rating = np.empty(0, np.float32)
        if self._min_rating is not None:
            liked = events.ratings() >= np.float32(self._min_rating)
        if self._max_rating is not None:
            given = events.ratings()
            rating = np.where(np.isfinite(given) & (given <= np.float32(self._max_rating)), given, np.float32("nan"))
        if events.removed is not None:
            removed = np.array(events.removed)
            liked = liked & ~removed if len(liked) else ~removed
            rating[removed[: len(rating)]] = np.nan
        return Kinds(liked, removed, rating)

    def _match(self, events: Numbered, kinds: Kinds) -> tuple[Array, RepeatedEvents]:
        """Gives new pairs their entries, each as its first event makes it, and returns those and the other events."""
        count = len(events)
        self._make_room(count)
        self._table.make_room(count, self.end, self._index)
        new, slots = self._entries.peek(count), self._table.slots
        repeated = RepeatedEvents(*(np.empty(count, dtype) for dtype in (np.uint32, np.uint32, np.int64)))
        ring = np.empty(pairs.RING, np.uint64)
        added = pairs.find_or_add(slots, pairs.entry_mask(slots), self.pairs, events.frozen(), new, ring, repeated)
        new, repeated = new[:added], RepeatedEvents(*(each[: count - added] for each in repeated))
        reused = new[: self._entries.take(added)]
        self._table.inserted(added, reused, self._index)
        self.pairs.unlinked[reused] = 0
        if len(kinds.liked) or self.keeps_ratings:
            is_first = np.ones(count, np.bool_)
            is_first[repeated.row] = False
            if len(kinds.liked):
                self.pairs.unlinked[new[~kinds.liked[is_first]]] = 1
            if self.keeps_ratings:
                self._histories.only_rating[new] = kinds.rating[is_first]
            if len(kinds.removed):  # an entry alone cannot tell of a removal
                rows, entries = np.flatnonzero(is_first & kinds.removed).astype(np.uint32), new[kinds.removed[is_first]]
                repeated = RepeatedEvents(*map(np.append, repeated, (rows, entries, self.pairs.time_ns[entries])))
        return new, repeated

    def _apply(self, repeated: RepeatedEvents, kinds: Kinds) -> Facts:
        """Returns what stood of the entries that these events touched, if they may have changed it."""
        count, new_rows = len(repeated.row), NO_ENTRIES
        if not self.append_only:
            new_rows, end = self._history_rows.peek(count), self._history_rows.end + count
            times_ns, ratings = grown(self._histories.times_ns, end), grown(self._histories.ratings, end)
            self._histories = self._histories._replace(times_ns=times_ns, ratings=ratings)
        before = Facts.room(count)
        changed, used = repeats.apply(self.pairs, self._histories, repeated, kinds, new_rows, before)
        self._history_rows.take(used)
        changed = 0 if self.append_only else changed  # they are all new
        return before.take(np.unique(before.entry[:changed], return_index=True)[1] if changed else slice(0))

    def _revision(self, before: Facts) -> Update:
        after = self._standing(before.entry)
        same_link = before.link_ns == after.link_ns
        same_rating = (before.rating_ns == after.rating_ns) & (before.rating == after.rating)
        for standing in before, after:
            standing.link_ns[same_link] = standing.rating_ns[same_rating] = NONE_NS
        removed, links_removed, ratings_removed = self._facts(before)
        added, links_added, ratings_added = self._facts(after)
        links, ratings = Changes(links_removed, links_added), Changes(ratings_removed, ratings_added)
        return Update(links, removed, added, ratings, revised_users=self.pairs.user[before.entry])

    def _standing(self, entries: Array) -> Facts:
        found = Facts.room(len(entries))
        found.entry[:] = entries
        repeats.look_up(self.pairs, self._histories, found)
        return found

    def _facts(self, standing: Facts) -> tuple[Array, Numbered, Numbered]:
        """The entries that have a link, their links, and the ratings."""
        user, item, has_link = self.pairs.user, self.pairs.item, standing.link_ns != NONE_NS
        linked, ratings = standing.entry[has_link], NO_CHANGES.added
        if self.keeps_ratings:
            rated = standing.take(standing.rating_ns != NONE_NS)
            ratings = Numbered(user[rated.entry], item[rated.entry], rated.rating_ns, rated.rating)
        return linked, Numbered(user[linked], item[linked], standing.link_ns[has_link]), ratings

    def _make_room(self, events: int) -> None:
        end = self.end + events
        if end > MOST_LINKS:
            raise FirstlightError(f"a worker holds at most {MOST_LINKS:,} links; raise --workers")
        if end > len(self.pairs.user):
            self.pairs = Pairs._make(grown(column, end) for column in self.pairs)
            row_of, only_rating, end = self._histories.row_of, self._histories.only_rating, len(self.pairs.user)
            only_rating = grown(only_rating, end if self.keeps_ratings else 0)
            self._histories = self._histories._replace(row_of=grown(row_of, end), only_rating=only_rating)

    def _index(self, slots: Array, entries: Array) -> None:
        pairs.index(slots, pairs.entry_mask(slots), self.pairs, entries)
