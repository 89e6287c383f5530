"""Plays a small log before a run starts, so that the run never stops to compile or load a kernel."""

import functools
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from ..operators.engine import wire
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Tick
from ..operators.settings import ScoringSettings
from ..queries.views import Views
from ..state.ids.texts import Texts
from ..state.links.events import DAY_NS, Events, Subjects
from ..stream.storage.tombstones import rows_of

_ITEMS, _HIT_EVERY = 1200, 100
_MORE_ITEMS = 20_000  # each at a time of its own, which outgrows the first hash tables and the bins of a timeline


def warm_up(engine: Engine) -> None:
    """Uses another engine like this one."""
    own = engine.scoring
    scoring = ScoringSettings(rule=own.rule, retain=own.retain and "2000d", window=own.window and "2000d")
    _play(scoring, min(engine.shards, 2))


@functools.cache
def _play(scoring: ScoringSettings, shards: int) -> None:
    """An alert, a pick, a removal, an erasure, growth, and a silence in which all expires; a look-up after each."""
    rows = [(f"user-{(item + n) % 97}", item, item) for item in range(_ITEMS) for n in range(1 + item % 3)]
    for hit in range(_HIT_EVERY // 2, _ITEMS, _HIT_EVERY):
        rows += [("scout", hit, hit - 1), *((f"user-{n}", hit, hit) for n in range(30))]
    now_ns, erased = _ITEMS * DAY_NS, Subjects(frozenset(["user-1"]), frozenset(["1"]))
    ticks = (
        Tick(_events(rows), now_ns=now_ns),
        Tick(_events([("scout", _ITEMS, _ITEMS)]), now_ns=now_ns),
        Tick(_events([("scout", _HIT_EVERY // 2, _ITEMS)], removed=True), now_ns=now_ns),
        Tick(now_ns=now_ns, erase=erased),
        Tick(_events([("user-0", _ITEMS + n, _ITEMS - n / _MORE_ITEMS) for n in range(_MORE_ITEMS)]), now_ns=now_ns),
        *[Tick(now_ns=4 * now_ns)] * 3,
    )
    with closing(Engine(scoring, shards, live=True)) as engine:
        for tick in ticks:
            engine.advance(tick)
            Views(engine).user("scout", 1)
    rows_of(Texts.of(erased.users), now_ns, now_ns)
    if shards > 1:
        wire.dumps(Texts.of(["scout"]).take(np.zeros(2, np.int64)))


def _events(rows: Sequence[tuple[str, int, float]], removed: bool = False) -> Events:
    """From users, items and days."""
    users, items, days = zip(*rows, strict=True)
    removals = np.ones(len(rows), np.bool_) if removed else None
    times_ns = (np.array(days) * DAY_NS).astype(np.int64)
    return Events(Texts.of(users), Texts.of(list(map(str, items))), times_ns, None, removals)
