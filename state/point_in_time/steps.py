"""Takes a sorted log one event at a time, and reads off counts between any two.

In time order a link always comes at the end of its item's list, so each event is a few constant steps.
"""

from typing import Any

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf, prefetch
from ..stats.cutoff import cutoff_position
from ..stats.surprisal import surprisal
from .layout import Counts, Records, Rules, SortedLog

_AHEAD = 12
_cutoff_position = inline(cutoff_position)


@inline
def _credit(records: Records, log: SortedLog, link: int, links: int, early_links: int, discoveries: int) -> None:
    if records.links[link].counts:
        user, progress = records.users[log.user[link - 1]], records.progress[0]
        user.links += links
        user.early_links += early_links
        user.discoveries += discoveries
        progress.links += links
        progress.discoveries += discoveries


@inline
def _credit_whole(records: Records, log: SortedLog, link: int, sign: int) -> None:
    early = sign * records.links[link].early
    _credit(records, log, link, sign, early, early * records.items[log.item[link - 1]].popular)


@inline
def _settle(records: Records, log: SortedLog, item: Any) -> None:
    """Credits or withdraws the discoveries of an item that has crossed the cutoff."""
    if item.popular != (item.degree > records.progress[0].cutoff):
        item.popular, link = not item.popular, item.first
        while records.links[link].early:
            _credit(records, log, link, 0, 0, 1 if item.popular else -1)
            link = records.links[link].next


@inline
def _change_degree(records: Records, number: int, sign: int) -> None:
    """Keeps the items in order by swapping this one to the edge of those with its degree."""
    item = records.items[number]
    lower = item.degree - (sign < 0)
    edge = records.above[lower] - (sign < 0)
    other = records.by_degree[edge]
    records.by_degree[item.rank], records.items[other].rank = other, item.rank
    records.by_degree[edge], item.rank = number, edge
    records.above[lower] += sign
    item.degree += sign


@inline
def _link(records: Records, log: SortedLog, rules: Rules, link: int) -> None:
    item, own = records.items[log.item[link - 1]], records.links[link]
    own.previous, own.stands, own.counts, own.early = item.last, True, True, item.degree < rules.early_count
    if item.last:
        records.links[item.last].next = link
    else:
        item.first = link
    item.last = link
    if own.early:
        item.last_early = link
    _credit_whole(records, log, link, +1)
    _change_degree(records, log.item[link - 1], +1)
    _settle(records, log, item)


@inline
def _unlink(records: Records, log: SortedLog, link: int) -> None:
    item, own = records.items[log.item[link - 1]], records.links[link]
    _credit_whole(records, log, link, -1)
    promoted = records.links[item.last_early].next
    if own.early and promoted:
        records.links[promoted].early, item.last_early = True, promoted
        _credit(records, log, promoted, 0, 1, int(item.popular))
    elif item.last_early == link:
        item.last_early = own.previous
    if own.previous:
        records.links[own.previous].next = own.next
    else:
        item.first = own.next
    if own.next:
        records.links[own.next].previous = own.previous
    else:
        item.last = own.previous
    own.stands = own.counts = False
    _change_degree(records, log.item[link - 1], -1)
    _settle(records, log, item)


@inline
def _take(records: Records, log: SortedLog, rules: Rules, row: int) -> None:
    item, pair = records.items[log.item[row]], records.pairs[log.pair[row]]
    item.latest_event = row + 1
    if pair.latest <= item.expired_through:
        pair.latest, pair.liked, pair.left = 0, False, False
    latest = np.int64(pair.latest)
    stands = records.links[latest].stands
    if stands and (log.removed[row] or (log.liked[row] and pair.left)):
        _unlink(records, log, latest)  # type: ignore[arg-type]
    if log.removed[row]:
        pair.latest, pair.left = row + 1, pair.liked
    elif log.liked[row]:
        pair.liked = True
        if latest and not stands and log.time_ns[latest - 1] == log.time_ns[row]:
            pair.left = True  # a removal wins a tie
        elif not records.links[latest].stands:
            pair.latest = row + 1
            _link(records, log, rules, row + 1)


@inline
def _move_clock(records: Records, log: SortedLog, rules: Rules, now_ns: int) -> None:
    """Lets links leave the window, and items expire."""
    progress = records.progress[0]
    while rules.window_ns and log.time_ns[progress.aged] + rules.window_ns < now_ns:
        progress.aged += 1
        _credit_whole(records, log, progress.aged, -1)
        records.links[progress.aged].counts = False
    while rules.retain_ns and log.time_ns[progress.lapsed] + rules.retain_ns <= now_ns:
        item = records.items[log.item[progress.lapsed]]
        progress.lapsed += 1
        if item.latest_event == progress.lapsed:
            item.expired_through = item.latest_event
            while item.last:
                _unlink(records, log, np.int64(item.last))  # type: ignore[arg-type]


@inline
def _move_cutoff(records: Records, log: SortedLog, rules: Rules) -> None:
    progress, items, cutoff = records.progress[0], records.above[0], 0
    if items:
        cutoff = records.items[records.by_degree[_cutoff_position(rules.popular_fraction, items)]].degree
    low, high, progress.cutoff = min(cutoff, progress.cutoff), max(cutoff, progress.cutoff), cutoff
    for rank in range(records.above[high], records.above[low]):
        _settle(records, log, records.items[records.by_degree[rank]])


@leaf
def _take_before(records: Records, log: SortedLog, rules: Rules, before_ns: int) -> None:
    progress, events = records.progress[0], len(log.time_ns)
    while progress.taken < events and log.time_ns[progress.taken] < before_ns:
        row = progress.taken
        if row + 2 * _AHEAD < events:
            prefetch(records.items, log.item[row + 2 * _AHEAD])
            prefetch(records.users, log.user[row + _AHEAD])
            prefetch(records.pairs, log.pair[row + _AHEAD])
            coming = records.items[log.item[row + _AHEAD]]
            prefetch(records.links, coming.last)
            prefetch(records.by_degree, coming.rank)
        _move_clock(records, log, rules, log.time_ns[row])
        _take(records, log, rules, row)
        progress.taken += 1
    _move_cutoff(records, log, rules)


@leaf
def count(
    records: Records, log: SortedLog, rules: Rules, users: Array, items: Array, times_ns: Array, found: Counts
) -> None:
    """Fills in each row from the events before its time. Times must not fall, within a call or from one to the next."""
    progress = records.progress[0]
    for row, time_ns in enumerate(times_ns):
        _take_before(records, log, rules, time_ns)
        p = progress.discoveries / max(progress.links, 1)
        if users[row] < len(records.users):
            user = found.user[row] = records.users[users[row]]
            found.surprisal[row] = surprisal(user.links, user.discoveries, p)
        if items[row] < len(records.items) and records.items[items[row]].degree:
            item = records.items[items[row]]
            found.degree[row], found.popular[row], link = item.degree, item.popular, item.first
            found.first_ns[row] = log.time_ns[link - 1]
            for place in range(min(item.degree, rules.early_count)):
                adopter = records.users[log.user[link - 1]]
                found.adopters[row, place] = log.user[link - 1]
                found.adopter_surprisals[row, place] = surprisal(adopter.links, adopter.discoveries, p)
                link = records.links[link].next
