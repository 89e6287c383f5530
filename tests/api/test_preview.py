"""A question that is answered without a tick must get the answer that the tick would give."""

import random
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import firstlight
from firstlight import Detector
from firstlight.embedding.intake import ValueReader
from firstlight.embedding.scorer import Scorer, embedded_settings

NOON = 1_700_049_600


@pytest.fixture(scope="module")
def simulated():
    model = {"users": 300, "fitness_users": 20, "steps": 2000, "max_activity": 0.15, "lifetime": 100, "warm_up": 100}
    return firstlight.simulate(seed=1, **model).log.select("user", "item", "timestamp", rating=pl.lit(5))


@pytest.fixture
def ticks(monkeypatch):
    """Grows by one with each tick."""
    made, advance = [], Scorer.advance
    monkeypatch.setattr(Scorer, "advance", lambda *given, **named: made.append(1) or advance(*given, **named))
    return made


def disordered(rows, history, rng):
    """With new ids, repeats, ties, late events, low ratings and the odd removal. Each comes with its method's name."""
    for number, (user, item, seconds, _) in enumerate(rows):
        old_user, old_item, old_seconds, _ = rng.choice(history)
        near_user, near_item, near_seconds, _ = rows[max(number - rng.randrange(40), 0)]
        odd = [
            (f"newcomer-{rng.randrange(200)}", item, seconds),
            (user, f"novelty-{number // 30}", seconds),
            (old_user, old_item, seconds),
            (near_user, near_item, seconds - rng.randrange(2) * 86_400),
            (user, near_item, near_seconds),
            (user, old_item, seconds),
            (user, old_item, old_seconds),
        ]
        yield "add", (*(rng.choice(odd) if rng.random() < 0.4 else (user, item, seconds)), rng.choice([3, 4, 5, 5.0]))
        if rng.random() < 0.004:
            yield "remove", (old_user, old_item, seconds)
            yield "add", (old_user, old_item, seconds + 1, 5)
            history += [(old_user, old_item, seconds, 5)] * 1000  # so that it is liked yet again


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_rating": 4, "ignore_user": ["user-7"], "popular_fraction": 0.1, "catalog": True},
        {"rule": "adjusted", "early_count": 12, "popular_fraction": 0.3},
        {"rule": "paper"},
    ],
    ids=str,
)
def test_answers_are_those_of_a_tick(simulated, options, ticks):
    if options.get("catalog"):
        options = options | {"catalog": simulated.select(pl.col("item").unique()).with_columns(category=pl.lit("all"))}
    rng, detector = random.Random(1), Detector(max_wait=None, **options)
    history, rows = simulated.head(-2500), simulated.tail(2500).rows()
    detector.add_table(history)
    detector.forget(users=["user-3"])
    assert detector.status()["alerting"] or options["early_count"] > detector.status()["cutoff"]
    recent, previewed = [], 0
    for method, event in disordered(rows, history.rows(), rng):
        getattr(detector, method)(*event)
        recent.append(event[0])
        if rng.random() < 0.88:
            continue
        before, others = len(ticks), [f"user-{rng.randrange(300)}", "user-3", "nobody"]
        asked = [*recent[-2:], *others[: rng.randrange(4)]]
        rng.shuffle(asked)
        answers = [(detector.scores([user]), detector.user(user)) for user in asked]
        if len(ticks) == before:
            previewed += 1
            detector.flush()
            crowd = [*asked, *map(str, range(200))]  # so many are looked up as columns
            rows_now = detector.scores(crowd)
            expected = [({user: rows_now[user]} if user in rows_now else {}, detector.user(user)) for user in asked]
            assert answers == expected
    assert previewed > 50


def test_asking_after_each_event_seldom_ticks_and_loses_no_alert(simulated, ticks):
    detector, history, latest = Detector(max_wait=None), simulated.head(-1000), simulated.tail(1000)
    alerts, links = detector.add_table(history), dict(history.unique(["user", "item"])["user"].value_counts().rows())
    for user, item, seconds, _ in latest.iter_rows():
        alerts += detector.add(user, item, seconds)
        links[user] = links.get(user, 0) + 1
        assert detector.scores([user])[user]["links"] == links[user]
    assert len(ticks) < len(latest) / 3
    standing = {each["user"]: each["status"] for each in alerts + detector.flush() if each["kind"] == "discoverer"}
    alerting = detector.top_users(400, "alerting")
    assert {user for user in standing if standing[user] == "firing"} == {x["user"] for x in alerting if x["alerting"]}


_MOMENTS = st.datetimes(
    datetime(1960, 1, 1), datetime(2300, 1, 1), timezones=st.sampled_from([None, UTC, timezone(timedelta(hours=-9.5))])
)
_NUMBERS = st.integers(NOON - 10, NOON) | st.integers() | st.floats(NOON - 10, NOON) | st.floats()
_TIMES = _NUMBERS | _NUMBERS.map(str) | _MOMENTS | _MOMENTS.map(str) | _MOMENTS.map(datetime.isoformat)
_IDS = st.integers() | st.sampled_from(["a", " a ", "é", "", "\n", "x" * 9000, None, 4.0, True])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(_IDS, _TIMES, st.sampled_from([4, 3.9, 10**40, float("nan"), None, "4"]))
def test_a_plain_event_is_the_one_that_a_batch_makes(user, when, rating):
    reader = ValueReader(embedded_settings({"min_rating": 4}))
    reader.of_tuples([("first", "item", NOON, 4)])
    assert reader.plain(("second", 7, NOON, 4)) == ("second", "7", NOON * 10**9, 4)
    for row in (user, "item", NOON, rating), ("user", "item", when, 4):
        if plain := reader.plain(row):
            events = reader.of_tuples([row]).events
            assert plain[:3] == (*events.user.to_list(), *events.item.to_list(), *events.time_ns.tolist())
            assert [plain.rating] == pytest.approx(events.rating.tolist())
