"""A plain trending list, at past moments: the small items with the most links lately. It knows nothing of users."""

import numpy as np

from ..links.index import LinkIndex
from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf, prefetch

NO_ITEM = -1

_AHEAD = 16
_NODE = np.dtype([(name, np.int32) for name in ("recent", "degree", "before", "after")])


def trending(index: LinkIndex, moments_ns: Array, window_ns: int, most_links: int, repeats: bool) -> Array:
    """For each of these ascending moments, the leading item of at most `most_links` links, or `NO_ITEM`.

    A moment that is given again takes the next item down. Without `repeats`, no item is ever taken twice.
    """
    # One linked list of the items and then the markers, which count down. Each item follows the marker of its number
    # of recent links, or points to itself if it is not listed.
    items = len(index.items)
    chart = np.zeros(items + most_links + 1, _NODE)
    chart["before"] = chart["after"] = np.arange(len(chart), dtype=np.int32)
    chart["before"][items:-1] += 1
    chart["after"][items + 1 :] -= 1
    taken = np.full(len(moments_ns), NO_ITEM, np.int64)
    links = frozen(index.item, np.uint32), frozen(index.time_ns, np.int64)
    _take(chart, most_links, *links, frozen(moments_ns, np.int64), window_ns, repeats, taken)
    return taken


@inline
def _relist(chart: Array, most_links: int, item: int) -> None:
    own = chart[item]
    chart[own.before].after, chart[own.after].before = own.after, own.before
    own.before = own.after = item
    if own.recent and own.degree <= most_links:
        marker = len(chart) - 1 - most_links + own.recent
        own.before, own.after = marker, chart[marker].after
        chart[own.after].before = chart[marker].after = item


@inline
def _count(chart: Array, most_links: int, items: Array, link: int, change: int) -> None:
    """A link comes into the window, or leaves it."""
    prefetch(chart, items[min(link + _AHEAD, len(items) - 1)])
    own = chart[items[link]]
    own.degree += change > 0
    own.recent += change
    _relist(chart, most_links, items[link])


@leaf
def _take(
    chart: Array,
    most_links: int,
    items: Array,
    times_ns: Array,
    moments_ns: Array,
    window_ns: int,
    repeats: bool,
    taken: Array,
) -> None:
    end = len(chart) - 1 - most_links  # the marker of no recent links
    came = left = cursor = 0
    for row, moment_ns in enumerate(moments_ns):
        if not row or moment_ns != moments_ns[row - 1]:
            while came < len(items) and times_ns[came] <= moment_ns:
                _count(chart, most_links, items, came, +1)
                came += 1
            while left < came and times_ns[left] <= moment_ns - window_ns:
                _count(chart, most_links, items, left, -1)
                left += 1
            cursor = end + most_links
        while cursor > end:
            cursor = chart[cursor].after
        if cursor < end:
            taken[row], cursor = cursor, chart[cursor].after
            if not repeats:
                chart[taken[row]].degree = most_links + 1
                _relist(chart, most_links, taken[row])
