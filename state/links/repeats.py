"""What stands of a pair that has several events, whatever their order.

With no removal, or the last one before the first like, the link stands at the first like. With a removal at or after
the last like, it does not stand. Otherwise it stands at the last like: whoever leaves and comes back loses their place.

A pair's ratings go by the same rule, and of two at one time the higher counts.
"""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf, prefetch
from .events import EARLIEST_NS, LATEST_NS
from .pairs import Pairs, RepeatedEvents

NONE_NS = LATEST_NS
"""The time of a link or a rating that does not stand."""

_REMOVED, _LIKES, _RATINGS = 0, 1, 3  # columns of a history; the last two are each a first and a last time
_AHEAD = 16


class PairHistories(NamedTuple):
    """Only a pair whose events differ has a history. Any other is told whole by its entry."""

    row_of: Array
    """By entry, or 0."""
    times_ns: Array
    ratings: Array
    """By history, the first rating and the last."""
    only_rating: Array
    """By entry, for a pair without a history, with NaN for none. Empty if ratings are not kept."""

    @classmethod
    def empty(cls, rated: bool) -> "PairHistories":
        times_ns, ratings = np.zeros((1, 5 if rated else 3), np.int64), np.zeros((1, 2), np.float32)
        return cls(np.zeros(1, np.uint32), times_ns, ratings, np.zeros(int(rated), np.float32))

    def has_removal(self, entry: int) -> bool:
        row = self.row_of[entry]
        return bool(row and self.times_ns[row, _REMOVED] != EARLIEST_NS)


class Kinds(NamedTuple):
    """By event. An empty column stands for the usual: it is a like, no removal, and not rated."""

    liked: Array
    removed: Array
    rating: Array


class Facts(NamedTuple):
    """For some entries, what stands."""

    entry: Array
    link_ns: Array
    rating_ns: Array
    rating: Array

    @classmethod
    def room(cls, rows: int) -> "Facts":
        return cls(*(np.empty(rows, dtype) for dtype in (np.uint32, np.int64, np.int64, np.float32)))

    def take(self, rows: Array | slice) -> "Facts":
        return Facts(*(column[rows] for column in self))


@inline
def _stands_ns(times_ns: Array, first: int) -> int:
    first_ns, last_ns, removed_ns = times_ns[first], times_ns[first + 1], times_ns[_REMOVED]
    return int(first_ns if removed_ns < first_ns else last_ns if removed_ns < last_ns else NONE_NS)


@inline
def _rating_in(histories: PairHistories, row: int) -> tuple[int, np.float32]:
    time_ns = _stands_ns(histories.times_ns[row], _RATINGS) if len(histories.only_rating) else NONE_NS
    if time_ns == NONE_NS:
        return NONE_NS, np.float32(0)
    return time_ns, histories.ratings[row, int(time_ns != histories.times_ns[row, _RATINGS])]


@inline
def _standing(pairs: Pairs, histories: PairHistories, entry: int) -> tuple[int, int, np.float32]:
    link_ns = NONE_NS if pairs.unlinked[entry] else pairs.time_ns[entry]
    rating_ns, rating = NONE_NS, np.float32(0)
    if len(histories.only_rating):
        if histories.row_of[entry]:
            rating_ns, rating = _rating_in(histories, histories.row_of[entry])
        elif not np.isnan(histories.only_rating[entry]):
            rating_ns, rating = pairs.time_ns[entry], histories.only_rating[entry]
    return link_ns, rating_ns, rating


@inline
def _note(histories: PairHistories, row: int, time_ns: int, liked: bool, rating: np.float32) -> None:
    times_ns, ratings = histories.times_ns[row], histories.ratings[row]
    if liked:
        times_ns[_LIKES], times_ns[_LIKES + 1] = min(times_ns[_LIKES], time_ns), max(times_ns[_LIKES + 1], time_ns)
    if not np.isnan(rating):
        if time_ns < times_ns[_RATINGS] or (time_ns == times_ns[_RATINGS] and rating > ratings[0]):
            times_ns[_RATINGS], ratings[0] = time_ns, rating
        if time_ns > times_ns[_RATINGS + 1] or (time_ns == times_ns[_RATINGS + 1] and rating > ratings[1]):
            times_ns[_RATINGS + 1], ratings[1] = time_ns, rating


@inline
def _only_rating(histories: PairHistories, entry: int) -> np.float32:
    return np.float32(histories.only_rating[entry] if len(histories.only_rating) else np.nan)


@leaf
def apply(
    pairs: Pairs, histories: PairHistories, repeats: RepeatedEvents, kinds: Kinds, new_rows: Array, before: Facts
) -> tuple[int, int]:
    """Lists what stood `before` each repeat that changed it. Returns how many did, and how many `new_rows` were used.

    With no `new_rows` no history is kept, which is right if every event is a like, and rated if ratings are kept.
    """
    changed = used = 0
    for turn, entry in enumerate(repeats.entry):
        if turn + _AHEAD < len(repeats.entry):
            prefetch(pairs.time_ns, repeats.entry[turn + _AHEAD])
        event, time_ns = repeats.row[turn], repeats.time_ns[turn]
        if not len(new_rows) and time_ns > pairs.time_ns[entry]:
            continue
        liked = kinds.liked[event] if len(kinds.liked) else True
        removed = kinds.removed[event] if len(kinds.removed) else False
        rating = kinds.rating[event] if len(kinds.rating) else np.float32(np.nan)
        stood, row = _standing(pairs, histories, entry), histories.row_of[entry]
        if not row:
            own_rating, was_liked = _only_rating(histories, entry), not pairs.unlinked[entry]
            same_rating = rating == own_rating or (np.isnan(rating) and np.isnan(own_rating))
            if time_ns == pairs.time_ns[entry] and liked == was_liked and same_rating and not removed:
                continue
            if len(new_rows):
                row = histories.row_of[entry] = new_rows[used]
                used += 1
            for column in range(histories.times_ns.shape[1]):
                histories.times_ns[row, column] = NONE_NS if column % 2 else EARLIEST_NS
            _note(histories, row, pairs.time_ns[entry], was_liked, own_rating)
        _note(histories, row, time_ns, liked, rating)
        if removed:
            histories.times_ns[row, _REMOVED] = max(histories.times_ns[row, _REMOVED], time_ns)
        link_ns = _stands_ns(histories.times_ns[row], _LIKES)
        pairs.time_ns[entry], pairs.unlinked[entry] = link_ns, link_ns == NONE_NS
        if not row and len(histories.only_rating):
            histories.only_rating[entry] = _rating_in(histories, row)[1]
        if _standing(pairs, histories, entry) != stood:
            before.entry[changed] = entry
            before.link_ns[changed], before.rating_ns[changed], before.rating[changed] = stood
            changed += 1
    return changed, used


@leaf
def look_up(pairs: Pairs, histories: PairHistories, found: Facts) -> None:
    for row, entry in enumerate(found.entry):
        found.link_ns[row], found.rating_ns[row], found.rating[row] = _standing(pairs, histories, entry)
