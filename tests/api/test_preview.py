"""A question that is answered without a tick must get the answer that the tick would give."""

import itertools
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
FORGOTTEN, IGNORED = "user-3", "user-7"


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


def bursts(rows, history, rng):
    """A few of the log's events and then some odd ones, each with its method's name; and whom to ask about after."""
    for start in range(0, len(rows), 5):
        (user, item, now, _), (old_user, old_item, then, _) = rows[start + 4], rng.choice(history)
        liked_again = [("remove", old_user, old_item, now), ("add", old_user, old_item, now + 1), ("flush",)]
        odd = [
            [("add", f"newcomer-{start}", item, now)],
            [("add", user, f"novelty-{start}-{number}", now) for number in range(40)],
            [("add", user, old_item, now)],
            [("add", user, old_item, then)],
            [("add", old_user, item, now)],
            [("add", old_user, old_item, rng.choice([now, then, then - 10**6]))],
            [("add", user, old_item, now), ("add", user, old_item, then - 10**6)],
            [("add", f"newcomer-{number}", old_item, now) for number in range(4)],
            [*liked_again, ("add", old_user, old_item, now + 2)],
            [("add", rng.choice([FORGOTTEN, IGNORED]), item, rng.choice([now, then]))],
        ]
        calls = [*(("add", *row[:3]) for row in rows[start : start + 5]), *rng.choice(odd)]
        yield calls, [user, old_user, rng.choice([calls[-1][1], "nobody"])]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_rating": 4, "ignore_user": [IGNORED], "popular_fraction": 0.1, "catalog": True},
        {"rule": "adjusted", "early_count": 12, "popular_fraction": 0.3},
        {"rule": "paper"},
    ],
    ids=str,
)
def test_answers_are_those_of_a_tick(simulated, options, ticks):
    if options.get("catalog"):
        options = options | {"catalog": simulated.select(pl.col("item").unique()).with_columns(category=pl.lit("all"))}
    rng, detector = random.Random(1), Detector(max_wait=None, **options)
    history, latest = simulated.head(-1000), simulated.tail(1000)
    detector.add_table(history)
    detector.forget(users=[FORGOTTEN])
    assert detector.status()["alerting"] or options["early_count"] > detector.status()["cutoff"]
    previewed = 0
    for calls, asked in bursts(latest.rows(), history.rows(), rng):
        for method, *event in calls:
            getattr(detector, method)(*event, *[rng.choice([3, 4, 5.0])] * (method == "add"))
        rng.shuffle(asked)
        before = len(ticks)
        rows, whole = detector.scores(asked), detector.user(asked[0])
        previewed += len(ticks) == before
        detector.flush()
        assert rows == detector.scores([*asked, *range(200)])  # so many are looked up as columns
        assert whole == detector.user(asked[0])
    assert previewed > 25


def test_a_users_evidence_follows_the_events_that_bear_on_it(simulated):
    detector, now, long_ago = Detector(max_wait=None), simulated["timestamp"].max(), simulated["timestamp"][20_000]
    detector.add_table(simulated)
    detector.add("first", "first", now)  # which shows the unit of times
    star = next(row["user"] for row in detector.top_users() if row["alerting"])
    hit = detector.user(star)["evidence"]["items"][0]["item"]
    for user, events in (
        (star, [("newcomer", hit, now)]),  # which has grown
        (star, [(star, "brand-new", now)]),  # a pick
        ("user-100", [("user-100", "dug-up", long_ago)]),  # a link that has a grade at once
        ("latecomer", [("latecomer", hit, now), ("latecomer", hit, simulated["timestamp"].min())]),
    ):
        for event in events:
            detector.add(*event)
        answer = detector.user(user)
        detector.flush()
        assert answer == detector.user(user)


def test_an_alert_opens_and_closes_with_the_event_that_takes_it_over_its_bar(log):
    """Links to items that are popular already lower their user's surprisal, and raise everyone else's."""
    detector, seconds = Detector(max_wait=None, rule="paper"), log["timestamp"].max()
    detector.add_table(log)
    crowded = log["item"].value_counts().top_k(50, by=["count", "item"])["item"].to_list()
    middling = log["item"].value_counts().filter(pl.col("count").is_between(5, detector.status()["cutoff"] - 2))
    user, items = detector.top_users(1)[0]["user"], iter(middling["item"].sort())
    while (answer := detector.user(user))["alerting"]:
        assert answer["surprisal"] > answer["conditions"][0]["holds_at"]
        detector.add(user, next(items), seconds)
    for number in itertools.count():
        detector.add(f"crowd-{number // 50}", crowded[number % 50], seconds)
        if (row := detector.scores([user])[user])["discoverer"]:
            break
    assert row["alerting"]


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
