"""Forecasts and alerts as a replay gives them."""

from collections import Counter

import numpy as np
import orjson
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firstlight
from firstlight.operators.units import from_rfc3339
from tests.rising.support import HORIZON, HORIZON_S, Run, links_of, log_of, scouted_log

LOG = scouted_log()


def replay(log=LOG, **settings):
    return firstlight.replay(log, **{"rising": True, "horizon": HORIZON, "ticks": 12} | settings)


def rising_alerts(result, status="firing"):
    return [alert for alert in result.alert_records if (alert["kind"], alert["status"]) == ("rising_item", status)]


def average_precision(hits, scores):
    hits = hits[np.argsort(-scores, kind="stable")]
    return (np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean()


@pytest.fixture(scope="module")
def result():
    return replay()


@pytest.mark.parametrize("trigger_links", [2, 3, 6])
def test_each_item_is_forecast_once_at_its_trigger(trigger_links, tmp_path):
    replay(trigger_links=trigger_links, out=tmp_path)
    lines = [orjson.loads(line) for line in (tmp_path / "forecasts.jsonl").read_bytes().splitlines()]
    triggers = links_of(LOG).filter(pl.int_range(1, pl.len() + 1).over("item") == trigger_links)
    made = [(line["item"], from_rfc3339(line["timestamp"]) // 10**9) for line in lines]
    assert sorted(made) == sorted(triggers.select("item", "timestamp").rows())
    assert all(0 < line["probability"] < 1 for line in lines)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_order_of_rows_and_the_workers_do_not_matter(result, workers):
    other = replay(LOG.sample(fraction=1, shuffle=True, seed=workers), workers=workers)
    assert_frame_equal(other.forecasts, result.forecasts, check_exact=True)
    assert other.alert_records == result.alert_records


def test_ticks_matter_only_through_surprisal():
    nothing_is_popular = {"popular_fraction": 1e-9}
    few, many = replay(ticks=1, **nothing_is_popular), replay(ticks=40, **nothing_is_popular)
    assert_frame_equal(few.forecasts, many.forecasts, check_exact=True)
    assert [alert["id"] for alert in rising_alerts(few)] == [alert["id"] for alert in rising_alerts(many)] != []


def test_knowing_the_adopters_beats_speed():
    graded = Run().feed_daily(scouted_log(4000)).outcomes.drop_nulls("gained").tail(1200)
    hits = (graded["gained"] > graded["gained"].quantile(0.9)).to_numpy()
    by_speed = average_precision(hits, -graded["adoption_seconds"].to_numpy())
    assert average_precision(hits, graded["probability"].to_numpy()) > 1.25 * by_speed


def test_alerts_are_confident_and_name_the_adopters(result):
    links, alerts = links_of(LOG), rising_alerts(result)
    confident = result.forecasts.filter("trained", pl.col("probability") >= 0.5)
    assert sorted(alert["item"] for alert in alerts) == sorted(confident["item"]) != []
    for alert in alerts:
        own = links.filter(item=alert["item"])
        named = [(each["user"], from_rfc3339(each["timestamp"]) // 10**9) for each in alert["adopters"]]
        assert set(named) <= set(own.select("user", "timestamp").rows())
        assert [time for _, time in named] == own["timestamp"][:3].to_list()
    assert max(each["surprisal"] for alert in alerts for each in alert["adopters"]) > 3


def test_an_alert_resolves_with_its_outcome(result):
    links, resolved = links_of(LOG), rising_alerts(result, "resolved")
    closes = {alert["item"]: alert["closes"] for alert in rising_alerts(result)}
    assert {alert["item"]: alert["timestamp"] for alert in resolved} == {
        item: time for item, time in closes.items() if time <= result.summary["as_of"]
    }
    for alert in resolved:
        end_s = from_rfc3339(alert["timestamp"]) // 10**9
        gained = links.filter(item=alert["item"])["timestamp"].is_between(end_s - HORIZON_S, end_s, "right").sum()
        assert alert["gained"] == gained
    rose = [alert["gained"] for alert in resolved if alert["rose"]]
    assert len(rose) > len(resolved) / 2
    assert np.mean(rose) > np.mean([alert["gained"] for alert in resolved if not alert["rose"]])


def test_past_the_daily_number_only_likelier_items_alert():
    alerts = rising_alerts(replay(rising_probability=0.01, rising_per_day=2))
    made = [(from_rfc3339(alert["timestamp"]) // 10**9, alert["probability"]) for alert in alerts]
    for place, (time, probability) in enumerate(made):
        assert sum(other >= probability for then, other in made[:place] if then > time - 86_400) < 2
    assert 2 <= np.median(list(Counter(time // 86_400 for time, _ in made).values())) <= 4
    assert not rising_alerts(replay(rising_per_day=0))


def test_a_log_with_no_trigger(tmp_path):
    result = replay(log_of(("a", "x", 1_700_000_000), ("b", "x", 1_700_000_001)), out=tmp_path)
    assert (tmp_path / "forecasts.jsonl").read_bytes() == b""
    assert result.summary["rising"]["forecasts"] == 0


def test_a_short_log_says_that_the_model_is_untrained(caplog):
    result = replay(log_of(*((user, "x", f"2024-03-01T12:00:0{n}.25Z") for n, user in enumerate("abc"))))
    assert result.extra["forecasts"].select("timestamp", "trained").rows() == [("2024-03-01T12:00:02.25Z", False)]
    assert "A shorter --horizon" in caplog.text


@pytest.mark.parametrize("horizon", ["soon", "0d", "-3d", "", "30"])
def test_a_bad_horizon_is_refused(horizon):
    with pytest.raises(firstlight.FirstlightError, match="--horizon must be a duration"):
        replay(horizon=horizon)
