"""Plays a small log before a run starts, so that the run never stops to compile or load a kernel."""

import functools
from contextlib import closing

import numpy as np

from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Tick
from ..operators.settings import ScoringSettings
from ..state.ids.texts import Texts
from ..state.links.events import DAY_NS, Events, Subjects
from ..stream.storage.tombstones import rows_of

_ITEMS, _HIT_EVERY = 1200, 100


def warm_up(scoring: ScoringSettings) -> None:
    _play(ScoringSettings(rule=scoring.rule, retain=scoring.retain and "2000d", window=scoring.window and "2000d"))


@functools.cache
def _play(scoring: ScoringSettings) -> None:
    """An alert, a pick, a removal, an erasure, and then a silence in which everything expires."""
    rows = [(f"user-{(item + n) % 97}", item, item) for item in range(_ITEMS) for n in range(1 + item % 3)]
    for hit in range(_HIT_EVERY // 2, _ITEMS, _HIT_EVERY):
        rows += [("scout", hit, hit - 1), *((f"user-{n}", hit, hit) for n in range(30))]
    now_ns, erased = _ITEMS * DAY_NS, Subjects(frozenset(["user-1"]), frozenset(["1"]))
    ticks = (
        Tick(_events(rows), now_ns=now_ns),
        Tick(_events([("scout", _ITEMS, _ITEMS)]), now_ns=now_ns),
        Tick(_events([("scout", _HIT_EVERY // 2, _ITEMS)], removed=True), now_ns=now_ns),
        Tick(now_ns=now_ns, erase=erased),
        *[Tick(now_ns=4 * now_ns)] * 3,
    )
    with closing(Engine(scoring, live=True)) as engine:
        for tick in ticks:
            engine.advance(tick)
    rows_of(Texts.of(erased.users), now_ns, now_ns)


def _events(rows: list[tuple[str, int, int]], removed: bool = False) -> Events:
    """From users, items and days."""
    users, items, days = zip(*rows, strict=True)
    removals = np.ones(len(rows), np.bool_) if removed else None
    return Events(Texts.of(users), Texts.of(list(map(str, items))), np.array(days) * DAY_NS, None, removals)
