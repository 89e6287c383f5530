"""Takes links that have been folded in back out of their items. The outcomes of closed horizons stand."""

from typing import Any

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf
from .fading import fading, horizons
from .item_pass import is_gain
from .layout import NONE, Records


@leaf
def withdraw(records: Records, links: tuple[Array, Array, Array], closed: int, horizon_ns: int) -> None:
    """An open forecast is void once its item has fewer links than a trigger needs. The item may trigger again."""
    users, items, times_ns = links
    for link, number in enumerate(items):
        item, time_ns = records.items[number], times_ns[link]
        item.degree -= 1
        item.heat = max(item.heat + item.tied - fading(horizons(time_ns, item.last_ns, 1 / horizon_ns)), 0.0)
        item.tied = 0
        if item.last_user == users[link]:
            item.last_user = NONE
        for adoption in records.adoptions[number, : item.adopters]:
            if adoption.user == users[link]:
                adoption.user = NONE
        if item.forecast > closed:
            forecast = records.forecasts[item.forecast - 1]
            forecast.gained -= is_gain(forecast, time_ns)
            if item.degree < records.adoptions.shape[1]:
                forecast.item, forecast.probability, forecast.void = NONE, np.nan, True
                item.forecast, item.triggered = 0, False
        if not item.triggered:
            _move_up(item, records.adoptions[number])


@leaf
def backdate(records: Records, links: tuple[Array, Array, Array], times_ns: Array, closed: int) -> None:
    """For links that a repeat has shown to be older. They keep their places, so a forecast that was made stands."""
    users, items, old_times_ns = links
    for link, number in enumerate(items):
        item = records.items[number]
        for adoption in records.adoptions[number, : item.adopters]:
            if adoption.user == users[link]:
                adoption.time_ns = times_ns[link]
        if item.forecast > closed:
            forecast = records.forecasts[item.forecast - 1]
            forecast.gained += is_gain(forecast, times_ns[link]) - is_gain(forecast, old_times_ns[link])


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
        item.last_ns = adoptions[0].time_ns
        for adoption in adoptions[:standing]:
            item.last_ns = max(item.last_ns, adoption.time_ns)
