"""Restarts, catching up, disorder and look-ups, with ticks made by hand."""

import msgspec
import numpy as np
import orjson
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from firstlight.operators.branches import saving
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.rising import saved
from firstlight.operators.settings import ScoringSettings
from tests.rising.support import DAY_S, HORIZON_S, Run, days, log_of, scouted_log

LOG = scouted_log()
MIDDLE_S = (LOG["timestamp"].min() // DAY_S + 40) * DAY_S
PAST, FUTURE = LOG.filter(pl.col("timestamp") < MIDDLE_S), LOG.filter(pl.col("timestamp") >= MIDDLE_S)
NO_SURPRISAL = ScoringSettings(popular_fraction=1e-9)


@pytest.fixture(scope="module")
def unbroken():
    return Run().feed_daily(LOG)


@pytest.fixture(scope="module")
def stopped():
    return Run().feed_daily(PAST)


def assert_same_forecasts(run, other):
    assert_frame_equal(*(each.outcomes.drop("surprisal", "alerted") for each in (run, other)), check_exact=True)


def test_a_restart_changes_nothing(unbroken, stopped):
    run = stopped.restarted(PAST).feed().feed_daily(FUTURE)
    assert_frame_equal(run.outcomes, unbroken.outcomes, check_exact=True)
    assert run.alerts == unbroken.alerts != []


def test_a_pending_horizon_closes_after_a_restart_though_its_item_never_returns(stopped):
    before = stopped.branch.describe(0)
    assert before["pending"] > 32
    assert before["alerting"] > 0
    run = stopped.restarted(PAST).feed(log_of(("someone", "else", MIDDLE_S + HORIZON_S)))
    after = run.branch.describe(0)
    assert (after["pending"], after["alerting"]) == (0, 0)
    assert after["learned"] > before["learned"]
    assert [alert["status"] for alert in run.alerts[len(stopped.alerts) :]] == ["resolved"] * before["alerting"]


def test_alerts_sent_after_the_last_checkpoint_are_not_repeated(unbroken, stopped):
    crashed = Run().feed_daily(PAST).feed_daily(pl.concat(days(FUTURE)[:6]))
    assert len(crashed.alerts) > len(stopped.alerts)
    crashed.now_ns = stopped.now_ns
    run = crashed.restarted(PAST, stopped.branch.save()).feed().feed_daily(FUTURE)
    assert run.alerts == unbroken.alerts


def test_a_save_before_the_stored_events_are_folded_loses_nothing(stopped):
    assert stopped.restarted(PAST).branch.save() == stopped.branch.save()


def test_a_save_is_bounded_and_the_horizons_it_leaves_out_still_teach(unbroken, stopped, monkeypatch):
    monkeypatch.setattr(saved, "MOST_FORECASTS", 10)
    assert len(stopped.branch.save()) < 12_000
    run = stopped.restarted(PAST).feed().feed_daily(FUTURE)
    assert len(run.outcomes) == len(unbroken.outcomes) - len(stopped.outcomes) + 10
    assert run.branch.describe(0)["learned"] == unbroken.branch.describe(0)["learned"]


def edited(**changes):
    def edit(model):
        return saved.encode(msgspec.structs.replace(saving.load(model, "forecasts", saved.SavedForecasts), **changes))

    return edit


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model: b"",
        lambda model: model[:-7],
        lambda model: msgspec.msgpack.encode(msgspec.msgpack.decode(model) | {"format": 99}),
        lambda model: model[:-40] + bytes([model[-40] ^ 1]) + model[-39:],
        edited(forecasts=b"odd"),
        edited(moments=[[1.0]]),
        edited(scale=b"odd"),
        edited(model={"precision": [[0.0]]}),
    ],
    ids=["empty", "cut", "newer", "flipped", "forecasts", "moments", "scale", "model"],
)
def test_an_unusable_save_is_learned_again(stopped, spoil, caplog):
    run = stopped.restarted(PAST, spoil(stopped.branch.save())).feed()
    assert "will be rebuilt" in caplog.text
    assert_same_forecasts(run, Run(scoring=NO_SURPRISAL).feed(PAST))


def test_a_model_of_format_1_opens(stopped):
    def as_format_1(model):
        plain = msgspec.msgpack.decode(msgspec.msgpack.decode(model)["parts"]["forecasts"][1])
        del plain["model"]["agreement_variance"], plain["scale"]
        return msgspec.msgpack.encode({"version": 1} | plain)

    run = stopped.restarted(PAST, as_format_1(stopped.branch.save())).feed()
    assert_frame_equal(run.outcomes, stopped.outcomes, check_exact=True)


def test_a_model_from_ahead_of_the_clock_is_learned_again(stopped, caplog):
    run = stopped.restarted(PAST, edited(clock_ns=2**62)(stopped.branch.save())).feed()
    assert "clock was set back" in caplog.text
    assert_same_forecasts(run, Run(scoring=NO_SURPRISAL).feed(PAST))


def test_another_horizon_is_learned_again(stopped, caplog):
    run = stopped.restarted(PAST, horizon="1d").feed()
    assert "other settings" in caplog.text
    assert_same_forecasts(run, Run(scoring=NO_SURPRISAL, horizon="1d").feed(PAST))


def test_catching_up_in_any_order_announces_only_what_is_still_open():
    run, replayed = Run(), Run(scoring=NO_SURPRISAL).feed(PAST)
    for batch in PAST.sort("user", "timestamp", descending=True).iter_slices(97):
        run.feed(batch, Mode.HOLD)
    assert not run.alerts
    assert_same_forecasts(run.feed(), replayed)
    resolved = {alert["item"] for alert in replayed.alerts if alert["status"] == "resolved"}
    standing = [alert["id"] for alert in replayed.alerts if alert["item"] not in resolved]
    assert [alert["id"] for alert in run.alerts] == standing != []
    assert run.alerts[0]["adopters"][0]["surprisal"] is None


def test_a_partition_that_runs_ahead_waits_for_the_clock():
    ahead = pl.col("user").str.ends_with("7")
    run = Run(scoring=NO_SURPRISAL).feed(LOG.filter(ahead), now_s=0).feed_daily(LOG.filter(~ahead))
    assert_same_forecasts(run.feed(now_s=LOG["timestamp"].max()), Run(scoring=NO_SURPRISAL).feed(LOG))


def test_late_links_count_at_their_own_times():
    run = Run().feed(log_of(("a", "x", 500), ("b", "x", 900))).feed(log_of(("c", "x", 100)))
    run.feed(log_of(("d", "x", 2000))).feed(log_of(("e", "x", 1000), ("f", "x", 800)))
    forecast = run.branch.describe_item("x")
    assert (forecast["timestamp"], forecast["adoption_seconds"], forecast["gained"]) == ("1970-01-01T00:15:00Z", 800, 2)


def test_a_trigger_later_than_its_horizon_is_counted_and_not_forecast(caplog):
    run = Run().feed(now_s=2 * HORIZON_S).feed(log_of(*((user, "x", 1) for user in "abc")))
    assert run.branch.describe(5) | {"missed": 1, "forecasts": 0, "items": []} == run.branch.describe(5)
    assert "more than --horizon late" in caplog.text


def test_jumbled_arrival_still_gives_sound_forecasts():
    jitter = np.random.default_rng(0).normal(0, DAY_S / 24, len(LOG))
    run = Run()
    for batch in LOG.sort(pl.col("timestamp") + jitter).iter_slices(300):
        run.feed(batch)
    assert len(run.outcomes) == len(Run().feed(LOG).outcomes)
    assert 0.05 < run.outcomes["probability"].mean() < 0.15


def test_look_ups(stopped):
    branch, pending = stopped.branch, stopped.outcomes.filter(pl.col("gained").is_null())
    for limit in (0, 5, 10_000):
        listed = [each["probability"] for each in branch.describe(limit)["items"]]
        assert listed == pending["probability"].sort(descending=True)[:limit].to_list()
    best = branch.describe(1)["items"][0]
    assert branch.describe_item(best["item"]) == best == orjson.loads(orjson.dumps(best))
    assert best["open"] and best["alerting"]
    assert not branch.describe_item(stopped.outcomes["item"][0])["open"]
    assert branch.describe_user("u0")["record"] > 1.5 > branch.describe_user("u100")["record"]
    assert branch.describe_user("nobody") is branch.describe_item("nothing") is None


def test_look_ups_before_any_tick():
    branch = Run().branch
    assert branch.describe(10)["items"] == []
    assert saving.load(branch.save(), "forecasts", saved.SavedForecasts).forecasts == b""
    assert branch.describe_user("u0") is branch.describe_item("i0") is None
