"""The life cycle of alerts, and who raises one."""

import polars as pl
import pytest

import firstlight
from benchmarks.logs import SHAPES, generate
from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.settings import ScoringSettings
from firstlight.operators.units import from_rfc3339, rfc3339
from tests.core.logs import HOUR_S, START_S, table_of, tick_of, town

END_S = START_S + 2000 * HOUR_S
TOWN = town()
HITS = [item for user, item, _ in TOWN if user == "scout"]


def said(alerts):
    return [(alert["kind"], alert["status"], alert["user"]) for alert in alerts]


def alerting_engine(**settings):
    engine = Engine(ScoringSettings(**settings))
    return engine, engine.advance(tick_of(TOWN)).alerts


def overtaken(days):
    """Five users turn out to have been earlier on every hit."""
    return [(f"old-{days}-{item}-{n}", item, START_S - days * 86_400 - n) for item in HITS for n in range(5)]


def test_evidence_is_what_the_log_shows():
    misses = [("scout", f"dud{number}", END_S) for number in range(3)]
    (alert,) = Engine(ScoringSettings()).advance(tick_of(TOWN + misses)).alerts
    evidence, last_hit_s = alert["evidence"], START_S + 1937 * HOUR_S
    assert (alert["user"], alert["links"], alert["discoveries"]) == ("scout", 19, 16)
    assert alert["surprisal"] > alert["alert_threshold"] > alert["threshold"]
    assert (evidence["early_links"], evidence["misses"]) == (19, 3)
    assert evidence["last_discovery"] == rfc3339(last_hit_s * 10**9)
    assert [(each["item"], each["place"], each["degree"]) for each in evidence["items"]] == [
        (item, 1, 41) for item in sorted(HITS)
    ]


def test_an_alert_resolves_and_fires_again_under_a_new_id():
    engine, alerts = alerting_engine(rule="adjusted")  # being sixth on every hit would still be growth evidence
    assert engine.advance(tick_of(TOWN)).alerts == []
    alerts += engine.advance(tick_of(overtaken(1), now_ns=END_S * 10**9)).alerts
    alerts += engine.advance(tick_of([("scout", item, START_S - 10**6) for item in HITS] + filler())).alerts
    assert [(alert["status"], alert["episode"]) for alert in alerts if alert["user"] == "scout"] == [
        ("firing", 1),
        ("resolved", 1),
        ("firing", 2),
    ]
    assert (alerts[1]["links"], alerts[1]["discoveries"]) == (16, 0)
    assert len({alert["id"] for alert in alerts}) == len(alerts)
    assert alerts[0]["id"] == alerting_engine()[1][0]["id"]


def filler():
    """Other links as old as any, so that being there first is not explanation enough."""
    return [(f"f{number}", f"old{number // 3}", START_S - 10**6 - number % 2) for number in range(3000)]


def test_an_alert_stays_open_below_the_alert_threshold():
    engine, _ = alerting_engine(picks_per_day=0, rule="adjusted")
    between = 0
    for start in range(0, 2000, 20):  # late links, which dilute the surprisal
        late = [("scout", f"i{number}", START_S + number * HOUR_S + 3000) for number in range(start, start + 20)]
        outcome = engine.advance(tick_of(late, last=True))
        scout = outcome.tables.users.filter(user="scout").row(0, named=True)
        if outcome.alerts:
            break
        between += scout["surprisal"] < outcome.totals.alert_threshold
    assert between > 2
    assert said(outcome.alerts) == [("discoverer", "resolved", "scout")]


def test_picks_are_fresh_early_links_to_items_not_yet_popular():
    engine, _ = alerting_engine()
    crowded = [(f"u{number}", "crowded", END_S + number) for number in range(5)]
    popular_later = [(f"u{number}", "popular", END_S + 20) for number in range(60)]
    taken = [("scout", item, END_S + 10) for item in ("fresh", "crowded", "popular")]
    batch = [*crowded, *popular_later, *taken, ("u1", "fresh", END_S), ("scout", "long-ago", START_S)]
    pick, soon_popular = engine.advance(tick_of(batch)).alerts
    assert (soon_popular["item"], soon_popular["evidence"]["degree"]) == ("popular", 1)
    assert (pick["kind"], pick["user"], pick["item"], pick["evidence"]["place"]) == ("pick", "scout", "fresh", 2)
    assert from_rfc3339(pick["timestamp"]) == (END_S + 10) * 10**9
    assert engine.advance(tick_of(batch)).alerts == []


def test_picks_are_limited_by_the_day_also_across_a_restart():
    engine, sent = alerting_engine(picks_per_day=2)
    today = [("scout", f"new{number}", END_S + number) for number in range(4)]
    sent += engine.advance(tick_of(today)).alerts
    assert [alert.get("item") for alert in sent] == [None, "new0", "new1"]

    restarted = Engine(ScoringSettings(picks_per_day=2), shards=2, alerts=sent)
    tomorrow = [("scout", "next", END_S + 86_400)]
    assert restarted.advance(tick_of(TOWN + today, mode=Mode.RESTORE)).alerts == []
    assert restarted.advance(tick_of(tomorrow, mode=Mode.HOLD)).alerts == []
    assert [alert["item"] for alert in restarted.advance(tick_of([])).alerts] == ["next"]


@pytest.mark.parametrize("stored", [TOWN + overtaken(1), [row for row in TOWN if row[0] != "scout"], []])
def test_a_restart_resolves_what_no_longer_stands(stored):
    engine = Engine(ScoringSettings(), alerts=alerting_engine()[1])
    engine.advance(tick_of(stored, mode=Mode.RESTORE))
    assert said(engine.advance(tick_of([])).alerts) == [("discoverer", "resolved", "scout")]


def test_timing_alone_raises_only_the_papers_alert():
    """The hits are all born in one hour, when the founder and few others are about."""
    rows = [row for row in town(first=None) if row[1] not in HITS]
    rows += [
        (user, f"hit{n}", START_S - 100 + n) for n in range(16) for user in ["founder", *(f"{n}{c}" for c in "abcd")]
    ]
    rows += [(f"u{user}", f"hit{n}", START_S + 7000 * user) for n in range(16) for user in range(40)]
    alerts = {rule: Engine(ScoringSettings(rule=rule)).advance(tick_of(rows)).alerts for rule in ("paper", "adjusted")}
    assert ("discoverer", "firing", "founder") in said(alerts["paper"])
    assert alerts["adjusted"] == []


def test_planted_users_alert_and_a_blind_bot_does_not():
    log = generate(SHAPES["amazon"].scaled(0.3), planted=15)
    bot = log.group_by("item").first().with_columns(user=pl.lit("bot"), timestamp=pl.col("timestamp") - 1)
    result = firstlight.replay(pl.concat([log, bot], how="diagonal"))
    assert set(result.alerts["user"]) == {f"planted-{number}" for number in range(15)}
    row = result.users.filter(user="bot").row(0, named=True)
    assert min(row["surprisal"], row["adjusted_surprisal"]) > result.summary["alert_threshold"]


def test_a_tick_sees_no_later_event():
    whole = firstlight.replay(table_of(TOWN), every="1d").alert_records
    cut = firstlight.replay(table_of(TOWN[: len(TOWN) * 2 // 3]), every="1d")
    earlier = [alert for alert in cut.alert_records if alert["tick"] < cut.summary["ticks"]]
    assert earlier == whole[: len(earlier)] != []
