"""The pass over one shard's links in time order that triggers forecasts and counts their gains.

Links that share a timestamp may come in any order. Each sees its item as it was before that timestamp, and the
tie-break hash decides among them only where a place is at stake.
"""

from typing import Any, NamedTuple

import numpy as np

from ..ids.tie_break import Ids, tie_hash
from ..links.events import LATEST_NS, SECOND_NS
from ..native.arrays import Array
from ..native.kernel import inline, leaf, prefetch
from .fading import fading, horizons, rough_log
from .layout import DEGREE, EARLY, FIRST, HEAT, MOMENTUM, NONE, ONE, TASTES, Records

_AHEAD = 16  # links whose records are on their way to the cache
_YOUNG_DEGREE = 8
_ONE = np.float32(ONE)

PROGRESS = np.dtype([(name, np.int64) for name in ("forecasts", "missed", "periods", "follows", "adoptions")])


class Setting(NamedTuple):
    horizon_ns: int
    period_ns: int
    clock_ns: int  # links up to this time are late
    closed: int  # forecasts


class Output(NamedTuple):
    progress: Array  # one row, which says how much of each array is filled
    tastes: Array  # by link
    sums: Array  # by period
    followed: Array  # users
    followed_ns: Array
    places: Array  # of the new adoptions, counted through all items
    adopted_ns: Array


@leaf
def fold(records: Records, links: tuple[Array, Array, Array], ids: Ids, setting: Setting, out: Output) -> None:
    times_ns, progress, start = links[2], out.progress[0], 0
    while start < len(times_ns):
        sums, period = out.sums[progress.periods], times_ns[start] // setting.period_ns
        last_ns = LATEST_NS if period == LATEST_NS // setting.period_ns else (period + 1) * setting.period_ns - 1
        forecasts, follows, end = progress.forecasts, progress.follows, start
        while end < len(times_ns) and times_ns[end] <= last_ns:
            _reach_item(records, links, np.uint64(end), ids, setting, out)
            end += 1
        sums.period, sums.links = period, end - start
        sums.triggers, sums.follows = progress.forecasts - forecasts, progress.follows - follows
        for kind in range(TASTES):
            total = 0
            for taste in out.tastes[start:end, kind]:
                total += taste
            sums.taste[kind] = total
        progress.periods, start = progress.periods + 1, end


@inline
def _reach_item(
    records: Records, links: tuple[Array, Array, Array], link: np.uint64, ids: Ids, setting: Setting, out: Output
) -> None:
    (users, items, times_ns), trigger_links = links, records.adoptions.shape[1]
    coming = np.int64(items[min(link + np.uint64(_AHEAD), np.uint64(len(items) - 1))])
    prefetch(records.items, coming)
    prefetch(records.adoptions, coming * trigger_links + 1)
    number, now_ns = items[link], times_ns[link]
    item = records.items[number]
    if item.degree == 0:
        item.last_ns = now_ns
    is_tied = (now_ns == item.last_ns) & (item.tied > 0)
    if not is_tied:
        item.heat = (item.heat + np.float32(item.tied)) * fading(horizons(item.last_ns, now_ns, 1 / setting.horizon_ns))
        item.tied, item.last_ns = 0, max(now_ns, item.last_ns)
    earlier, heat, taste = np.int64(item.degree) - item.tied, item.heat + np.float32(1), out.tastes[link]
    taste[EARLY], taste[FIRST] = ONE * (earlier < trigger_links), ONE * (earlier == 0)
    taste[DEGREE], taste[HEAT] = _ONE * rough_log(np.float32(earlier + 1)), _ONE * rough_log(heat)
    taste[MOMENTUM] = _ONE * min(heat / np.float32(earlier + 1), np.float32(1))
    item.tied += 1
    item.degree += 1

    is_contested = is_tied and now_ns > setting.clock_ns  # what an earlier tick decided stands
    if earlier >= _YOUNG_DEGREE:
        item.last_user = NONE
    elif not is_tied:
        if earlier and item.last_user != NONE:
            follow = out.progress[0].follows
            out.followed[follow], out.followed_ns[follow], out.progress[0].follows = item.last_user, now_ns, follow + 1
        item.last_user = users[link]
    elif is_contested and tie_hash(ids, users[link], number) > tie_hash(ids, item.last_user, number):
        item.last_user = users[link]

    user = _displaced(records.adoptions[number, : item.adopters], users[link], number, now_ns, ids, is_contested)
    if not item.triggered:
        _adopt(records, user, number, now_ns, setting, out)
    elif item.forecast > setting.closed:
        forecast = records.forecasts[item.forecast - 1]
        forecast.gained += is_gain(forecast, now_ns)


@inline
def is_gain(forecast: Any, time_ns: int) -> int:
    return 1 if (forecast.time_ns < time_ns) & (time_ns <= forecast.closes_ns) else 0


@inline
def _displaced(adoptions: Array, user: int, item: int, now_ns: int, ids: Ids, is_contested: bool) -> int:
    """Sorts the user in among the adopters of this timestamp, and returns whoever comes last."""
    for place in range(len(adoptions) if is_contested else 0):
        adoption = adoptions[place]
        if adoption.time_ns == now_ns and tie_hash(ids, adoption.user, item) > tie_hash(ids, user, item):
            adoption.user, user = user, adoption.user
    return user


@inline
def _adopt(records: Records, user: int, number: int, now_ns: int, setting: Setting, out: Output) -> None:
    progress, item, adoptions = out.progress[0], records.items[number], records.adoptions[number]
    adoptions[item.adopters].user, adoptions[item.adopters].time_ns = user, now_ns
    out.places[progress.adoptions] = np.int64(number) * len(adoptions) + item.adopters
    out.adopted_ns[progress.adoptions] = now_ns
    progress.adoptions += 1
    item.adopters += 1
    if item.adopters < len(adoptions):
        return
    item.triggered, first_ns, time_ns = True, now_ns, item.last_ns
    closes_ns = min(time_ns, LATEST_NS - setting.horizon_ns) + setting.horizon_ns
    if closes_ns <= setting.clock_ns:
        progress.missed += 1
        return
    for place in range(len(adoptions)):
        first_ns = min(first_ns, adoptions[place].time_ns)
    forecast = records.forecasts[progress.forecasts]
    forecast.item, forecast.time_ns, forecast.closes_ns, forecast.probability = number, time_ns, closes_ns, np.nan
    whole_seconds = time_ns // SECOND_NS - first_ns // SECOND_NS
    forecast.adoption_seconds = whole_seconds + (time_ns % SECOND_NS - first_ns % SECOND_NS) / SECOND_NS
    item.forecast = progress.forecasts = progress.forecasts + 1
