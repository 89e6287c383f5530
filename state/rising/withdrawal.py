"""Takes links that have been folded in back out. What they taught, and the outcomes of closed horizons, stand."""

from typing import Any

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf
from .features import BURSTS_PER_HORIZON, faded, horizons
from .layout import NONE, Records


@leaf
def withdraw(records: Records, users: Array, items: Array, times_ns: Array) -> None:
    """An open forecast is void once its item has fewer links than a trigger needs. The item may trigger again."""
    progress = records.progress[0]
    for link, number in enumerate(items):
        item, time_ns = records.items[number], times_ns[link]
        _debit_user(progress, records.users[users[link]], time_ns)
        item.degree -= 1
        item.heat = max(item.heat - faded(1.0, horizons(progress, time_ns, item.last_ns)), 0.0)
        if item.last_user == users[link]:
            item.last_user = NONE
        for adoption in records.adoptions[number, : item.adopters]:
            if adoption.user == users[link]:
                adoption.user = NONE
                item.pauses -= adoption.pause
        if item.forecast > progress.closed:
            forecast = records.forecasts[item.forecast - 1]
            forecast.gained -= _is_gain(forecast, time_ns)
            if item.degree < records.adoptions.shape[1]:
                forecast.item, forecast.probability, forecast.void = NONE, np.nan, True
                item.forecast, item.triggered = 0, False
                progress.gone += 1
        if not item.triggered:
            _move_up(item, records.adoptions[number])


@leaf
def backdate(records: Records, users: Array, items: Array, old_times_ns: Array, times_ns: Array) -> None:
    """For links that a repeat has shown to be older. They keep their places, so a forecast that was made stands."""
    for link, number in enumerate(items):
        item = records.items[number]
        for adoption in records.adoptions[number, : item.adopters]:
            if adoption.user == users[link]:
                adoption.time_ns = times_ns[link]
        if item.forecast > records.progress[0].closed:
            forecast = records.forecasts[item.forecast - 1]
            forecast.gained += _is_gain(forecast, times_ns[link]) - _is_gain(forecast, old_times_ns[link])


@inline
def _is_gain(forecast: Any, time_ns: int) -> int:
    return 1 if forecast.time_ns < time_ns <= forecast.closes_ns else 0


@inline
def _debit_user(progress: Any, user: Any, time_ns: int) -> None:
    age = horizons(progress, time_ns, user.last_ns)
    user.activity = max(user.activity - faded(1.0, age), 0.0)
    user.burst = max(user.burst - faded(1.0, age * BURSTS_PER_HORIZON), 0.0)
    user.followed -= user.followed / user.links
    user.links -= 1


@inline
def _move_up(item: Any, adoptions: Array) -> None:
    """Close the gaps among the adopters of an item that has yet to trigger."""
    standing = 0
    for place in range(item.adopters):
        if adoptions[place].user != NONE:
            adoptions[standing] = adoptions[place]
            standing += 1
    item.adopters = standing
    if 0 < standing == item.degree:
        item.first_clock, item.last_clock = adoptions[0].clock, adoptions[standing - 1].clock
        item.last_ns = adoptions[0].time_ns
        for adoption in adoptions[:standing]:
            item.last_ns = max(item.last_ns, adoption.time_ns)
