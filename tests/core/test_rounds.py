"""Steps fused into rounds: what is sent, in whatever order it arrives."""

import gc
import pickle
import random
import weakref
from contextlib import closing

import pytest

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode, Tick
from firstlight.operators.settings import ScoringSettings
from tests.core.logs import events_of, tick_of, town


def ticks_of_town(count):
    rows = town()
    size = len(rows) // count + 1
    return (tick_of(rows[start : start + size]) for start in range(0, len(rows), size))


def carried(engine, tick, rng):
    """The outcome, and the envelopes that went between workers: pickled, and in any order."""
    under_way, outcomes, crossed = engine.admit(tick), [], []
    while under_way:
        assert not outcomes, "a worker is not yet at rest"
        envelope = under_way.pop(rng.randrange(len(under_way)))
        if envelope.shard != envelope.sender_shard:
            crossed.append(envelope := pickle.loads(pickle.dumps(envelope)))
        under_way += engine.workers[envelope.shard].receive(envelope, outcomes.append)
    (outcome,) = outcomes
    return outcome, crossed


@pytest.mark.parametrize("shards", [2, 5])
def test_the_order_in_which_envelopes_arrive_changes_no_alert(shards):
    rng, alerts = random.Random(shards), []
    with closing(Engine(ScoringSettings())) as alone, closing(Engine(ScoringSettings(), shards)) as engine:
        for tick in ticks_of_town(30):
            outcome, crossed = carried(engine, tick, rng)
            assert outcome == alone.advance(tick)
            assert len({(each.round, each.sender_shard, each.shard) for each in crossed}) == len(crossed)
            alerts += outcome.alerts
    assert {alert["kind"] for alert in alerts} == {"discoverer", "pick"}


def test_a_tick_pays_only_for_the_steps_that_have_work():
    rng, events = random.Random(0), events_of([("a", "c", 0), ("b", "d", 0)])
    with closing(Engine(ScoringSettings(), 4)) as engine:
        ticks = Tick(events, 1), Tick(now_ns=1), Tick(events, mode=Mode.LOAD)
        graded, quiet, loading = (len(carried(engine, tick, rng)[1]) for tick in ticks)
    with_worker_0, among_all = 3, 4 * 3
    assert quiet == 5 * with_worker_0 + among_all < graded
    assert loading == 2 * with_worker_0 + among_all


def test_a_dropped_engine_is_freed_without_the_collector():
    gc.disable()
    try:
        with closing(Engine(ScoringSettings())) as engine:
            engine.advance(next(ticks_of_town(30)))
        state = weakref.ref(engine.item_shards[0]), weakref.ref(engine.user_shards[0])
        del engine
        assert [each() for each in state] == [None, None]
    finally:
        gc.enable()
