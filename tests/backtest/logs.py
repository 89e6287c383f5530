"""Logs for the backtest's tests."""

from functools import cache

import numpy as np
import polars as pl

from firstlight import simulate
from firstlight.backtesting.held_log import index_of
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Events


@cache
def skilled_log():
    """Small, with skill that is easy to see."""
    return simulate(users=300, fitness_users=15, steps=3000, items_per_step=2, lifetime=40, max_activity=0.12).log


def table(*rows):
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def index_from(log):
    users, items = (Texts.from_series(log[name]) for name in ("user", "item"))
    return index_of(Events(users, items, log["timestamp"].to_numpy() * SECOND_NS), ScoringSettings())


def baskets(seed, skilled=0):
    """A shop whose baskets hold items that all fare alike, which is luck. The first `skilled` users take good ones."""
    rng, rows = np.random.default_rng(seed), []
    for basket in range(1500):
        user, time = rng.integers(150), 1_700_000_000 + 3600 * basket
        fans = 6 if rng.random() < (0.8 if user < skilled else 0.06) else 0
        for item in (f"i{basket}-{each}" for each in range(6)):
            rows.append((f"u{user}", item, time))
            rows += [(f"fan-{rng.integers(3000)}", item, time + rng.integers(1, 7200)) for _ in range(fans)]
    return table(*rows)


def without_skill(log, seed, block=None):
    """Users dealt again, within blocks of this many links if given. The log must be in time order."""
    rank = np.arange(len(log)) // (block or len(log)) + np.random.default_rng(seed).random(len(log))
    return log.with_columns(log["user"].gather(np.argsort(rank)))
