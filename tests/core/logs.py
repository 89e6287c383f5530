"""Small logs whose right answers are known."""

import numpy as np
import polars as pl

from firstlight.operators.engine.ticks import Tick
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Events

START_S = 1_600_000_000
HOUR_S = 3600


def events_of(rows):
    """From (user, item, seconds), and perhaps whether each is a removal."""
    users, items, seconds, *removed = zip(*rows, strict=True) if rows else ((), (), ())
    removed = np.array(removed[0]) if removed and any(removed[0]) else None
    return Events(Texts.of(users), Texts.of(items), np.array(seconds, np.int64) * SECOND_NS, None, removed)


def tick_of(rows, **fields):
    return Tick(events_of(rows), **{"now_ns": max((row[2] for row in rows), default=START_S) * SECOND_NS, **fields})


def table_of(rows):
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def town(first="scout", items=2000, hit_every=125, seed=0):
    """An item an hour, taken by a few of 300 users. Now and then one is a hit, and `first` takes it first."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(items):
        born, is_hit = START_S + number * HOUR_S, number % hit_every == hit_every // 2
        takers = rng.choice(300, 40 if is_hit else rng.integers(1, 8), replace=False)
        rows += [(f"u{user}", f"i{number}", born + 60 * place) for place, user in enumerate(takers, start=1)]
        if is_hit and first:
            rows.append((first, f"i{number}", born))
    return sorted(rows, key=lambda row: row[2])
