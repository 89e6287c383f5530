"""The kernels, on any number of shards, against plain loops over the links that are strictly earlier."""

import math
import statistics

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstlight.operators.rising.model import rank_spans, share_in_top
from firstlight.state.ids.interner import Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.ids.tie_break import tie_hashes
from firstlight.state.links.events import EARLIEST_NS, LATEST_NS, SECOND_NS, Numbered
from firstlight.state.rising.fading import fading, rough_log
from firstlight.state.rising.features import MEASURES
from firstlight.state.rising.items import ForecastStore
from firstlight.state.rising.peers import Peers
from firstlight.state.rising.usual import Usual
from tests.rising.support import Run, log_of

HORIZON = 10  # seconds, so that each timestamp is a period of its own
NAMES = Interner()
NAMES.intern(Texts.of(map(str, range(10))))


def in_order(times):
    user, item = np.array(list(times)).T
    hashes = dict(zip(times, tie_hashes(NAMES, user, NAMES, item).tolist(), strict=True))
    return [(times[pair], *map(str, pair)) for pair in sorted(times, key=lambda pair: (times[pair], hashes[pair]))]


logs = st.dictionaries(st.tuples(st.integers(0, 7), st.integers(0, 9)), st.integers(-20, 40), min_size=15).map(in_order)


def folded(links, trigger_links=3, shards=1, unit_s=1):
    run = Run(shards=shards, trigger_links=trigger_links, horizon=f"{HORIZON * unit_s}s")
    for part in earlier(links, 10), links[len(earlier(links, 10)) :]:
        if part:
            run.feed(log_of(*sorted((user, item, time * unit_s) for time, user, item in part)))
    return run


def mean_measures(run):
    return dict(zip(MEASURES, run.branch._learning._scaling.moments[0], strict=True))


def naive_forecasts(links, trigger_links):
    for row, (now, _, item) in enumerate(links):
        first = [link for link in links[: row + 1] if link[2] == item]
        if len(first) == trigger_links:
            gained = sum(other == item and now < time <= now + HORIZON for time, _, other in links)
            yield item, first, gained


def earlier(links, now):
    return [link for link in links if link[0] < now]


def above_usual(value, time, values):
    """`values` have their times."""
    usual = [other for then, other in values if then < time]
    return value - statistics.fmean(usual) if usual else 0.0


def naive_record(forecasts, user, now):
    growths = [(first[-1][0], math.log1p(gained)) for _, first, gained in forecasts]
    excess = [
        above_usual(math.log1p(gained), first[-1][0], growths)
        for _, first, gained in forecasts
        if first[-1][0] + HORIZON < now and any(adopter == user for _, adopter, _ in first)
    ]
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

    def taste(of_ages):
        """From the ages of the earlier links of each link's item."""
        ages = [[(time - then) / HORIZON for then, _, x in earlier(past, time) if x == item] for time, _, item in past]
        values = [(link[0], of_ages(own)) for link, own in zip(past, ages, strict=True)]
        excess = [(link[1], above_usual(value, time, values)) for link, (time, value) in zip(past, values, strict=True)]
        return mean(lambda user: sum(value for other, value in excess if other == user) / (len(times(user)) + 3))

    follows = []
    for item in {link[2] for link in past}:
        own = [link for link in past if link[2] == item]
        follows += [own[n - 1][1] for n in range(1, min(len(own), 8)) if own[n - 1][0] < own[n][0]]

    def followed(user):
        return (follows.count(user) - len(times(user)) * len(follows) / (len(past) + 1)) / (len(times(user)) + 5)

    return {
        "speed": -math.log((now - born) / HORIZON + 1e-5),
        "speed_in_links": -math.log1p(len(past) - len(earlier(links, born))),
        "last_speed_in_links": -math.log1p(len(past) - len(earlier(links, first[-2][0]))),
        "last_within_30th": 1 / (1 + 30 * (now - first[-2][0]) / HORIZON),
        "youth": (len(earlier(links, born)) + 1) / (len(past) + 1),
        "pause": statistics.fmean(absence(user, time) for time, user, _ in first),
        "early_share": taste(lambda ages: len(ages) < len(first)),
        "item_degree": taste(lambda ages: math.log1p(len(ages))),
        "item_heat": taste(lambda ages: math.log1p(sum(math.exp(-age) for age in ages))),
        "links": mean(lambda user: math.log1p(len(times(user)))),
        "record": mean(lambda user: naive_record(forecasts, user, now)),
        "followed": mean(followed),
        "idle": mean(lambda user: absence(user, now)),
        "tenure": mean(lambda user: math.log((now - min(times(user), default=now)) / HORIZON + 1e-3)),
        "activity": mean(lambda user: math.log1p(sum(math.exp((time - now) / HORIZON) for time in times(user)))),
    }


@settings(max_examples=40)
@given(logs, st.integers(2, 4), st.integers(1, 3))
def test_triggers_gains_evidence_and_measures(links, trigger_links, shards):
    run, forecasts = folded(links, trigger_links, shards), list(naive_forecasts(links, trigger_links))
    assert run.branch.describe(0)["forecasts"] == len(forecasts)
    for item, first, gained in forecasts:
        made, now = run.branch.describe_item(item), first[-1][0]
        assert (made["adoption_seconds"], made["gained"]) == (now - first[0][0], gained)
        assert made["open"] == (now + HORIZON > links[-1][0])
        for adopter, (_, user, _) in zip(made["adopters"], first, strict=True):
            assert (adopter["user"], adopter["links"]) == (user, sum(x[1] == user for x in earlier(links, now)))
            assert adopter["record"] == pytest.approx(math.exp(naive_record(forecasts, user, now)), abs=2e-3)
    rows, means = [naive_measures(links, forecasts, first) for _, first, _ in forecasts], mean_measures(run)
    for name in rows[0] if rows else ():
        assert means[name] == pytest.approx(statistics.fmean(row[name] for row in rows), abs=2e-3), name


@settings(max_examples=10)
@given(logs)
def test_measures_do_not_depend_on_the_unit_of_time(links):
    assert mean_measures(folded(links)) == pytest.approx(mean_measures(folded(links, unit_s=3600)), abs=1e-3)


def test_the_ends_of_time_do_not_overflow():
    store, times_ns = ForecastStore(3, SECOND_NS), np.array([EARLIEST_NS + 1, 0, LATEST_NS - 2, LATEST_NS - 1])
    store.reserve(1)
    added = store.add(Numbered(np.arange(4), np.zeros(4), times_ns), NAMES, NAMES)
    (forecast,) = store.forecasts
    assert forecast["adoption_seconds"] == pytest.approx(2**64 / SECOND_NS)
    assert (forecast["closes_ns"], forecast["gained"]) == (LATEST_NS, 1)
    assert Usual(SECOND_NS).advance([added.sums])["links"].tolist() == [0, 1, 2]


def test_the_quick_logarithm_and_exponential():
    both = numba.njit(lambda value: (rough_log(value), fading(value)))
    for value in np.geomspace(1e-6, 1e9, 2000, dtype=np.float32):
        assert both(value) == (pytest.approx(math.log(value), abs=2e-4), pytest.approx(math.exp(-value), abs=1e-5))
    assert (both(np.float32(0))[1], both(np.float32(1))[0]) == (1, 0)


@pytest.mark.parametrize("mean", [0.05, 3, 500])
def test_an_item_rose_if_it_is_in_the_top_tenth_of_the_thousand_up_to_it(mean):
    gained, peers = np.random.default_rng(0).poisson(mean, 2500), Peers()
    for rows in np.split(np.arange(2500), [1, 7, 7, 1200]):
        bars = peers.advance(rows, gained[rows])
        rose = gained[rows] >= bars["gained"][np.searchsorted(bars["after_ns"], rows) - 1]
        shares = [share_in_top(*rank_spans(gained[n], np.sort(gained[max(n - 999, 0) : n + 1]))) for n in rows]
        assert rose.tolist() == [share >= 0.5 - 1e-9 for share in shares]
