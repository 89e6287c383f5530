"""What the model is told about an item at its trigger.

Times are measured in horizons, and each measure is given in standard deviations from that of recent forecasts.
So one model suits any log, and a log that grows or slows down does not make every item look like a riser.
"""

import math
from typing import Any

from ..native.arrays import Array
from ..native.kernel import inline
from ..stats.surprisal import surprisal
from .layout import MEAN, TASTES, VARIANCE, Records

_SPEEDS = ("speed", "speed_in_links", "within_third", "within_30th", "within_300th")
_TASTES = ("early_share", "first_share", "item_degree", "item_heat", "item_momentum")
_STANDING = ("links", "record", "followed", "idle", "tenure", "activity", "burst", "recent_heat", "surprisal")
MEASURES = (*_SPEEDS, *(f"last_{name}" for name in _SPEEDS), "youth", "pause", *_TASTES, *_STANDING)
_CROSSED = ("pause", "early_share", "item_heat", "links", "record")
FEATURES = (*MEASURES, *(f"{name}_by_speed" for name in _CROSSED))

_LAST_STEP = len(_SPEEDS)
_YOUTH, _PAUSE = MEASURES.index("youth"), MEASURES.index("pause")
_FIRST_TASTE, _FIRST_STANDING = MEASURES.index(_TASTES[0]), MEASURES.index(_STANDING[0])
_CROSSED_COLUMNS = tuple(MEASURES.index(name) for name in _CROSSED)
_CROSSED_WITH = MEASURES.index("within_third")
_MEASURE_COUNT = len(MEASURES)

BURSTS_PER_HORIZON = 100.0
_MEAN_MEMORY, _VARIANCE_MEMORY = 500, 5000  # forecasts
_LEAST_VARIANCE = 1e-4
_MOST_DEVIATIONS = 5.0


@inline
def horizons(progress: Any, from_ns: int, to_ns: int) -> float:
    """The time between two moments, or 0 if they came out of order. In floats, which cannot overflow."""
    return max(float(to_ns) - float(from_ns), 0.0) / float(progress.horizon_ns)


@inline
def absence(progress: Any, user: Any, now_ns: int) -> float:
    """The logarithm of the time since the user's last link. A newcomer counts as long away."""
    return math.log(horizons(progress, user.last_ns, now_ns) + 1e-6) if user.links else 1.0


@inline
def measure(records: Records, row: int, first_ns: int, values: Array) -> None:
    """Write the forecast's raw measures to `values`, and its evidence. The item does not hold the trigger yet."""
    progress, forecast = records.progress[0], records.forecasts[row]
    item, adoptions = records.items[forecast.item], records.adoptions[forecast.item]
    now_ns, p = forecast.time_ns, progress.p
    values[:] = 0.0
    _speeds(horizons(progress, first_ns, now_ns), forecast.adoption_links, values)
    _speeds(horizons(progress, item.last_ns, now_ns), progress.links - item.last_clock, values[_LAST_STEP:])
    values[_YOUTH] = (item.first_clock + 1) / (progress.links + 1)
    values[_PAUSE] = item.pauses
    for place in range(len(adoptions)):
        user, evidence = records.users[adoptions[place].user], records.evidence[row, place]
        evidence.links, evidence.record = user.links, user.record
        evidence.surprisal = math.nan if math.isnan(p) else surprisal(user.scored_links, user.discoveries, p)
        for taste in range(TASTES):
            values[_FIRST_TASTE + taste] += user.taste[taste]
        _add_standing(progress, user, evidence.surprisal, now_ns, values[_FIRST_STANDING:])
    for column in range(_PAUSE, _MEASURE_COUNT):
        values[column] /= len(adoptions)


@inline
def _speeds(span: float, links_between: int, values: Array) -> None:
    """In the order of `_SPEEDS`. The soft steps let a linear model bend where a log needs it to."""
    values[0] = -math.log(span + 1e-5)
    values[1] = -math.log(links_between + 1.0)
    values[2] = 1.0 / (1.0 + 3.0 * span)
    values[3] = 1.0 / (1.0 + 30.0 * span)
    values[4] = 1.0 / (1.0 + 300.0 * span)


@inline
def _add_standing(progress: Any, user: Any, user_surprisal: float, now_ns: int, values: Array) -> None:
    """In the order of `_STANDING`."""
    idle = horizons(progress, user.last_ns, now_ns)
    tenure = horizons(progress, user.first_ns, now_ns) if user.links else 0.0
    values[0] += math.log(user.links + 1.0)
    values[1] += user.record
    values[2] += (user.followed - user.links * progress.followed / (progress.links + 1.0)) / (user.links + 5.0)
    values[3] += absence(progress, user, now_ns)
    values[4] += math.log(tenure + 1e-3)
    values[5] += math.log(1.0 + faded(user.activity, idle))
    values[6] += math.log(1.0 + faded(user.burst, idle * BURSTS_PER_HORIZON))
    values[7] += user.recent_heat
    values[8] += math.log(1.0 + user_surprisal)


@inline
def faded(count: float, lifetimes: float) -> float:
    return count * math.exp(-lifetimes) if lifetimes < 20.0 else 0.0


@inline
def standardize(records: Records, row: int, values: Array) -> None:
    """Turn raw measures into features, in place, and count them among the recent ones. Unknown counts as usual."""
    moments, settled = records.moments, records.settled_moments
    made = records.progress[0].dropped + row + 1
    mean_weight, variance_weight = 1.0 / min(made, _MEAN_MEMORY), 1.0 / min(made, _VARIANCE_MEMORY)
    for column in range(_MEASURE_COUNT):
        value = values[column]
        if math.isnan(value):
            values[column] = 0.0
            continue
        moments[MEAN, column] += mean_weight * (value - moments[MEAN, column])
        spread = (value - moments[MEAN, column]) ** 2
        moments[VARIANCE, column] += variance_weight * (spread - moments[VARIANCE, column])
        deviation = math.sqrt(settled[VARIANCE, column] + _LEAST_VARIANCE)
        values[column] = _bounded((value - settled[MEAN, column]) / deviation)
    for place, column in enumerate(_CROSSED_COLUMNS):
        values[_MEASURE_COUNT + place] = _bounded(values[column] * values[_CROSSED_WITH])


@inline
def _bounded(deviations: float) -> float:
    return min(max(deviations, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
