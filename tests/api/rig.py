"""A served engine whose events the test chooses, and a log whose ids are awkward."""

import multiprocessing
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import polars as pl
from prometheus_client import CollectorRegistry, Gauge

from benchmarks.clusters import on_loopback
from benchmarks.logs import Shape, generate
from firstlight.config import sections
from firstlight.config.settings import Settings
from firstlight.http.server import serving
from firstlight.http.settings import HttpSettings
from firstlight.jobs.assembly import awards_of, build_engine
from firstlight.operators.engine.ticks import Tick
from firstlight.queries.watched_feed import WatchedFeed
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import EARLIEST_NS, SECOND_NS, Events, Subjects
from firstlight.stream.runtime.dataflow import run_dataflow
from firstlight.stream.runtime.settings import WorkerSettings
from tests.api.follower import follow
from tests.core.logs import table_of

MARKUP = '<img src=x onerror="alert(1)">/<b>&amp;\'{{7}}'
AWKWARD = [MARKUP, "..", "a/b/../c?d=e#f%2F+ g", "日本語 العربية 🙂", "two\nlines\x1b[31m", "007", "é" * 4096]


def planted_log():
    """The planted users have the awkward ids, and every item's id ends in markup."""
    log = generate(Shape(30_000, 1500, 6000), planted=len(AWKWARD))
    names = {f"planted-{number}": name for number, name in enumerate(AWKWARD)}
    return log.with_columns(pl.col("user").replace(names), pl.col("item") + "/</script><i>")


def rated(rows):
    """From (user, item, seconds)."""
    return table_of(rows).with_columns(rating=5)


def link(user, item, timestamp=1_300_000_000):
    return pl.DataFrame({"user": [user], "item": [item], "timestamp": [timestamp], "rating": [5]})


class Rig:
    """The feed, its health, and a client."""

    def __init__(self, awards):
        self._ticks, self._outcomes, self._now_ns, self._awards = queue.Queue(), queue.Queue(), EARLIEST_NS, awards
        self.problems, self.phase, self.alerts, self.sinks = [], "live", [], []
        self.held = 0
        self.registry = CollectorRegistry()
        Gauge("rig_gauge", "A metric to serve.", registry=self.registry).set(7)

    def play(self, table, **tick):
        ids = (Texts.of(table[name]) for name in ("user", "item"))
        events = Events(*ids, table["timestamp"].to_numpy() * SECOND_NS, table["rating"].to_numpy().astype(np.float32))
        self._now_ns = int(events.time_ns.max(initial=self._now_ns))
        self._ticks.put(Tick(events, self._now_ns, awards=self._awards(), **tick))
        outcome = self._outcomes.get()
        if outcome is None:
            raise self.flow.exception()
        self.client.get("/api/users", params={"limit": 1})  # returns only once the outcome has been taken in
        self.alerts += outcome.alerts
        return outcome

    def forget(self, user):
        subjects = Subjects(users=frozenset({user}))
        self.play(link("", "").clear(), erase=subjects)
        self.erase(subjects)

    def get(self, path, **params):
        return self.client.get(path, params=params).raise_for_status().json()

    def start(self, flow):
        self.flow = flow
        flow.add_done_callback(lambda _: self._outcomes.put(None))

    def end(self):
        self._ticks.put(StopIteration)

    def next_tick(self):
        try:
            tick = self._ticks.get(timeout=0.005)
        except queue.Empty:
            return None
        if tick is StopIteration:
            raise StopIteration
        return tick

    def finished(self, outcome):
        self._outcomes.put(outcome)

    def liveness(self):
        return []

    def readiness(self):
        return self.problems

    def summary(self):
        figures = {"lag": 0, "held": self.held, "events_per_second": 0.0, "rejected": 0}
        return {"phase": self.phase, "problems": self.problems, "sinks": self.sinks, **figures}


@contextmanager
def served(sent=(), live=False, processes=1, **values):
    """With several `processes`, this one is process 0."""
    if processes > 1:
        values["addresses"] = on_loopback(processes).flags[1]
    settings = Settings([*sections.REPLAY, HttpSettings], {"http": "127.0.0.1:0"} | values)
    engine = build_engine(settings, alerts=sent, live=live)
    with awards_of(settings) as awards:
        rig = Rig(awards)
        feed = WatchedFeed(rig, engine, lambda: rig.phase, sent)
        with (
            serving(settings[HttpSettings], feed, rig) as rig.url,
            httpx.Client(base_url=rig.url, trust_env=False, timeout=60) as rig.client,
            ThreadPoolExecutor() as pool,
            _followers([values | {"process_id": number} for number in range(1, processes)]),
        ):
            rig.erase, rig.engine = feed.views.erase, engine
            rig.start(pool.submit(run_dataflow, engine, feed, settings[WorkerSettings]))
            try:
                yield rig
            finally:
                rig.end()


@contextmanager
def _followers(settings):
    processes = [multiprocessing.get_context("spawn").Process(target=follow, args=(values,)) for values in settings]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.join(60)
            process.kill()
