"""Un-likes, erasure and expiry in the engine, against the naive twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode, Tick
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Subjects
from tests import naive
from tests.core.logs import START_S, events_of, tick_of, town
from tests.core.test_scores import ITEMS, SETTINGS, USERS, assert_scores

EVENTS = st.tuples(
    st.sampled_from(USERS[:8]),
    st.sampled_from(ITEMS),
    st.integers(START_S, START_S + 12),
    st.sampled_from([False, False, True]),
)
ERASURES = st.builds(Subjects, *(st.frozensets(st.sampled_from(ids), max_size=1) for ids in (USERS[:8], ITEMS)))


def assert_outcome(outcome, events, settings):
    expected, totals = naive.score(naive.standing(events), **settings), outcome.totals
    assert_scores(outcome.tables.users, expected)
    assert (totals.links, totals.users) == (expected.links.total(), len(expected.links))
    assert (totals.items, totals.popular_items) == (len(expected.adopters), len(expected.popular))
    assert (totals.early_links, totals.discoveries) == (expected.early.total(), expected.discoveries.total())


def ids_held(engine):
    interners = [ids for shard in engine.item_shards for ids in (shard.users, shard.items)]
    interners += [shard.remapper.names for shard in engine.user_shards]
    return {text for ids in interners for text in ids.all_texts().to_list()} - {""}


@given(st.lists(st.lists(EVENTS, max_size=40) | ERASURES, min_size=2, max_size=10), SETTINGS, st.integers(1, 3))
def test_scores_follow_removals_and_erasures_in_any_order(steps, settings, shards):
    engine, seen = Engine(ScoringSettings(**settings), shards, live=True), []
    for step in steps:
        if isinstance(step, Subjects):
            seen = [event for event in seen if event[0] not in step.users and event[1] not in step.items]
            outcome = engine.advance(tick_of([], erase=step, last=True))
            assert_outcome(outcome, seen, settings)
            while outcome.erasing:
                outcome = engine.advance(tick_of([]))
            assert not ids_held(engine) & (step.users | step.items)
        else:
            seen += step
            assert_outcome(engine.advance(tick_of(step, last=True)), seen, settings)


@given(st.lists(EVENTS, min_size=20, max_size=150), SETTINGS, st.randoms(), st.integers(1, 3))
def test_a_replay_and_a_restart_equal_the_twin(events, settings, rng, shards):
    mixed = rng.sample(events + rng.choices(events, k=30), len(events) + 30)
    replay, cuts_ns = Engine(ScoringSettings(**settings), shards), (START_S + np.arange(0, 13, 3)) * SECOND_NS
    for part in mixed[:25], mixed[25:]:
        replay.advance(Tick(events_of(part), mode=Mode.LOAD))
    for number, cut_ns in enumerate(cuts_ns.tolist()):
        outcome = replay.advance(Tick(now_ns=cut_ns, cuts_ns=None if number else cuts_ns, last=True))
        assert_outcome(outcome, [event for event in events if event[2] * SECOND_NS <= cut_ns], settings)
    restarted = Engine(ScoringSettings(**settings), 4 - shards, live=True)
    restarted.advance(tick_of(mixed[:25], mode=Mode.RESTORE))
    assert_outcome(restarted.advance(tick_of(mixed[25:], last=True)), events, settings)


@given(st.lists(EVENTS, min_size=10, max_size=80), SETTINGS, st.integers(1, 3), st.integers(1, 5), st.randoms())
def test_expiry_does_not_depend_on_ticks_or_on_order_within_them(events, settings, shards, retain, rng):
    engine = Engine(ScoringSettings(**settings, retain=f"{retain}s"), shards, live=True)
    now, stored = START_S - 1, []
    while now < START_S + 18:
        before, now = now, now + rng.randint(1, 6)
        batch = [event for event in events if before < event[2] <= now]
        again = [event for event in events if event[2] <= now - retain and rng.random() < 0.1]
        outcome = engine.advance(tick_of(batch + again, now_ns=now * SECOND_NS, last=True))
        kept = naive.unexpired([event for event in events if event[2] <= now], now, retain)
        assert_outcome(outcome, kept, settings)
        stored += batch + again
        if expired := outcome.expired:
            through_ns = dict(zip(expired.item.to_list(), expired.through_ns.tolist(), strict=True))
            stored = [event for event in stored if event[2] * SECOND_NS > through_ns.get(event[1], 0)]
        assert set(stored) == set(kept)
    engine.advance(tick_of([], now_ns=now * SECOND_NS))
    assert not ids_held(engine)


def test_an_item_that_returns_is_known_to_be_old():
    engine = Engine(ScoringSettings(retain="1h"), live=True)
    for rows in [("a", "back", START_S)], [("a", "other", START_S + 4000)], [], [("b", "back", START_S + 4001)]:
        engine.advance(tick_of(rows, now_ns=(rows[0][2] if rows else START_S + 4000) * SECOND_NS))
    (shard,) = engine.item_shards
    assert shard.old_items.is_old[shard.items.find(Texts.of(["back", "other"]))].tolist() == [True, False]


@pytest.mark.parametrize("shards", [1, 2])
def test_alerts_follow_un_likes(shards):
    rows, engine = town(), Engine(ScoringSettings(), shards, live=True)
    end_s, hits = rows[-1][2], [item for user, item, _ in rows if user == "scout"]
    assert [alert["status"] for alert in engine.advance(tick_of(rows)).alerts] == ["firing"]
    regret = [("scout", "fresh", end_s + 1, False), ("scout", "fresh", end_s + 2, True)]
    assert engine.advance(tick_of(regret)).alerts == []
    (alert,) = engine.advance(tick_of([("scout", item, end_s + 3, True) for item in hits])).alerts
    assert (alert["user"], alert["status"]) == ("scout", "resolved")
    assert engine.advance(tick_of([("scout", item, end_s + 4) for item in hits])).alerts == []
