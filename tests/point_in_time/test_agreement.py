"""Features do not look ahead, and are what a `Detector` would have said."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firstlight
from firstlight import Detector
from tests.core.logs import START_S

EXACT = pl.col("^user_(links|early_links|discoveries|surprisal)$", "^item_.*$", "adopters_mean_surprisal")
GRADED = pl.col("^user_(growth_evidence|graded_links|outgrowth|alerting)$", "evidence_as_of")
SETTINGS = [{}, {"min_rating": 3}, {"window": "9min"}, {"retain": "3min"}, {"window": "4min", "retain": "6min"}]


def tangle(seed, events=260):
    """Few ids and times, so that it is full of repeats, ties, un-likes and returns."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "user": rng.integers(0, 9, events),
            "item": rng.zipf(1.4, events) % 14,
            "timestamp": START_S + 60 * rng.integers(0, 24, events),
            "rating": rng.integers(2, 6, events),
            "type": rng.choice(["like", "unlike"], events, p=[0.75, 0.25] if seed % 3 else [1, 0]),
        }
    )


def before(log, time):
    return log.filter(pl.col("timestamp") < time)


@pytest.fixture(scope="module")
def log():
    pace = {"items_per_step": 2, "lifetime": 100, "min_activity": 0.01, "max_activity": 0.06, "warm_up": 100}
    log = firstlight.simulate(users=400, fitness_users=40, steps=2400, seed=1, **pace).log
    return log.with_columns(pl.col("timestamp") // 600 * 600)


@pytest.mark.parametrize("seed", range(15))
def test_counts_are_exact_at_every_instant(seed):
    log, settings = tangle(seed), SETTINGS[seed % 5] | {"popular_fraction": 0.3, "early_count": 1 + seed % 4}
    frame = pl.DataFrame({"item": range(15)}).with_columns(user=pl.col("item") % 10)
    frame = frame.join(log.select(pl.col("timestamp").unique() + 60), how="cross")
    found, detector = firstlight.features(log, frame, **settings), Detector(**settings)
    assert found["user_discoveries"].max() > 0
    for (time,), rows in sorted(found.partition_by("timestamp", as_dict=True).items()):
        detector.add_table(log.filter(timestamp=time - 60))
        assert_frame_equal(rows.select(EXACT), detector.features(rows.select(frame.columns)).select(EXACT))


def test_a_row_is_what_a_new_detector_says_of_the_same_past(log):
    frame = log.sample(4, seed=0).select("timestamp").join(log.sample(60, seed=1).drop("timestamp"), how="cross")
    found = firstlight.features(log, frame, staleness=0)
    assert found["user_growth_evidence"].max() > 0
    for (time,), rows in found.partition_by("timestamp", as_dict=True).items():
        detector = Detector()
        detector.add_table(before(log, time))
        for row in rows.iter_rows(named=True):
            if user := detector.user(row["user"]):
                names = "links", "early_links", "discoveries", "surprisal", "growth_evidence", "outgrowth"
                assert [row[f"user_{name}"] for name in names] == pytest.approx([user[name] for name in names])
            item = detector.item(row["item"]) or {"degree": 0, "popular": False, "early_adopters": []}
            evidence = [adopter["growth_evidence"] for adopter in item["early_adopters"]]
            assert (row["user_links"] > 0, row["item_degree"]) == (bool(user), item["degree"])
            assert row["item_popular"] == item["popular"]
            assert row["adopters_max_growth_evidence"] == pytest.approx(max(evidence, default=None))


def test_evidence_alerts_and_forecasts_are_those_of_a_detector_fed_at_the_same_moments(log):
    settings = {"rising": True, "horizon": "2d"}
    found = firstlight.features(log, log, staleness="25%", **settings).drop_nulls("evidence_as_of")
    assert found["user_alerting"].any() and found["item_forecast"].n_unique() > 100
    detector, fed, earlier = Detector(**settings), 0, found.clear()
    for (as_of,), rows in sorted(found.partition_by("evidence_as_of", as_dict=True).items()):
        detector.add_table(log.filter(pl.col("timestamp").is_between(fed, fed := as_of.timestamp(), "right")))
        assert_frame_equal(rows.select(GRADED), detector.features(rows.select(log.columns)).select(GRADED))
        assert detector.features(earlier.select(log.columns))["item_forecast"].equals(earlier["item_forecast"])
        earlier = rows.filter(pl.col("item_degree") >= 3)


@pytest.mark.parametrize("seed", range(5))
def test_cutting_the_log_changes_no_earlier_row(log, seed):
    rng = np.random.default_rng(seed)
    settings = [{}, {"staleness": "3d"}, {"retain": "20d"}, {"window": "40d", "staleness": "30%"}, {}][seed]
    settings |= {"rising": True, "horizon": "2d", "staleness": settings.get("staleness", "20%")}
    log = log.with_columns(type=pl.lit("like"))
    if seed >= 3:
        undone = log.tail(-len(log) // 3).sample(fraction=0.1, seed=seed)
        later = pl.col("timestamp") + pl.Series(600 * rng.integers(0, 200, len(undone)))
        log = pl.concat([log, undone.with_columns(later, type=pl.lit("unlike")), undone.with_columns(later + 36_000)])
    if seed == 1:  # items get their categories late
        category = pl.when(pl.int_range(pl.len()).over("item") > 3).then(pl.col("item").str.tail(1) < "5")
        log, settings = log.with_columns(kind=category.cast(str)), settings | {"category": "kind"}
    log = log.sample(fraction=1, shuffle=True, seed=seed)
    whole = firstlight.features(log, log, **settings)
    assert whole["user_growth_evidence"].max() > 0 and whole["item_forecast"].is_not_null().any()
    for cut in rng.choice(log["timestamp"], 2):
        rows = whole.filter(pl.col("timestamp") <= cut).sample(fraction=0.5, seed=seed)
        found = firstlight.features(before(log, cut), rows.select(log.columns), **settings)
        assert_frame_equal(found, rows, check_exact=True)


@pytest.mark.parametrize(("staleness", "share"), [(None, 0.05), ("20%", 0.2)])
def test_evidence_trails_by_no_more_than_the_stated_share(log, staleness, share):
    found, times = firstlight.features(log, log, staleness=staleness), log["timestamp"].sort()
    past = np.searchsorted(times, found["timestamp"])
    scored = np.searchsorted(times, found["evidence_as_of"].dt.epoch("s").fill_null(0), "right")
    assert (scored <= past).all() and (past - scored <= np.maximum(share * scored, 20)).all()
    assert (past - scored).max() > share * len(log) / 2


def test_with_a_duration_evidence_is_as_of_its_last_multiple(log):
    found, times = firstlight.features(log, log, staleness="7d"), log["timestamp"].sort()
    scored = np.searchsorted(times, found["evidence_as_of"].dt.epoch("s").fill_null(0), "right")
    assert (scored == np.searchsorted(times, found["timestamp"] // 604_800 * 604_800)).all()
