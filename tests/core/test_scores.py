"""The engine against its naive twin."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import firstlight
from firstlight.operators.engine.graph import Engine
from firstlight.operators.settings import ScoringSettings
from tests import naive
from tests.core.logs import START_S, table_of, tick_of, town

# Few ids and times make repeats, ties and earlier links common. Some ids differ only where careless code would not see.
USERS = ["7", "007", "a", "a\0", "é", "e\u0301", "eight888", "eight8889", "x" * 40, "x" * 39 + "y", *"bcdefg"]
ITEMS = [*"AAAABBBCCDEFGH", "an-item-with-a-long-name"]
EVENTS = st.tuples(st.sampled_from(USERS), st.sampled_from(ITEMS), st.integers(START_S, START_S + 12))
SETTINGS = st.fixed_dictionaries(
    {"popular_fraction": st.sampled_from([0.01, 0.2, 0.5, 0.9]), "early_count": st.integers(1, 5)}
)


def assert_scores(users, expected):
    rows = {row["user"]: row for row in users.iter_rows(named=True)}
    counts = {user: (row["links"], row["early_links"], row["discoveries"]) for user, row in rows.items()}
    assert counts == expected.counts()
    for row in rows.values():
        right = naive.surprisal(row["links"], row["discoveries"], expected.p)
        assert row["surprisal"] == pytest.approx(right, rel=1e-9, abs=1e-9)


@given(st.lists(st.lists(EVENTS, max_size=40), min_size=2, max_size=8), SETTINGS, st.integers(1, 3))
def test_scores_equal_the_twins_after_every_batch(batches, settings, shards):
    engine, seen = Engine(ScoringSettings(**settings), shards), []
    for batch in batches:
        seen += batch
        outcome, expected = engine.advance(tick_of(batch, last=True)), naive.score(seen, **settings)
        assert_scores(outcome.tables.users, expected)
        totals = outcome.totals
        assert (totals.events, totals.links, totals.users) == (len(seen), expected.links.total(), len(expected.links))
        assert (totals.items, totals.popular_items) == (len(expected.adopters), len(expected.popular))
        assert (totals.early_links, totals.discoveries) == (expected.early.total(), expected.discoveries.total())


@given(st.lists(EVENTS, min_size=20, max_size=120), SETTINGS, st.randoms(), st.integers(1, 30))
def test_order_repeats_and_batch_size_change_nothing(events, settings, rng, size):
    at_once = Engine(ScoringSettings(**settings)).advance(tick_of(events, last=True))
    mixed = events + rng.choices(events, k=30)
    rng.shuffle(mixed)
    engine = Engine(ScoringSettings(**settings))
    for start in range(0, len(mixed), size):
        engine.advance(tick_of(mixed[start : start + size]))
    in_pieces = engine.advance(tick_of([], last=True))
    assert in_pieces.tables.users.drop("alerting", "basis").equals(at_once.tables.users.drop("alerting", "basis"))
    assert in_pieces.totals.threshold == at_once.totals.threshold


@given(st.lists(st.lists(EVENTS, min_size=5, max_size=40), min_size=3, max_size=8), SETTINGS, st.integers(2, 3))
def test_shards_give_the_same_alerts(batches, settings, shards):
    scoring = ScoringSettings(**settings, rule="paper")  # which alerts readily on so few events
    one, many = Engine(scoring), Engine(scoring, shards)
    for batch in batches:
        assert one.advance(tick_of(batch)).alerts == many.advance(tick_of(batch)).alerts


@pytest.mark.parametrize("shards", [1, 2])
def test_adjusted_surprisal_follows_links_that_move_to_other_eras(shards):
    rows = town() + [("scout", f"i{number}", START_S + 3600 * number + 999) for number in range(300)]
    first_seen_late = [(user, item, START_S + 10**7) for user, item, _ in rows[-300:]]
    engine, seen = Engine(ScoringSettings(), shards), []
    for batch in (rows[:-300], first_seen_late, rows[-300:]):
        seen += batch
        scout = engine.advance(tick_of(batch, last=True)).tables.users.row(0, named=True)
        assert scout["user"] == "scout"
        assert scout["adjusted_surprisal"] == pytest.approx(naive.adjusted_surprisal(naive.score(seen), "scout"), 1e-3)


def test_no_user_above_the_threshold_is_missed_between_refreshes():
    rows = town(first=None, items=1200, hit_every=40)
    engine, fired = Engine(ScoringSettings(rule="paper", popular_fraction=0.05)), set()
    engine.advance(tick_of(rows[:2000]))
    for start in range(2000, len(rows), 12):
        totals = engine.advance(tick_of(rows[start : start + 12])).totals
        if start % 120 == 80:
            scored = naive.score(rows[: start + 12], popular_fraction=0.05)
            scores = {user: naive.surprisal(scored.links[user], d, scored.p) for user, d in scored.discoveries.items()}
            above = {user for user, score in scores.items() if score > totals.threshold}
            alerting = engine.tracker.open("discoverer").keys()
            assert above <= alerting <= {u for u in scores if scores[u] > totals.threshold - 1}
            fired |= above
    assert fired


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_a_shuffled_replay_with_repeats_on_the_dataflow(workers):
    rows = town()
    repeats = [(user, item, time + 5000) for user, item, time in rows[::10]]
    mixed = random.Random(1).sample(rows + repeats, len(rows) + len(repeats))
    result = firstlight.replay(table_of(mixed), workers=workers, every="2d")
    assert_scores(result.users, naive.score(rows))
    in_order = firstlight.replay(table_of(sorted(mixed, key=lambda row: row[2])), every="2d")
    assert result.alert_records == in_order.alert_records != []
