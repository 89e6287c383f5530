"""Awards, from when they are read until they take effect."""

import heapq

import numpy as np

from ..ids.interner import MISSING, Interner
from ..links.events import LATEST_NS, Awards
from ..native.arrays import Array, grown
from .ratings import Ratings


class AwardSchedule:
    """An award takes effect once its item has a rating and the clock has reached its date.

    Of several awards for one item the earliest counts.
    """

    def __init__(self) -> None:
        self._named = Interner()  # the awards' own numbering, since their items may not have been seen yet
        self._date_ns = np.zeros(0, np.int64)
        self._matched = np.zeros(0, np.bool_)
        self._ever_matched = np.zeros(0, np.bool_)
        self._waiting: list[tuple[int, int]] = []  # a heap of (date, item)

    @property
    def counts(self) -> tuple[int, int]:
        """How many items have been awarded, and how many of those have a rating."""
        return len(self._named), int(self._matched.sum())

    def add(self, awards: Awards, ratings: Ratings, items: Interner) -> None:
        numbers = self._named.intern(awards.item)
        self._date_ns = grown(self._date_ns, len(self._named), LATEST_NS)
        self._matched = grown(self._matched, len(self._named))
        self._ever_matched = grown(self._ever_matched, len(self._named))
        np.minimum.at(self._date_ns, numbers, awards.time_ns)
        found, degrees = items.find(awards.item), ratings.by_item.length
        found = found[found < len(degrees)]
        self.match(found[degrees[found] > 0], items)

    def match(self, rated_items: Array, items: Interner) -> None:
        """Look for awards to these items, which have ratings."""
        if len(self._named) and len(rated_items):
            numbers = self._named.find(items.texts(rated_items))
            awarded = numbers != MISSING
            self._matched[numbers[awarded]] = self._ever_matched[numbers[awarded]] = True
            for entry in zip(self._date_ns[numbers[awarded]].tolist(), rated_items[awarded].tolist(), strict=True):
                heapq.heappush(self._waiting, entry)

    def unmatch(self, unrated_items: Array, items: Interner) -> None:
        """These items have lost their last rating, so their awards wait for another."""
        if len(self._named) and len(unrated_items):
            numbers = self._named.find(items.texts(unrated_items))
            if unrated := set(unrated_items[numbers != MISSING].tolist()):
                self._matched[numbers[numbers != MISSING]] = False
                self._waiting = sorted(entry for entry in self._waiting if entry[1] not in unrated)

    def due(self, now_ns: int) -> tuple[Array, Array]:
        """The items whose awards now take effect, and their dates. An item read again comes again."""
        due = []
        while self._waiting and self._waiting[0][0] <= now_ns:
            due.append(heapq.heappop(self._waiting))
        dates_ns, items = np.array(due, np.int64).reshape(-1, 2).T
        return items, dates_ns

    def awards(self) -> Awards:
        """All that have been added, one for each item."""
        return Awards(self._named.all_texts(), self._date_ns[: len(self._named)])

    def unmatched(self) -> list[str]:
        """The awarded ids that have never had a rating, sorted. One that has lost its ratings may have been erased."""
        return sorted(self._named.texts(np.flatnonzero(~self._ever_matched[: len(self._named)])).to_list())
