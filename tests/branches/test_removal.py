"""Un-likes, erasure and expiry in both side branches, behind a real engine that uses its numbers again."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstlight.operators.engine.ticks import Mode
from firstlight.state.links.events import SECOND_NS, Subjects
from firstlight.state.rising.items import ForecastStore
from tests import naive
from tests.branches.support import Run, likes
from tests.perceptive.naive import perceptibility

USERS, ITEMS = [f"user-{n}" for n in range(7)], [f"item-{n}" for n in range(4)]
EVENTS = st.tuples(st.sampled_from(USERS), st.sampled_from(ITEMS), st.integers(1, 30), st.sampled_from([5, 5, 2, None]))
ERASURES = st.builds(Subjects, *(st.frozensets(st.sampled_from(ids), max_size=1) for ids in (USERS, ITEMS)))
TICKS = st.tuples(st.lists(EVENTS, max_size=30), st.integers(0, 12), st.sampled_from([Mode.SCORE] * 3 + [Mode.HOLD]))
AWARDS = [("item-0", None), ("item-1", 12), ("item-2", 25)]


def standing(events):
    links = naive.standing([(*event[:3], event[3] is None) for event in events])
    return [(*link, max(event[3] for event in events if event[:3] == link and event[3])) for link in links]


def assert_follows(run, events):
    ratings = standing(events)
    table = run.perceptive.tables().user_columns.select("user", "perceptibility", "before_award")
    assert {user: tuple(rest) for user, *rest in table.rows()} == perceptibility(ratings, AWARDS, run.now_s, 0.3)
    assert set(run.rising.outcomes()["item"]) <= {item for _, item, _, _ in ratings}
    for item, trigger_ns, gained in run.rising.outcomes().select("item", "time_ns", "gained").rows():
        forecast, own = run.rising.describe_item(item), {user: time for user, each, time, _ in ratings if each == item}
        assert {adopter["user"] for adopter in forecast["adopters"]} <= own.keys()
        if gained is None:
            assert len(own) >= 3
            assert forecast["gained"] == sum(trigger_ns // SECOND_NS < time <= run.now_s for time in own.values())


@settings(max_examples=40)
@given(st.lists(TICKS | ERASURES, min_size=3, max_size=10), st.integers(1, 2))
def test_both_follow_removals_and_erasures_in_any_order(steps, shards):
    run, seen = Run(shards, awards=AWARDS, horizon="20s"), []
    for step in steps:
        if isinstance(step, Subjects):
            seen = [event for event in seen if event[0] not in step.users and event[1] not in step.items]
            shown = run.erase(step.users, step.items).shown()
            assert not any(name in shown for name in step.users | step.items)
        else:
            events, wait_s, mode = step
            seen += events
            if run.tick(events, run.now_s + wait_s, mode=mode) and mode is Mode.HOLD:
                continue
        assert_follows(run, seen)


@settings(max_examples=15)
@given(st.lists(EVENTS, min_size=30, max_size=120), st.integers(1, 2), st.integers(2, 6))
def test_both_follow_expiry(events, shards, retain):
    run = Run(shards, f"{retain}s", AWARDS, horizon="20s")
    for now in range(3, 40, 3):
        run.tick([event for event in events if now - 3 < event[2] <= now], now)
        assert_follows(run, naive.unexpired([event for event in events if event[2] <= now], now, retain))


def test_the_next_adopter_moves_up_before_a_trigger():
    run = Run().tick(likes("x", 10, "ab")).tick([("a", "x", 12, None)]).tick(likes("x", 20, "c"))
    assert run.rising.describe_item("x") is None
    forecast = run.tick(likes("x", 30, "d")).rising.describe_item("x")
    assert ([each["user"] for each in forecast["adopters"]], forecast["adoption_seconds"]) == (["b", "c", "d"], 19)


def test_a_repeat_with_an_earlier_time_leaves_a_forecast_standing():
    run = Run().tick(likes("x", 10, "abcd"))
    before = run.rising.describe_item("x")
    after = run.tick(likes("x", 1, "ad")).rising.describe_item("x")
    assert (after["probability"], after["timestamp"]) == (before["probability"], before["timestamp"])
    assert (len(after["adopters"]), before["gained"], after["gained"]) == (3, 1, 0)


def trained():
    run = Run(rising_probability=1e-6, rising_per_day=10_000)
    return run.tick([row for n in range(260) for row in likes(f"old-{n}", n + 1)]).tick(now_s=400)


def story(run, item):
    return [(alert["status"], alert.get("gained")) for alert in run.alerts if alert.get("item") == item]


def test_an_alert_resolves_when_its_trigger_is_withdrawn_and_does_not_fire_again():
    run = trained().tick(likes("x", 410)).tick([("c", "x", 420, None)])
    assert story(run, "x") == [("firing", None), ("resolved", None)]
    assert run.rising.describe_item("x") is None
    run.tick(likes("x", 430, "d"))
    assert run.rising.describe_item("x")["adoption_seconds"] == 20
    assert len(story(run.tick(now_s=900), "x")) == 2


def test_an_outcome_leaves_out_withdrawn_links():
    run = trained().tick(likes("x", 410, "abcdef")).tick([("e", "x", 420, None)]).erase(users=["f"]).tick(now_s=900)
    assert story(run, "x") == [("firing", None), ("resolved", 1)]


@pytest.mark.parametrize("settle", [True, False])
def test_alerts_still_on_their_way_name_nobody_who_is_erased(settle):
    run = trained().tick(likes("x", 410))
    run.tick(likes("y", 420) + likes("z", 420, ["gone", "b", "c", "d"]), settle=settle)
    sent, erased = len(run.alerts), Subjects(frozenset(["gone"]), frozenset("xy"))
    run.tick(erase=erased).tick()
    assert "gone" not in str(run.alerts[sent:])
    about = [alert for alert in run.alerts[sent:] if alert.get("item") in erased.items]
    assert {(alert["status"], alert["reason"]) for alert in about} == {("resolved", "forgotten")}
    assert story(run, "x") == [("firing", None), ("resolved", None)]


def test_a_reused_number_inherits_nothing():
    run = trained().tick(likes("x", 410, ["gone", "b", "c"])).tick(now_s=600).erase(["gone"], ["x"])
    run.tick(likes("y", 610, ["new", "b"]))
    assert run.rising.describe_user("new") == {"early_picks": 0, "record": 1}
    assert run.rising.describe_item("y") is None
    assert run.tick(likes("y", 620, "c")).rising.describe_item("y")["adoption_seconds"] == 10


def test_an_item_that_returns_after_expiry_is_not_young():
    run = Run(retain="50s").tick(likes("back", 1)).tick(now_s=100).tick()
    run.tick(likes("back", 101) + likes("new", 101))
    assert run.rising.outcomes()["item"].to_list() == ["new"]


@pytest.mark.parametrize("leaving", ["un-likes", "expires"])
def test_a_perceptive_alert_resolves_when_its_ratings_go(leaving):
    winners = [f"film-{n}" for n in range(12)]
    films, day = winners + [f"flop-{n}" for n in range(24)], 86_400
    run = Run(retain="10d", awards=[(film, None) for film in winners])
    crowd = [(f"u{n}", film, (n % 2) * 5 * day, 2) for n in range(30) for film in films]
    run.tick([("seer", film, 3600 * n, 5) for n, film in enumerate(winners)] + crowd)
    run.tick([("seer", film, 6 * day, None) for film in winners]) if leaving == "un-likes" else run.tick(now_s=20 * day)
    said = [(alert["user"], alert["status"]) for alert in run.alerts if alert["kind"] == "perceptive"]
    assert said == [("seer", "firing"), ("seer", "resolved")]
    assert "seer" not in run.shown()


def short_lived(run, ticks):
    """Twenty new items a tick, rated by users who come and go. Faster ones get more links."""
    rng = np.random.default_rng(0)
    for tick in range(ticks):
        degrees = rng.integers(3, 9, 20)
        rows = [
            (f"u{tick + rng.integers(60)}", f"i{tick}-{n}", 100 * tick + 1 + 90 * k // degree, rng.integers(3, 6))
            for n, degree in enumerate(degrees.tolist())
            for k in range(degree)
        ]
        yield run.tick(rows, 100 * tick + 99)


def array_bytes(thing, seen):
    if id(thing) in seen:
        return 0
    seen[id(thing)] = thing
    if isinstance(thing, np.ndarray):
        return thing.nbytes
    parts = thing if isinstance(thing, tuple | list) else getattr(thing, "__dict__", {}).values()
    return 8 * len(parts) + sum(array_bytes(part, seen) for part in parts)


def test_memory_levels_off_under_retention_while_both_go_on_learning():
    run = Run(retain="2000s", awards=[(f"i{tick}-0", None) for tick in range(400)])
    sizes, rounds = [], []
    for tick, _ in enumerate(short_lived(run, 400), start=1):
        if tick in (130, 400):
            sizes.append([array_bytes(branch, {}) for branch in (run.perceptive, run.rising)])
            rounds.append([run.perceptive.describe(0)["model"]["lessons"], run.rising.describe(0)["learned"]])
    assert (np.array(sizes[1]) < 1.25 * np.array(sizes[0])).all()
    assert (np.array(rounds[1]) > 1.5 * np.array(rounds[0])).all()


def test_dropping_rows_changes_no_forecast_or_alert(monkeypatch):
    flags = {"retain": "300s", "horizon": "400s", "rising_probability": 0.15, "rising_per_day": 10_000}
    *_, run = short_lived(Run(**flags), 100)
    monkeypatch.setattr(ForecastStore, "compact", lambda _: None)
    *_, whole = short_lived(Run(**flags), 100)
    assert len(run.rising.item_shards[0].store) + 500 < len(whole.rising.item_shards[0].store)
    assert run.rising.describe(100) == whole.rising.describe(100)
    assert run.rising.describe(0)["learned"] > 1500  # though every item expired before its horizon had passed
    assert run.alerts == whole.alerts != []
