import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.operators.engine.ticks import Mode
from firstlight.state.perceptive import chance
from firstlight.state.perceptive.perceptibility import cutoff
from tests.perceptive import naive
from tests.perceptive.driver import Driver

USERS, ITEMS = [f"u{n}" for n in range(6)], [f"i{n}" for n in range(4)]
TIMES = st.integers(-10, 20)
EVENTS = st.tuples(st.sampled_from(USERS), st.sampled_from(ITEMS), TIMES, st.sampled_from([1, 4.5, 5, 5]))
AWARDS = st.tuples(st.sampled_from([*ITEMS, "never rated"]), st.none() | TIMES)
TICKS = st.tuples(st.lists(EVENTS, max_size=15), st.lists(AWARDS, max_size=2), st.integers(0, 6))


def measured(driver):
    return {user: (row["perceptibility"], row["before_award"]) for user, row in driver.table().items()}


@given(st.lists(TICKS, min_size=1, max_size=10), st.sampled_from([0.1, 0.3, 0.6, 1.0]))
def test_equals_the_naive_twin_after_every_batch(ticks, theta):
    driver, events, awards, now = Driver(theta=theta), [], [], -10
    for new_events, new_awards, wait in ticks:
        events, awards, now = events + new_events, awards + new_awards, now + wait
        driver.tick(new_events, new_awards, now, Mode.HOLD)
        assert measured(driver) == naive.perceptibility(events, awards, now, theta)


@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
def test_a_long_log_with_ties_and_repeats_equals_the_twin_in_any_order(order):
    rng = np.random.default_rng(1)
    columns = rng.zipf(1.3, 8000) % 300, rng.zipf(1.3, 8000) % 80, rng.integers(40, size=8000), rng.integers(3, 6, 8000)
    events = [(f"u{u}", f"i{i}", t, r) for u, i, t, r in zip(*(column.tolist() for column in columns), strict=True)]
    if order != "shuffled":
        events.sort(key=lambda event: event[2], reverse=order == "backwards")
    awards = [(f"i{item}", item) for item in range(0, 80, 3)]
    driver = Driver()
    for tick, end in enumerate(range(400, 8001, 400)):
        driver.tick(events[end - 400 : end], () if tick else awards, now_s=3 * tick)
        assert measured(driver) == naive.perceptibility(events[:end], awards, 3 * tick, 0.3)


def test_a_rating_becomes_early_as_the_item_lives_on():
    driver = Driver()
    driver.tick([("first", "film", 0, 3), ("fan", "film", 3, 5), ("later", "film", 9, 3)], [("film", None)])
    assert driver.table()["fan"]["perceptibility"] == 0
    driver.tick([("last", "film", 10, 3)])  # 3 is now exactly 0.3 of the lifespan
    assert driver.table()["fan"]["perceptibility"] == 1


def test_a_lifespan_longer_than_int64_nanoseconds():
    driver = Driver()
    events = [("a", "film", -(9 * 10**9), 5), ("b", "film", -(3 * 10**9), 5), ("c", "film", 9 * 10**9, 5)]
    driver.tick(events, [("film", None)])
    assert measured(driver) == {"a": (1, 0), "b": (0, 0), "c": (0, 0)}


def test_an_award_is_unknown_before_its_date_even_at_the_end(caplog):
    driver = Driver()
    driver.tick([("fan", "film", 10, 5), ("fan", "other", 99, 1)], [("film", 100)], last=True)
    assert measured(driver) == {"fan": (0, 0)}
    assert driver.branch.describe_item("film")["rewarded"] is False
    assert driver.status()["awards_pending"] == 1
    assert "dated after the last event" in caplog.text
    driver.tick(now_s=100)
    assert measured(driver) == {"fan": (1, 1)}
    assert driver.branch.describe_item("film")["awarded"] == "1970-01-01T00:01:40Z"


def test_awards_that_match_no_item_are_reported_and_not_counted(caplog):
    driver = Driver()
    driver.tick([("fan", "film", 10, 5)], [("film", None), ("flim", None)], last=True)
    assert driver.status()["unmatched_awards"] == ["flim"]
    assert driver.table()["fan"]["perceptibility"] == 1
    assert "match no rated item: 1, such as 'flim'" in caplog.text


def test_an_item_is_scored_by_its_first_ten_top_raters():
    fans = [f"fan{n}" for n in range(12)]
    events = [(fan, "winner", 0, 5) for fan in (*fans[:3], fans[11])]
    events += [(fan, "hopeful", 10 + n, 5) for n, fan in enumerate(fans)] + [("critic", "hopeful", 1, 4)]
    events += [(fan, "favourite", 30 - n, 5) for n, fan in enumerate(fans)]
    events += [(fan, "obscure", 5, 5) for fan in fans[:9]]
    driver = Driver()
    driver.tick(events, [("winner", None)], last=True)
    ranked = driver.branch.tables().extra["likely_winners"]
    assert ranked.select("item", "score").rows() == [("hopeful", 0.3), ("favourite", 0.2)]
    assert driver.branch.describe(1)["items"] == ranked.head(1).to_dicts()
    assert driver.branch.describe_item("obscure")["score"] is None


@pytest.mark.parametrize("rate", [0.002, 0.05, 0.6])
def test_the_exact_bootstrap_agrees_with_drawing(rate):
    rng = np.random.default_rng(0)
    degrees = rng.lognormal(3, 1.2, 300).astype(int) + 1
    hits = round(rate * degrees.sum())
    largest = rng.binomial(degrees, hits / degrees.sum(), (20_000, len(degrees))).max(axis=1)
    mean, quantile = chance.thresholds(degrees, hits, 0.99)
    assert mean == pytest.approx(largest.mean(), abs=4 * largest.std() / len(largest) ** 0.5)
    assert (largest <= quantile).mean() > 0.988
    assert (largest < quantile).mean() < 0.992


def test_the_top_share_is_not_cut_short_by_rounding():
    values = np.arange(100)
    assert np.count_nonzero(values > cutoff(values, 0.29)) == 29
