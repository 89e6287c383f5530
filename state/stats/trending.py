"""A plain trending list, at past moments: the small items with the most links lately. It knows nothing of users."""

from typing import NamedTuple

import numpy as np

from ..links.index import LinkIndex
from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf

NO_ITEM = -1


class _Chart(NamedTuple):
    """One linked list, in which each item follows the marker of its number of recent links, and markers count down."""

    recent: Array
    degree: Array
    before: Array
    after: Array
    """These two hold the items and then the markers. An item that is not listed points to itself."""
    most_links: int


def trending(index: LinkIndex, moments_ns: Array, window_ns: int, most_links: int, repeats: bool) -> Array:
    """For each of these ascending moments, the leading item of at most `most_links` links, or `NO_ITEM`.

    A moment that is given again takes the next item down. Without `repeats`, no item is ever taken twice.
    """
    items = len(index.items)
    before, after = (np.arange(items + most_links + 1, dtype=np.int32) for _ in range(2))
    before[items:-1] += 1
    after[items + 1 :] -= 1
    chart = _Chart(np.zeros(items, np.int32), np.zeros(items, np.int32), before, after, most_links)
    taken = np.full(len(moments_ns), NO_ITEM, np.int64)
    _take(chart, index.item, index.time_ns, frozen(moments_ns, np.int64), window_ns, repeats, taken)
    return taken


@inline
def _relist(chart: _Chart, item: int) -> None:
    before, after = chart.before, chart.after
    after[before[item]], before[after[item]] = after[item], before[item]
    before[item] = after[item] = item
    if chart.recent[item] and chart.degree[item] <= chart.most_links:
        marker = len(chart.recent) + chart.recent[item]
        before[item], after[item] = marker, after[marker]
        before[after[marker]] = item
        after[marker] = item


@leaf
def _take(
    chart: _Chart, items: Array, times_ns: Array, moments_ns: Array, window_ns: int, repeats: bool, taken: Array
) -> None:
    end = len(chart.recent)  # the marker of no recent links
    came = left = cursor = 0
    for row, moment_ns in enumerate(moments_ns):
        if not row or moment_ns != moments_ns[row - 1]:
            while came < len(items) and times_ns[came] <= moment_ns:
                chart.degree[items[came]] += 1
                chart.recent[items[came]] += 1
                _relist(chart, items[came])
                came += 1
            while left < came and times_ns[left] <= moment_ns - window_ns:
                chart.recent[items[left]] -= 1
                _relist(chart, items[left])
                left += 1
            cursor = end + chart.most_links
        while cursor > end:
            cursor = chart.after[cursor]
        if cursor < end:
            taken[row], cursor = cursor, chart.after[cursor]
            if not repeats:
                chart.degree[taken[row]] = chart.most_links + 1
                _relist(chart, taken[row])
