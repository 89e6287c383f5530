"""Logs for the backtest's tests."""

import numpy as np
import polars as pl

from firstlight import simulate
from firstlight.backtesting.reruns import index_of
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Events


def skilled_log():
    """Small, with skill that is easy to see."""
    return simulate(users=300, fitness_users=15, steps=3000, items_per_step=2, lifetime=40, max_activity=0.12).log


def table(*rows):
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def ledger_from(log):
    users, items = (Texts.from_series(log[name]) for name in ("user", "item"))
    return index_of([Events(users, items, log["timestamp"].to_numpy() * SECOND_NS)], ScoringSettings())


def without_skill(log, seed, block=None):
    """Users dealt again, within blocks of this many links if given. The log must be in time order."""
    rank = np.arange(len(log)) // (block or len(log)) + np.random.default_rng(seed).random(len(log))
    return log.with_columns(log["user"].gather(np.argsort(rank)))
