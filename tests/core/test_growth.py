"""Growth evidence against its naive twin, and the alerts that it raises."""

import functools
import random

import numpy as np
import polars as pl
import pytest

import firstlight
from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.growth import planning
from firstlight.operators.settings import ScoringSettings
from firstlight.operators.units import from_rfc3339
from firstlight.state.growth import grid
from firstlight.state.links import by_time
from firstlight.state.links.events import SECOND_NS, Subjects
from tests import naive, naive_growth
from tests.core.logs import HOUR_S, START_S, table_of, tick_of
from tests.core.test_scores import assert_scores

PERIOD_LINKS = 4000
END_S = START_S + 2600 * HOUR_S


@pytest.fixture
def short_periods(monkeypatch):
    for module in grid, planning:
        monkeypatch.setattr(module, "PERIOD_LINKS", PERIOD_LINKS)
    monkeypatch.setattr(by_time, "_CHUNK", 300)


def bazaar(seed):
    """About 12,000 links with ties, sittings and old items, and a few items that pass 50 links."""
    rng, rows = random.Random(seed), []
    for item in range(2400):
        born, pace = START_S + item * HOUR_S, rng.choice([600, 600, 600, 20 * HOUR_S])
        for user in rng.sample(range(120), min(int(2 * rng.paretovariate(1.3)), 90)):
            rows.append((f"u{user}", f"i{item}", min(born + pace * rng.randrange(30), END_S), False))
    return rows


def assert_growth(users, events, now_s=END_S, **options):
    links = [(user, item, time * SECOND_NS) for user, item, time in naive.standing(events)]
    expected = naive_growth.growth(links, now_s * SECOND_NS, PERIOD_LINKS, **options)
    found = users.filter(pl.col("graded_links") > 0).select("user", "growth_evidence", "graded_links", "outgrowth")
    assert len(expected) > 100 and set(found["user"]) == expected.keys()
    for user, *figures in found.iter_rows():
        assert figures == pytest.approx(expected[user], abs=2e-3)


@pytest.mark.parametrize("seed", range(6))
def test_growth_equals_the_twins_in_any_order_with_repeats_removals_erasures_and_a_restart(seed, short_periods):
    rng, events = random.Random(seed), bazaar(seed)
    events += [(user, item, time + rng.randrange(9000), rng.random() < 0.6) for user, item, time, _ in events[::9]]
    mixed = events + rng.choices(events, k=2000)
    mixed = rng.sample(mixed, len(mixed)) if seed % 2 else sorted(mixed, key=lambda row: row[2])
    engine, size = Engine(ScoringSettings(), 1 + seed % 3, live=True), rng.choice([170, 900, 5000])
    for start in range(0, len(mixed), size):
        engine.advance(tick_of(mixed[start : start + size], now_ns=END_S * SECOND_NS))
    erased = Subjects(frozenset(["u3"]), frozenset(f"i{item}" for item in range(0, 2400, 50)))
    users = engine.advance(tick_of([], now_ns=END_S * SECOND_NS, erase=erased, last=True)).tables.users
    events = [row for row in events if row[0] not in erased.users and row[1] not in erased.items]
    assert_growth(users, events)

    restarted = Engine(ScoringSettings(), 3 - seed % 3, live=True)
    restarted.advance(tick_of(events, mode=Mode.RESTORE))
    again = restarted.advance(tick_of([], now_ns=END_S * SECOND_NS, last=True)).tables.users
    assert again.drop("alerting", "basis").equals(users.drop("alerting", "basis"))


def test_a_pass_spread_over_live_ticks_gives_what_one_made_at_once_does(short_periods):
    events, engine = bazaar(0), Engine(ScoringSettings(), 2, live=True)
    engine.advance(tick_of(events[100:]))
    outcomes = [engine.advance(tick_of(rows, now_ns=END_S * SECOND_NS)) for rows in (events[:100], [], [], [])]
    assert [outcome.grading for outcome in outcomes][::3] == [True, False]
    scores = [shard.scores(np.flatnonzero(shard.counts.links), 0.1) for shard in engine.user_shards]
    assert_growth(pl.DataFrame([row for part in scores for row in part.rows()]), events)


def test_growth_follows_expiry(short_periods):
    events = sorted(bazaar(1), key=lambda row: row[2])
    users = firstlight.replay(table_of([row[:3] for row in events]), retain="2000h", ticks=7).users
    assert_growth(users, naive.unexpired(events, events[-1][2], 2000 * HOUR_S), events[-1][2])


@pytest.mark.parametrize("shards", [1, 2])
def test_a_window_counts_recent_links_at_their_places_in_the_whole_history(shards, short_periods):
    events, since_s = bazaar(2), END_S - 1800 * HOUR_S
    events += [(user, item, time + 99, True) for user, item, time, _ in events[::20]]
    engine = Engine(ScoringSettings(window="1800h", popular_fraction=0.1), shards, live=True)
    for start in range(20):
        now_s = END_S - (19 - start) * 50 * HOUR_S
        outcome = engine.advance(tick_of(events[start::20], now_ns=now_s * SECOND_NS, last=start == 19))
    assert_growth(outcome.tables.users, events, since=since_s * SECOND_NS)
    expected = naive.score(naive.standing(events), popular_fraction=0.1, since=since_s)
    assert_scores(outcome.tables.users, expected)
    assert (outcome.totals.links, outcome.totals.early_links) == (expected.links.total(), expected.early.total())


@functools.cache
def simulated():
    log, types = firstlight.simulate(users=1000, fitness_users=100, steps=3000, max_activity=0.06, seed=7)
    return log, set(types.filter("fitness_driven")["user"]), firstlight.replay(log, every="2d")


def firing(result):
    return [alert for alert in result.alert_records if (alert["kind"], alert["status"]) == ("discoverer", "firing")]


def alerted(result):
    return {alert["user"] for alert in firing(result)}


def test_growth_finds_half_the_skilled_users_and_their_picks():
    log, skilled, result = simulated()
    assert len(alerted(result) & skilled) >= 50 and len(alerted(result) - skilled) <= 2
    assert len(alerted(firstlight.replay(log, rule="adjusted"))) < 10
    open_alerts = {alert["user"]: alert["basis"] for alert in firing(result)}
    for user, alerting, basis in result.users.select("user", "alerting", "basis").iter_rows():
        assert basis == (open_alerts[user] if alerting else None)
    by_growth = {user for user, basis in open_alerts.items() if basis == "growth"}
    assert len(by_growth & set(result.alerts.filter(kind="pick")["user"])) > 30


@pytest.mark.parametrize("seed", range(3))
def test_nobody_alerts_once_the_skill_is_shuffled_out(seed):
    log = simulated()[0]
    assert not alerted(firstlight.replay(log.with_columns(pl.col("user").shuffle(seed))))


def test_cited_links_and_picks_are_what_the_log_showed_at_the_time():
    log, _, result = simulated()
    adopters = naive.score([(user, item, time * SECOND_NS) for user, item, time in log.iter_rows()]).adopters
    for alert in firing(result):
        case, now_ns = alert["evidence"]["growth"], from_rfc3339(alert["timestamp"])
        assert case["best"] and len(case["worst"]) == min(case["misses"], 5) and case["misses"] < alert["graded_links"]
        for link in case["best"] + case["worst"]:
            own = adopters[link["item"]]
            assert own[link["place"] - 1] == (from_rfc3339(link["timestamp"]), alert["user"])
            assert link["growth"] == sum(time_ns <= now_ns for time_ns, _ in own) - link["place"]
        assert all(link["growth"] < link["usual_growth"] for link in case["worst"])
        assert case["best"][0]["growth"] > case["best"][0]["usual_growth"]
    for pick in (alert for alert in result.alert_records if alert["kind"] == "pick"):
        assert adopters[pick["item"]][pick["evidence"]["degree"] - 1] == (from_rfc3339(pick["timestamp"]), pick["user"])


def test_cutting_the_log_or_adding_workers_changes_no_alert():
    log, _, whole = simulated()
    cut = firstlight.replay(log.head(len(log) * 2 // 3).sample(fraction=1, shuffle=True, seed=0), every="2d", workers=3)
    earlier = [alert for alert in cut.alert_records if alert["tick"] < cut.summary["ticks"]]
    assert earlier == whole.alert_records[: len(earlier)] and len(earlier) > 100


def test_old_glory_fades_with_a_window():
    log, skilled, whole = simulated()
    retired = log.filter(~pl.col("user").is_in(skilled) | (pl.col("timestamp") < log["timestamp"].median()))
    assert firstlight.replay(retired).summary["alerting"] > 10
    assert firstlight.replay(retired, window="50d").summary["alerting"] == 0
    assert len(set(firstlight.replay(log, window="50d").users.filter("alerting")["user"]) & skilled) > 10
    assert whole.summary["alerting"] > 10


def catalogue():
    """Old items of very different appeal, taken at a steady pace, and a user who is about on one day early on."""
    rng, span_s = np.random.default_rng(0), 400 * 86_400
    item = rng.choice(3000, 90_000, p=(appeal := rng.pareto(1.2, 3000) + 0.5) / appeal.sum())
    rows = zip(rng.integers(0, 4000, len(item)), item, START_S + rng.integers(0, span_s, len(item)), strict=True)
    rows = [(f"u{user}", f"i{item}", int(time)) for user, item, time in rows]
    middle_s, hits = START_S + span_s // 2, np.argsort(-appeal)[:25]
    return table_of([*rows, *(("regular", f"i{hit}", middle_s + 1900 * n) for n, hit in enumerate(hits))]), middle_s


def test_items_that_were_alive_before_the_log_began_are_no_evidence():
    log, middle_s = catalogue()
    later = log.filter(pl.col("timestamp") >= middle_s)
    assert "regular" in alerted(firstlight.replay(later, rule="adjusted"))
    assert not alerted(firstlight.replay(later))
    assert not alerted(firstlight.replay(log, since=str(middle_s)))


def test_since_knows_an_old_item_from_a_new_one_however_they_look():
    log, skilled, _ = simulated()
    since_s = int(log["timestamp"].median())
    result = firstlight.replay(log, since=str(since_s))
    born_s = dict(log.group_by("item").agg(pl.col("timestamp").min()).iter_rows())
    cited = [link["item"] for x in firing(result) for link in x["evidence"]["growth"]["best"] + x["evidence"]["items"]]
    assert len(alerted(result) & skilled) > 10 and min(map(born_s.get, cited)) >= since_s
    assert min(map(born_s.get, cited)) < since_s + 48 * HOUR_S


@pytest.mark.parametrize("puppet", ["puppet-{1}", "puppet-{0}-{1}"])
def test_a_seller_whose_puppets_inflate_its_items_does_not_alert(puppet):
    log, _, honest = simulated()
    moments = np.linspace(*np.quantile(log["timestamp"], [0.2, 0.9]), 22).astype(int).tolist()
    rows = [("seller", f"own-{n}", time) for n, time in enumerate(moments)]
    crowd = honest.summary["cutoff"] + 20
    rows += [(puppet.format(n, k), f"own-{n}", moments[n] + 60 * (k + 1)) for n in range(12) for k in range(crowd)]
    planted = pl.concat([log, table_of(rows)])
    assert "seller" in alerted(firstlight.replay(planted, rule="adjusted"))
    results = [firstlight.replay(planted, every="2d", workers=workers) for workers in (1, 2)]
    assert results[0].alert_records == results[1].alert_records
    assert len(alerted(results[0])) > 40 and all(user.startswith("user-") for user in alerted(results[0]))
