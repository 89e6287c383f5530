"""Logs to forecast on, and a way to feed the engine by hand."""

import functools

import numpy as np
import polars as pl

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode, Tick
from firstlight.operators.rising.branch import RisingBranch
from firstlight.operators.rising.settings import RisingSettings
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import EARLIEST_NS, SECOND_NS, Events

HOUR_S, DAY_S = 3600, 86_400
HORIZON, HORIZON_S = "3d", 3 * DAY_S


@functools.cache
def scouted_log(items=1500, seed=0):
    """Sixty days with many tied times and some repeats. Scouts favour the items that go on to grow."""
    rng = np.random.default_rng(seed)
    appeal = rng.pareto(1.5, items)
    degree = np.minimum(2 + rng.poisson(3 * appeal), 300)
    item = np.repeat(np.arange(items), degree)
    times = rng.uniform(0, 60 * DAY_S, items)[item] + rng.exponential(2 * DAY_S, len(item))
    log = pl.DataFrame({"item": item, "timestamp": 1_700_000_000 + times.astype(np.int64) // 300 * 300})
    log = log.sort("timestamp", "item")
    place = log.select(pl.int_range(pl.len()).over("item")).to_series().to_numpy()
    scouted = (place < 3) & (appeal[log["item"]] > 4) & (rng.random(len(log)) < 0.7)
    users = np.where(scouted, rng.integers(8, size=len(log)), rng.integers(8, 400, size=len(log)))
    return log.select(user=pl.format("u{}", pl.Series(users)), item=pl.format("i{}", "item"), timestamp="timestamp")


def log_of(*rows):
    return pl.DataFrame(rows, schema=["user", "item", "timestamp"], orient="row")


def links_of(log):
    return log.group_by("user", "item").agg(pl.col("timestamp").min()).sort("timestamp", "item", "user")


def days(log):
    """The log's rows, a day at a time."""
    return log.sort("timestamp").with_columns(day=pl.col("timestamp") // DAY_S).partition_by("day", include_key=False)


class Run:
    """One life of an engine. Every tick is a last one, so its alerts are there at once."""

    def __init__(self, model=None, alerts=(), scoring=None, shards=1, **settings):
        scoring = scoring or ScoringSettings()
        self.branch = RisingBranch(RisingSettings(**{"horizon": HORIZON} | settings), scoring)
        self._engine = Engine(scoring, shards, [self.branch], alerts, {"rising": model} if model is not None else None)
        self._sent = list(alerts)
        self.now_ns = EARLIEST_NS

    def feed(self, log=None, mode=Mode.SCORE, now_s=None):
        events = None
        if log is not None:
            times_ns = log["timestamp"].to_numpy() * SECOND_NS
            events = Events(Texts.of(log["user"]), Texts.of(log["item"]), times_ns)
        if now_s is not None or log is not None:
            self.now_ns = max(self.now_ns, (log["timestamp"].max() if now_s is None else now_s) * SECOND_NS)
        self._sent += self._engine.advance(Tick(events, self.now_ns, mode, last=mode is Mode.SCORE)).alerts
        return self

    def feed_daily(self, log):
        for day in days(log):
            self.feed(day)
        return self

    def restarted(self, stored, model=None, **settings):
        """The next life, given the stored events in jumbled batches."""
        run = Run(self.branch.save() if model is None else model, self._sent, **settings)
        for batch in stored.sample(fraction=1, shuffle=True, seed=1).iter_slices(len(stored) // 5 + 1):
            run.feed(batch, Mode.RESTORE, now_s=self.now_ns // SECOND_NS)
        return run

    @property
    def alerts(self):
        """Those on rising items, of this life and earlier ones, without tick numbers."""
        rising = (alert for alert in self._sent if alert["kind"] == "rising_item")
        return [{name: value for name, value in alert.items() if name != "tick"} for alert in rising]

    @property
    def outcomes(self):
        return self.branch.outcomes()
