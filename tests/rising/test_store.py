"""The kernel against plain loops over the links that are strictly earlier."""

import math
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.links.events import EARLIEST_NS, LATEST_NS, SECOND_NS, Numbered
from firstlight.state.rising.features import MEASURES
from firstlight.state.rising.layout import MEAN
from firstlight.state.rising.store import ForecastStore

HORIZON = 10
_pairs = st.tuples(st.integers(0, 7), st.integers(0, 9))
logs = st.dictionaries(_pairs, st.integers(-20, 40), min_size=15).map(
    lambda times: sorted((time, user, item) for (user, item), time in times.items())
)


def folded(links, trigger_links=3, horizon_ns=HORIZON * SECOND_NS, unit_ns=SECOND_NS):
    store = ForecastStore(trigger_links, horizon_ns)
    store.reserve(8, 10)
    time, user, item = np.array(links, np.int64).T
    store.add(Numbered(user, item, time * unit_ns))
    return store


def naive_forecasts(links, trigger_links):
    for row, (now, _, item) in enumerate(links):
        first = [link for link in links[: row + 1] if link[2] == item]
        if len(first) == trigger_links:
            gained = sum(other == item and now < time <= now + HORIZON for time, _, other in links)
            yield item, first, gained


def earlier(links, now):
    return [link for link in links if link[0] < now]


def naive_record(links, forecasts, user, now):
    growths, excess = [], []
    for _, first, gained in forecasts:
        if first[-1][0] + HORIZON < now:
            growths.append(math.log1p(gained))
            if any(adopter == user for _, adopter, _ in first):
                excess.append(growths[-1] - statistics.fmean(growths))
    return sum(excess) / (len(excess) + 5)


def naive_measures(links, forecasts, first):
    born, now = first[0][0], first[-1][0]
    past = earlier(links, now)

    def times(user, before=now):
        return [time for time, other, _ in earlier(links, before) if other == user]

    def absence(user, at):
        return math.log((at - max(times(user, at))) / HORIZON + 1e-6) if times(user, at) else 1.0

    def mean(value):
        return statistics.fmean(value(user) for _, user, _ in first)

    def early_share(user):
        early = [sum(other[2] == item for other in past[:row]) < len(first) for row, (_, _, item) in enumerate(past)]
        own = [early[row] - statistics.fmean(early[: row + 1]) for row, link in enumerate(past) if link[1] == user]
        return sum(own) / (len(own) + 3)

    return {
        "speed": -math.log((now - born) / HORIZON + 1e-5),
        "speed_in_links": -math.log1p(len(past) - len(earlier(links, born))),
        "last_speed_in_links": -math.log1p(len(past) - len(earlier(links, first[-2][0]))),
        "last_within_30th": 1 / (1 + 30 * (now - first[-2][0]) / HORIZON),
        "youth": (len(earlier(links, born)) + 1) / (len(past) + 1),
        "pause": statistics.fmean(absence(user, time) for time, user, _ in first),
        "early_share": mean(early_share),
        "links": mean(lambda user: math.log1p(len(times(user)))),
        "record": mean(lambda user: naive_record(links, forecasts, user, now)),
        "idle": mean(lambda user: absence(user, now)),
        "tenure": mean(lambda user: math.log((now - min(times(user), default=now)) / HORIZON + 1e-3)),
        "activity": mean(lambda user: math.log1p(sum(math.exp((time - now) / HORIZON) for time in times(user)))),
    }


@given(logs, st.integers(2, 4))
def test_triggers_gains_and_evidence(links, trigger_links):
    store, expected = folded(links, trigger_links), list(naive_forecasts(links, trigger_links))
    assert store.forecasts[["item", "time_ns", "adoption_seconds", "gained"]].tolist() == [
        (item, first[-1][0] * SECOND_NS, first[-1][0] - first[0][0], gained) for item, first, gained in expected
    ]
    assert store.closed == sum(first[-1][0] + HORIZON < links[-1][0] for _, first, _ in expected)
    for evidence, (_, first, _) in zip(store.records.evidence, expected, strict=False):
        now = first[-1][0]
        assert evidence["links"].tolist() == [
            sum(link[1] == user for link in earlier(links, now)) for _, user, _ in first
        ]
        assert evidence["record"] == pytest.approx(
            [naive_record(links, expected, user, now) for _, user, _ in first], abs=1e-5
        )


@given(logs, st.integers(2, 4))
def test_measures(links, trigger_links):
    forecasts = list(naive_forecasts(links, trigger_links))
    rows = [naive_measures(links, forecasts, first) for _, first, _ in forecasts]
    means = dict(zip(MEASURES, folded(links, trigger_links).records.moments[MEAN], strict=True))
    for name in rows[0] if rows else ():
        assert means[name] == pytest.approx(statistics.fmean(row[name] for row in rows), abs=1e-4), name


@given(logs)
def test_features_do_not_depend_on_the_unit_of_time(links):
    in_seconds, in_hours = folded(links), folded(links, horizon_ns=3600 * HORIZON * SECOND_NS, unit_ns=3600 * SECOND_NS)
    count = len(in_seconds)
    np.testing.assert_allclose(in_seconds.features(0, count), in_hours.features(0, count), atol=1e-3)


def test_the_ends_of_time_do_not_overflow():
    store = folded([(EARLIEST_NS + 1, 0, 0), (0, 1, 0), (LATEST_NS - 2, 2, 0), (LATEST_NS - 1, 3, 0)], unit_ns=1)
    (forecast,) = store.forecasts
    assert forecast["adoption_seconds"] == pytest.approx(2**64 / SECOND_NS)
    assert (forecast["closes_ns"], forecast["gained"]) == (LATEST_NS, 1)
    assert np.isfinite(store.records.moments).all()


def test_features_are_dropped_once_learned_from():
    store, sizes = ForecastStore(2, SECOND_NS), []
    store.reserve(2, 20_000)
    for first in range(0, 20_000, 100):
        item = np.repeat(np.arange(first, first + 100), 2)
        store.add(Numbered(np.tile([0, 1], 100), item, item * SECOND_NS))
        store.learned = store.closed
        sizes.append(len(store.records.features))
    assert len(store) == 20_000
    assert max(sizes) < 1000
