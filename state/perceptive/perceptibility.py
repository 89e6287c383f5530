"""Perceptibility: the share of rewarded items to which a user gave the top rating early in the item's life."""

import numpy as np

from ..ids.interner import Interner
from ..links.events import EARLIEST_NS, LATEST_NS, Awards
from ..native.arrays import Array, grown
from ..native.bisection import count_below
from ..native.kernel import inline, leaf
from ..stats.cutoff import cutoff_position
from .award_schedule import AwardSchedule
from .histories import Rated, Runs, span
from .ratings import Change, Ratings

FIRST_RATERS = 10
"""How many of an item's first top-raters make its score."""


class TopRatings:
    """Each user's top ratings given at or before a time that is set for each item, and that may move either way."""

    def __init__(self, ratings: Ratings) -> None:
        self._ratings = ratings
        self.counts = np.zeros(0, np.int64)
        self.until_ns = np.zeros(0, np.int64)
        self.total = 0
        self.peak = 0
        """The highest count that anyone has risen to since this was last set to 0."""

    def make_room(self) -> None:
        self.counts = grown(self.counts, len(self._ratings.by_user.length))
        self.until_ns = grown(self.until_ns, len(self._ratings.by_item.length), EARLIEST_NS)

    def follow(self, change: Change) -> None:
        for batch, step in (change.removed, -1), (change.added, 1):
            self._note(*_count(batch, step, self._ratings.top_rating, self.until_ns, self.counts))
        self.until_ns[change.emptied_items] = EARLIEST_NS

    def move(self, items: Array, until_ns: Array) -> None:
        ratings = self._ratings
        self._note(*_move(ratings.by_item, items, until_ns, ratings.top_rating, self.until_ns, self.counts))

    def _note(self, net: int, peak: int) -> None:
        self.total += net
        self.peak = max(self.peak, peak)


class Perceptibility:
    """Follows ratings and awards, at a cost in proportion to what changes."""

    def __init__(self, ratings: Ratings) -> None:
        self._ratings = ratings
        self.schedule = AwardSchedule()
        self.hits = TopRatings(ratings)
        """Early top ratings of rewarded items: the paper's D."""
        self.before_award = TopRatings(ratings)
        """Top ratings of rewarded items given before the award's date, early or not."""
        self.awarded_ns = np.zeros(0, np.int64)
        """By item, the date of an award that has taken effect, or `LATEST_NS`."""
        self.rewarded_count = 0
        self._now_ns = EARLIEST_NS

    def follow(self, change: Change, awards: Awards | None, now_ns: int, items: Interner) -> None:
        """Call after each `Ratings.apply`, with its result."""
        self._now_ns = now_ns
        self.awarded_ns = grown(self.awarded_ns, len(self._ratings.by_item.length), LATEST_NS)
        for tally in self.hits, self.before_award:
            tally.make_room()
            tally.follow(change)
        self.rewarded_count -= int(np.count_nonzero(self.is_rewarded(change.emptied_items)))
        self.awarded_ns[change.emptied_items] = LATEST_NS
        self.schedule.unmatch(change.emptied_items, items)
        self.schedule.match(change.new_items, items)
        if awards is not None:
            self.schedule.add(awards, self._ratings, items)

        moved = change.items[self.is_rewarded(change.items)]
        due, dates_ns = self.schedule.due(now_ns)
        if len(due):
            distinct = np.unique(due)
            self.rewarded_count += int(np.count_nonzero(~self.is_rewarded(distinct)))
            np.minimum.at(self.awarded_ns, due, dates_ns)
            self.before_award.move(distinct, np.maximum(self.awarded_ns[distinct], EARLIEST_NS + 1) - 1)
            moved = np.concatenate([moved, distinct])
        self.hits.move(moved, self._ratings.early_until_ns[moved])

    def is_rewarded(self, items: Array | slice) -> Array:
        rewarded: Array = self.awarded_ns[items] != LATEST_NS
        return rewarded

    def judged(self) -> Array:
        """By user, whether half of their ratings are old enough for awards to have followed.

        Until then a low count of hits says nothing, and would teach a classifier to distrust the very users it
        is there to find. Old enough is the median wait from a rewarded item's first rating to its award.
        """
        by_user, by_item = self._ratings.by_user, self._ratings.by_item
        judged: Array = by_user.length > 0
        if self.rewarded_count:
            rewarded = np.flatnonzero(self.awarded_ns != LATEST_NS)
            wait_ns = np.median(self.awarded_ns[rewarded] - by_item.time_ns[by_item.start[rewarded]].astype(float))
            if wait_ns > 0:
                users = self._ratings.users()
                judged[users] = self._ratings.middles_ns(users) <= self._now_ns - wait_ns
        return judged

    def item_scores(self, items: Array) -> Array:
        """The mean perceptibility of each item's first top-raters, or NaN if it has too few of them."""
        sums = np.empty(len(items))
        _sum_first_raters(self._ratings.by_item, items, self._ratings.top_rating, self.hits.counts, sums)
        return sums / (FIRST_RATERS * max(self.rewarded_count, 1))


def cutoff(values: Array, share: float) -> float:
    """Values above this are the top `share`, or fewer, since equal values are treated alike."""
    if len(values) == 0:
        return 0
    # Selection is slow among many equal values, and most are the least.
    least = values.min()
    others = values[values > least]
    place = len(others) - 1 - cutoff_position(share, len(values))
    value: float = (np.partition(others, place)[place] if place >= 0 else least).item()
    return value


@leaf
def _count(batch: Rated, step: int, top_rating: float, until_ns: Array, counts: Array) -> tuple[int, int]:
    net = peak = 0
    for row, user in enumerate(batch.user):
        if batch.time_ns[row] <= until_ns[batch.item[row]] and batch.rating[row] == top_rating:
            counts[user] += step
            net += step
            peak = max(peak, step * counts[user])
    return net, peak


@inline
def _first_after(runs: Runs, item: int, time_ns: int) -> int:
    start, end = span(runs, item)
    return start + (count_below(runs.time_ns[start:end], time_ns + 1) if time_ns < LATEST_NS else end - start)


@leaf
def _move(
    runs: Runs, items: Array, new_until_ns: Array, top_rating: float, until_ns: Array, counts: Array
) -> tuple[int, int]:
    net = peak = 0
    for index, item in enumerate(items):
        old, new = _first_after(runs, item, until_ns[item]), _first_after(runs, item, new_until_ns[index])
        until_ns[item] = new_until_ns[index]
        step = 1 if new > old else -1
        for entry in range(min(old, new), max(old, new)):
            if runs.rating[entry] == top_rating:
                counts[runs.other[entry]] += step
                net += step
                peak = max(peak, step * counts[runs.other[entry]])
    return net, peak


@leaf
def _sum_first_raters(runs: Runs, items: Array, top_rating: float, counts: Array, sums: Array) -> None:
    for index, item in enumerate(items):
        entry, end = span(runs, item)
        raters = total = 0
        while raters < FIRST_RATERS <= raters + end - entry:
            if runs.rating[entry] == top_rating:
                raters += 1
                total += counts[runs.other[entry]]
            entry += 1
        sums[index] = total if raters == FIRST_RATERS else np.nan
