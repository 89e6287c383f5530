"""The pass over one shard's links in time order that triggers forecasts and counts their gains.

Links that share a timestamp may come in any order. Each sees its item as it was before that timestamp, and the
tie-break hash decides among them only where a place is at stake.
"""

from typing import Any, NamedTuple

import numpy as np

from ..ids.tie_break import Ids, tie_hash
from ..links.events import LATEST_NS, SECOND_NS
from ..native.arrays import Array
from ..native.bisection import count_below
from ..native.kernel import inline, leaf, prefetch
from .fading import fading, horizons, rough_log
from .layout import DEGREE, EARLY, FIRST, HEAT, MOMENTUM, NONE, ONE, Records

_AHEAD = 24  # links whose records are on their way to the cache
_YOUNG_DEGREE = 8
_BLOCK = 1024
_WHOLE, _ONE = np.float32(1), np.float32(ONE)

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


class Block(NamedTuple):
    """Scratch, for links that are taken through each loop together."""

    earlier: Array  # by link, its item's links before its timestamp
    heat: Array
    is_tied: Array
    eventful: Array  # the rows whose item is young, or has an open forecast

    @classmethod
    def empty(cls) -> "Block":
        return cls(*(np.empty(_BLOCK + 1, dtype) for dtype in (np.int32, np.float32, np.bool_, np.uint32)))


@leaf
def fold(
    records: Records, links: tuple[Array, Array, Array], ids: Ids, setting: Setting, block: Block, out: Output
) -> None:
    """Three short loops for each block, as one long one would keep waiting on its branches."""
    (users, items, times_ns), progress, start = links, out.progress[0], 0
    while start < len(times_ns):
        period, end = times_ns[start] // setting.period_ns, min(start + _BLOCK, len(times_ns))
        if times_ns[end - 1] // setting.period_ns > period:
            end = start + count_below(times_ns[start:end], (period + 1) * setting.period_ns)
        if progress.periods == 0 or out.sums[progress.periods - 1].period != period:
            progress.periods += 1
        sums, forecasts, follows = out.sums[progress.periods - 1], progress.forecasts, progress.follows
        own = users[start:end], items[start:end], times_ns[start:end]
        eventful = _count_links(records, items[start:], own[2], setting, block)
        _note_tastes(block, records.adoptions.shape[1], out.tastes[start:end], sums)
        for row in block.eventful[:eventful]:
            _reach_item(records, own, row, ids, setting, block, out)
        sums.period, sums.links, start = period, sums.links + end - start, end
        sums.triggers += progress.forecasts - forecasts
        sums.follows += progress.follows - follows


@inline
def _count_links(records: Records, items: Array, times_ns: Array, setting: Setting, block: Block) -> int:
    """Returns how many are eventful. `items` may go on past the block."""
    per_ns, eventful, trigger_links = 1 / setting.horizon_ns, np.uint64(0), records.adoptions.shape[1]
    for row in range(len(times_ns)):
        prefetch(records.items, items[np.uint64(min(row + _AHEAD, len(items) - 1))])
        item, now_ns = records.items[items[row]], times_ns[row]
        last_ns = item.last_ns if item.degree else now_ns
        is_tied = (now_ns == last_ns) & (item.tied > 0)
        if not is_tied:
            item.heat = (item.heat + np.float32(item.tied)) * fading(horizons(last_ns, now_ns, per_ns))
            item.tied, item.last_ns = 0, max(now_ns, last_ns)
        earlier = item.degree - item.tied
        block.earlier[row], block.heat[row], block.is_tied[row] = earlier, item.heat, is_tied
        item.tied += 1
        item.degree += 1
        block.eventful[eventful] = row
        eventful += np.uint64((earlier <= _YOUNG_DEGREE) | (not item.triggered) | (item.forecast > setting.closed))
        prefetch(records.adoptions, np.int64(items[row]) * trigger_links * (not item.triggered) + item.adopters)
    return int(eventful)


@inline
def _note_tastes(block: Block, trigger_links: int, tastes: Array, sums: Any) -> None:
    all_early = all_first = all_degree = all_heat = all_momentum = 0
    for row in range(len(tastes)):
        degree, heat = np.float32(block.earlier[row]) + _WHOLE, block.heat[row] + _WHOLE
        early, first = ONE * (block.earlier[row] < trigger_links), ONE * (block.earlier[row] == 0)
        log_degree, log_heat = np.int32(_ONE * rough_log(degree)), np.int32(_ONE * rough_log(heat))
        momentum = np.int32(_ONE * min(heat / degree, _WHOLE))
        tastes[row, EARLY], tastes[row, FIRST], tastes[row, MOMENTUM] = early, first, momentum
        tastes[row, DEGREE], tastes[row, HEAT] = log_degree, log_heat
        all_early, all_first, all_momentum = all_early + early, all_first + first, all_momentum + int(momentum)
        all_degree, all_heat = all_degree + int(log_degree), all_heat + int(log_heat)
    for kind, total in enumerate((all_early, all_first, all_degree, all_heat, all_momentum)):
        sums.taste[kind] += total


@inline
def _reach_item(
    records: Records, links: tuple[Array, Array, Array], row: int, ids: Ids, setting: Setting, block: Block, out: Output
) -> None:
    user, number, now_ns = links[0][row], links[1][row], links[2][row]
    item, earlier, is_tied = records.items[number], block.earlier[row], block.is_tied[row]
    is_contested = is_tied and now_ns > setting.clock_ns  # what an earlier tick decided stands
    if earlier >= _YOUNG_DEGREE:
        item.last_user = NONE
    elif not is_tied:
        follow = out.progress[0].follows
        out.followed[follow], out.followed_ns[follow] = item.last_user, now_ns
        out.progress[0].follows, item.last_user = follow + ((earlier > 0) & (item.last_user != NONE)), user
    elif is_contested and tie_hash(ids, user, number) > tie_hash(ids, item.last_user, number):
        item.last_user = user

    if is_contested:
        user = _displaced(records.adoptions[number, : item.adopters], user, number, now_ns, ids)
    if not item.triggered:
        _adopt(records, user, number, now_ns, setting, out)
    elif item.forecast > setting.closed:
        forecast = records.forecasts[item.forecast - 1]
        forecast.gained += is_gain(forecast, now_ns)


@inline
def is_gain(forecast: Any, time_ns: int) -> int:
    return 1 if (forecast.time_ns < time_ns) & (time_ns <= forecast.closes_ns) else 0


@inline
def _displaced(adoptions: Array, user: int, item: int, now_ns: int, ids: Ids) -> int:
    """Sorts the user in among the adopters of this timestamp, and returns whoever comes last."""
    for place in range(len(adoptions)):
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
    item.triggered, first_ns, time_ns = True, now_ns, now_ns
    for place in range(len(adoptions)):
        first_ns, time_ns = min(first_ns, adoptions[place].time_ns), max(time_ns, adoptions[place].time_ns)
    closes_ns = min(time_ns, LATEST_NS - setting.horizon_ns) + setting.horizon_ns
    if closes_ns <= setting.clock_ns:
        progress.missed += 1
        return
    forecast = records.forecasts[progress.forecasts]
    forecast.item, forecast.time_ns, forecast.closes_ns, forecast.probability = number, time_ns, closes_ns, np.nan
    whole_seconds = time_ns // SECOND_NS - first_ns // SECOND_NS
    forecast.adoption_seconds = whole_seconds + (time_ns % SECOND_NS - first_ns % SECOND_NS) / SECOND_NS
    item.forecast = progress.forecasts = progress.forecasts + 1
