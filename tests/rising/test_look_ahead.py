"""Cutting a log leaves every earlier forecast, and the alerts of every earlier tick, as they were."""

import functools

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import firstlight
from tests.rising.support import DAY_S, HORIZON, scouted_log

LOG = scouted_log()
TICK_DAYS = [2, 9]  # shorter and longer than the horizon


def replay(log, tick_days):
    return firstlight.replay(log, rising=True, horizon=HORIZON, every=f"{tick_days}d", popular_fraction=0.05)


@functools.cache
def whole(tick_days):
    return replay(LOG, tick_days)


def seconds(forecasts):
    return forecasts["timestamp"].dt.epoch("s")


def up_to(cut_s, result):
    return result.forecasts.filter(seconds(result.forecasts) <= cut_s).drop("gained", "rose")


def assert_past_unchanged(log, cut_s, tick_days):
    before, after = whole(tick_days), replay(log, tick_days)
    assert_frame_equal(up_to(cut_s, after), up_to(cut_s, before), check_exact=True)

    tick_of = -(-LOG["timestamp"] // (tick_days * DAY_S))
    finished = tick_of.filter(tick_of < -(-cut_s // (tick_days * DAY_S))).n_unique()
    earlier = [[alert for alert in each.alert_records if alert["tick"] <= finished] for each in (before, after)]
    assert earlier[0] == earlier[1]


@pytest.mark.parametrize("tick_days", TICK_DAYS)
def test_the_log_has_something_to_leak(tick_days):
    result = whole(tick_days)
    kinds = {
        (alert["kind"], alert["status"])
        for alert in result.alert_records
        if alert["tick"] < result.summary["ticks"] - 1
    }
    assert kinds >= {
        ("discoverer", "firing"),
        ("pick", "firing"),
        ("rising_item", "firing"),
        ("rising_item", "resolved"),
    }
    assert result.forecasts["trained"].mean() > 0.5


@settings(max_examples=15)
@given(st.integers(LOG["timestamp"].min(), LOG["timestamp"].max()), st.sampled_from(TICK_DAYS))
def test_a_cut_at_any_time(cut_s, tick_days):
    log = LOG.filter(pl.col("timestamp") <= cut_s)
    assert_past_unchanged(log, log["timestamp"].max(), tick_days)


@settings(max_examples=25)
@given(st.floats(0, 1, exclude_max=True), st.sampled_from(TICK_DAYS))
def test_a_cut_just_after_a_triggering_link(share, tick_days):
    triggers = seconds(whole(tick_days).forecasts)
    cut_s = triggers[int(share * len(triggers))]
    assert_past_unchanged(LOG.filter(pl.col("timestamp") <= cut_s), cut_s, tick_days)


@settings(max_examples=8)
@given(st.integers(len(LOG) // 3, len(LOG) - 100), st.sampled_from(TICK_DAYS))
def test_another_future(row, tick_days):
    cut_s = LOG["timestamp"][row]
    future = pl.col("timestamp") > cut_s
    log = LOG.with_columns(
        pl.when(future).then(pl.col(name).shuffle(seed=row)).otherwise(name) for name in ("user", "item")
    )
    assert_past_unchanged(log, cut_s, tick_days)


def test_links_tied_with_a_trigger_are_not_seen():
    before = whole(2).forecasts.drop("gained", "rose")
    forecast = before.filter("trained")[100]
    cut_s = seconds(forecast).item()
    log = LOG.filter(pl.col("timestamp") <= cut_s)
    adopters = log.filter(item=forecast["item"].item())["user"].unique()
    crowd = pl.DataFrame([(user, f"new-{n}", cut_s) for user in adopters for n in range(20)], LOG.schema, orient="row")
    after = replay(pl.concat([log, crowd]), 2).forecasts.drop("gained", "rose")
    assert_frame_equal(after.filter(item=forecast["item"].item()), forecast, check_exact=True)
