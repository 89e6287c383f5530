"""The pass over links in time order that triggers forecasts, counts their gains and keeps users' records.

Each timestamp takes two rounds. The first reads users and makes forecasts; only the second writes to users.
So a forecast sees its item's links up to the trigger, and otherwise nothing but strictly earlier links.
"""

import math

from ..links.events import LATEST_NS, SECOND_NS
from ..native.arrays import Array
from ..native.kernel import inline, leaf, prefetch
from .features import BURSTS_PER_HORIZON, absence, faded, horizons, measure, standardize
from .layout import NONE, TASTES, Records

_AHEAD = 12  # links whose records are on their way to the cache
_YOUNG_DEGREE = 8
_TASTE_PRIOR, _RECORD_PRIOR = 3, 5  # how many average links and picks each user starts with
_TASTE_MEMORY, _GROWTH_MEMORY = 2000, 200  # the links and the outcomes over which "usual" is taken
_EARLY, _FIRST, _DEGREE, _HEAT, _MOMENTUM = range(TASTES)


@leaf
def fold(records: Records, users: Array, items: Array, times_ns: Array, tastes: Array) -> None:
    """Take in links sorted by time. `tastes` is scratch."""
    progress = records.progress[0]
    start = 0
    while start < len(times_ns):
        now_ns = times_ns[start]
        if now_ns > progress.clock_ns:
            _close(records, now_ns - 1)
        forecasts_before = progress.forecasts
        end = start
        while end < len(times_ns) and times_ns[end] == now_ns:
            if end + _AHEAD < len(times_ns):
                _fetch(records, users[end + _AHEAD], items[end + _AHEAD])
            _reach_item(records, users[end], items[end], now_ns, tastes[end])
            end += 1
        for link in range(start, end):
            _credit_user(records, users[link], items[link], now_ns, tastes[link])
        if progress.forecasts > forecasts_before:
            for moment in range(len(records.moments)):
                for column in range(records.moments.shape[1]):
                    records.settled_moments[moment, column] = records.moments[moment, column]
        start = end


@leaf
def close(records: Records, through_ns: int) -> None:
    _close(records, through_ns)


@leaf
def rescore(users: Array, numbers: Array, links: Array, discoveries: Array) -> None:
    for row in range(len(numbers)):
        user = users[numbers[row]]
        user.scored_links += links[row]
        user.discoveries += discoveries[row]


@inline
def _fetch(records: Records, user: int, item: int) -> None:
    prefetch(records.users, user)
    prefetch(records.users, user + 1)  # a record spans two cache lines
    prefetch(records.items, item)
    prefetch(records.items, item + 1)
    prefetch(records.adoptions, item * records.adoptions.shape[1] + 1)


@inline
def _close(records: Records, through_ns: int) -> None:
    """Move the clock, and put the outcome of each horizon it passes on the adopters' records."""
    progress = records.progress[0]
    progress.clock_ns = through_ns
    while progress.closed < progress.forecasts and records.forecasts[progress.closed].closes_ns <= through_ns:
        forecast = records.forecasts[progress.closed]
        progress.closed += 1
        if forecast.void:
            continue
        growth, outcomes = math.log(forecast.gained + 1.0), progress.dropped + progress.closed
        progress.usual_growth += (growth - progress.usual_growth) / min(outcomes, _GROWTH_MEMORY)
        if forecast.item == NONE:
            continue
        for adoption in records.adoptions[forecast.item]:
            if adoption.user != NONE:
                user = records.users[adoption.user]
                user.picks += 1
                user.record += (growth - progress.usual_growth - user.record) / (user.picks + _RECORD_PRIOR)


@inline
def _reach_item(records: Records, user: int, number: int, now_ns: int, taste: Array) -> None:
    progress, item = records.progress[0], records.items[number]
    degree, trigger_links = item.degree, records.adoptions.shape[1]
    if degree == 0:
        item.first_clock, item.last_ns = progress.links, now_ns
    if not item.triggered:
        adoption, pause = records.adoptions[number, item.adopters], absence(progress, records.users[user], now_ns)
        adoption.user, adoption.time_ns, adoption.clock, adoption.pause = user, now_ns, progress.links, pause
        item.pauses += pause
        item.adopters += 1
        if item.adopters == trigger_links:
            item.triggered = True
            _trigger(records, number, max(now_ns, item.last_ns))
    elif item.forecast:
        forecast = records.forecasts[item.forecast - 1]
        if forecast.time_ns < now_ns <= forecast.closes_ns:
            forecast.gained += 1
    item.heat = faded(item.heat, horizons(progress, item.last_ns, now_ns)) + 1.0
    item.degree += 1
    item.last_ns, item.last_clock = max(now_ns, item.last_ns), progress.links
    taste[_EARLY] = degree < trigger_links
    taste[_FIRST] = degree == 0
    taste[_DEGREE] = item.degree
    taste[_HEAT] = math.log(item.heat)
    taste[_MOMENTUM] = item.heat / item.degree


@inline
def _trigger(records: Records, number: int, now_ns: int) -> None:
    progress, item = records.progress[0], records.items[number]
    closes_ns = min(now_ns, LATEST_NS - progress.horizon_ns) + progress.horizon_ns
    if closes_ns <= progress.clock_ns:
        progress.missed += 1
        return
    first_ns = now_ns
    for place in range(records.adoptions.shape[1]):
        first_ns = min(first_ns, records.adoptions[number, place].time_ns)
    row = progress.forecasts
    forecast = records.forecasts[row]
    forecast.item, forecast.time_ns, forecast.closes_ns = number, now_ns, closes_ns
    whole_seconds = now_ns // SECOND_NS - first_ns // SECOND_NS
    forecast.adoption_seconds = whole_seconds + (now_ns % SECOND_NS - first_ns % SECOND_NS) / SECOND_NS
    forecast.adoption_links, forecast.clock = progress.links - item.first_clock, progress.links
    forecast.probability = math.nan
    forecast.closed_before = progress.closed
    values = records.features[row - progress.first_featured]
    measure(records, row, first_ns, values)
    standardize(records, row, values)
    progress.forecasts += 1
    item.forecast = row + 1


@inline
def _credit_user(records: Records, number: int, item_number: int, now_ns: int, taste: Array) -> None:
    progress, user, item = records.progress[0], records.users[number], records.items[item_number]
    progress.links += 1
    if 1 < taste[_DEGREE] <= _YOUNG_DEGREE and item.last_user != NONE:
        records.users[item.last_user].followed += 1
        progress.followed += 1
    item.last_user = number
    if user.links == 0:
        user.first_ns = user.last_ns = now_ns
    idle = horizons(progress, user.last_ns, now_ns)
    user.activity = faded(user.activity, idle) + 1.0
    user.burst = faded(user.burst, idle * BURSTS_PER_HORIZON) + 1.0
    user.last_ns = max(now_ns, user.last_ns)
    user.links += 1
    taste[_DEGREE] = math.log(taste[_DEGREE])
    usual = progress.usual_taste
    usual_weight, own_weight = 1.0 / min(progress.links, _TASTE_MEMORY), 1.0 / (user.links + _TASTE_PRIOR)
    for kind in range(TASTES):
        usual[kind] += usual_weight * (taste[kind] - usual[kind])
        user.taste[kind] += own_weight * (taste[kind] - usual[kind] - user.taste[kind])
    user.recent_heat += 0.2 * (taste[_HEAT] - usual[_HEAT] - user.recent_heat)
