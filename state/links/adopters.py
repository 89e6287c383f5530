"""Each item's degree and its early adopters."""

from typing import NamedTuple

import numpy as np

from ..ids.tie_break import Ids, tie_hash
from ..native.arrays import Array, grown
from ..native.kernel import inline, leaf, prefetch
from .store import Added, Links

_AHEAD = 16


class Adoptions(NamedTuple):
    """What a tick did to the items."""

    degrees: Array
    """For each new link, the degree it brought its item to."""
    made_early: Array
    """The users of links that became early."""
    made_late: Array
    """The users of links that an earlier one pushed out."""
    unsettled: Array
    """Items above the cutoff that just got there, or whose early links changed. May repeat."""


class Adopters:
    def __init__(self, early_count: int) -> None:
        self.degree = np.zeros(0, np.uint32)
        self.early = np.zeros((0, early_count), np.uint32)
        """By item, the numbers of its early links in no order, then zeros."""
        # No early link of the item is later than this, so most links are turned away without a look at the list.
        self._latest_early_ns = np.zeros(0, np.int64)

    def add(self, links: Links, added: Added, ids: Ids, items: int, cutoff: int) -> Adoptions:
        """Take in a tick's links, whose item numbers are below `items`."""
        self.degree, self.early = grown(self.degree, items), grown(self.early, items)
        self._latest_early_ns = grown(self._latest_early_ns, items)
        new = added.new.stop - added.new.start
        room = Adoptions(np.empty(new, np.uint32), *np.empty((3, new + len(added.moved)), np.uint32))
        lists = self.degree, self.early, self._latest_early_ns
        early, late, unsettled = _adopt(*lists, links, ids, added.moved, added.new.start, cutoff, room)
        return Adoptions(room.degrees, room.made_early[:early], room.made_late[:late], room.unsettled[:unsettled])

    def ranked(self, items: Array, links: Links, ids: Ids) -> Array:
        """For each of these items a row of its early links, first to last, then zeros."""
        rows = self.early[items]
        _rank(rows, links, ids)
        return rows


@leaf
def _wins_tie(links: Links, ids: Ids, link: int, other: int) -> bool:
    item = links.item[link]
    user, other_user = links.user[link], links.user[other]
    return bool(tie_hash(ids, user, item) < tie_hash(ids, other_user, item))


@inline
def _is_before(links: Links, ids: Ids, link: int, other: int) -> bool:
    if links.time_ns[link] == links.time_ns[other]:
        return _wins_tie(links, ids, np.int64(link), np.int64(other))  # type: ignore[arg-type]
    return bool(links.time_ns[link] < links.time_ns[other])


@leaf
def _contend(early: Array, latest_early_ns: Array, links: Links, ids: Ids, link: int) -> int:
    """Offers a link to its item's full list. Returns the link left out, or 0 if this one was already in."""
    item = links.item[link]
    last = 0
    for place in range(early.shape[1]):
        if early[item, place] == link:
            return 0
        if place and _is_before(links, ids, early[item, last], early[item, place]):
            last = place
    loser = int(early[item, last])
    if not _is_before(links, ids, link, loser):
        latest_early_ns[item] = links.time_ns[loser]
        return link
    early[item, last] = link
    latest_early_ns[item] = links.time_ns[link]
    for place in range(early.shape[1]):
        latest_early_ns[item] = max(latest_early_ns[item], links.time_ns[early[item, place]])
    return loser


@leaf
def _adopt(
    degree: Array,
    early: Array,
    latest_early_ns: Array,
    links: Links,
    ids: Ids,
    moved: Array,
    first_new: int,
    cutoff: int,
    out: Adoptions,
) -> tuple[int, int, int]:
    early_count = early.shape[1]
    made_early = made_late = unsettled = 0
    # Negative rows are the moved links, which compete again but add to no degree.
    for row in range(-len(moved), len(out.degrees)):
        is_new = row >= 0
        link = first_new + row if is_new else moved[row]
        item, time_ns = links.item[link], links.time_ns[link]
        if is_new:
            if row + _AHEAD < len(out.degrees):
                coming = links.item[link + _AHEAD]
                prefetch(degree, coming)
                prefetch(latest_early_ns, coming)
                prefetch(early, coming * early_count)
            degree[item] += 1
            out.degrees[row] = degree[item]

        entered, loser = False, link
        if degree[item] <= early_count:
            entered, loser = is_new, 0
            if is_new:
                early[item, degree[item] - 1] = link
                latest_early_ns[item] = time_ns if degree[item] == 1 else max(latest_early_ns[item], time_ns)
        elif time_ns <= latest_early_ns[item]:
            loser = _contend(early, latest_early_ns, links, ids, link)
            entered = loser != link and loser != 0
        if entered:
            out.made_early[made_early] = links.user[link]
            made_early += 1
            if loser:
                out.made_late[made_late] = links.user[loser]
                made_late += 1
        if degree[item] > cutoff and (loser != link or (is_new and degree[item] == cutoff + 1)):
            out.unsettled[unsettled] = item
            unsettled += 1
    return made_early, made_late, unsettled


@leaf
def _rank(rows: Array, links: Links, ids: Ids) -> None:
    for row in range(len(rows)):
        for place in range(1, rows.shape[1]):
            link = rows[row, place]
            while link and place and _is_before(links, ids, link, rows[row, place - 1]):
                rows[row, place], rows[row, place - 1] = rows[row, place - 1], link
                place -= 1
