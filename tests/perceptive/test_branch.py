import hashlib
import pickle
import threading

import numpy as np
import orjson
import polars as pl
import pytest

from firstlight import FirstlightError
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.perceptive import learner
from firstlight.state.ids.texts import Texts
from tests.branches.support import Run
from tests.perceptive.driver import Driver
from tests.perceptive.simulated import AWARD_WAIT_DAYS, DAY_S, without_skill


def firing(alerts, basis):
    """Each user's first such alert."""
    return {each["user"]: each for each in alerts[::-1] if (each["status"], each["basis"]) == ("firing", basis)}


def test_predicted_alerts_name_planted_users_before_their_awards(simulated, played):
    wait_s = pl.col("timestamp_right") - pl.col("timestamp")
    picks = simulated.log.join(simulated.awards, on="item").filter(wait_s > (AWARD_WAIT_DAYS - 6) * DAY_S, rating=5)
    first_award = dict(picks.group_by("user").agg(pl.min("timestamp_right")).rows())
    predicted = firing(played.alerts, "predicted")
    trusted_from = min(alert["seconds"] for alert in predicted.values())
    seers = [user for user, date in first_award.items() if user.startswith("seer") and date > trusted_from]
    in_time = [user for user in seers if user in predicted and predicted[user]["seconds"] < first_award[user]]
    assert len(seers) > 50
    assert len(in_time) > 0.8 * len(seers)
    assert sum(not user.startswith("seer") for user in predicted) < 0.1 * len(predicted)


def test_measured_alerts_name_planted_users_only(played):
    measured = firing(played.alerts, "measured")
    assert len(measured) > 20
    assert all(user.startswith("seer") for user in measured)
    assert all(alert["perceptibility"] > alert["threshold"] for alert in measured.values())


def firings(log, awards):
    alerts = Driver().play(log.sort("timestamp").rows(), awards.rows()).alerts
    return {alert["user"] for alert in alerts if alert["status"] == "firing"}


def test_nobody_alerts_once_the_users_are_dealt_again(simulated):
    assert firings(without_skill(simulated.log), simulated.awards) == set()


def test_generosity_and_one_lucky_sitting_raise_no_alert_where_skill_does(simulated):
    log, top = simulated.log, pl.lit(5, pl.Int64)
    births = log.group_by("item").agg(pl.min("timestamp")).sort("timestamp")
    one_day = births.join(simulated.awards, on="item", how="semi").tail(60).head(30)
    planted = {
        "first on everything": births,
        "likes all they see": log.sample(1500, seed=0),
        "likes all of a little": log.sample(60, seed=1),
        "one sitting": one_day.with_columns(pl.min("timestamp")),
    }
    rows = [each.select(pl.lit(user).alias("user"), "item", "timestamp", rating=top) for user, each in planted.items()]
    alerted = firings(pl.concat([log, *rows]), simulated.awards)
    assert len(alerted) > 50
    assert alerted.isdisjoint(planted)


def test_an_alert_gives_its_grounds_as_plain_json(simulated, played):
    assert orjson.loads(orjson.dumps(played.alerts)) == played.alerts
    winners = set(simulated.awards["item"])
    for alert in firing(played.alerts, "predicted").values():
        assert alert["probability"] >= alert["threshold"]
        assert alert["features"]["early_tops"] > 0
    for alert in firing(played.alerts, "measured").values():
        named = [each["item"] for each in alert["evidence"]["winners"]]
        assert len(named) == min(alert["early_awards"], 10)
        assert winners.issuperset(named)
        assert alert["skill"]["sittings"] >= alert["skill"]["successes"] > alert["skill"]["expected"]
        assert alert["skill"]["p_value"] < 1e-4


def test_each_users_alerts_alternate_and_a_measurement_replaces_a_prediction(played):
    stories = {}
    for alert in played.alerts:
        stories.setdefault(alert["user"], []).append((alert["status"], alert["basis"]))
    for story in stories.values():
        assert all(status == ("firing", "resolved")[place % 2] for place, (status, _) in enumerate(story))
    assert [("firing", "predicted"), ("resolved", "predicted"), ("firing", "measured")] in stories.values()


def test_nothing_is_predicted_until_the_model_has_passed_a_validation(simulated):
    driver = Driver(perceptive_confidence=0.01)
    doubted_ticks = 0
    for part in simulated.log.head(45_000).iter_slices(1000):
        alerts = driver.tick(part.rows(), simulated.awards.rows())
        model = driver.status()["model"]
        if not model["trusted"]:
            doubted_ticks += model["precision"] is not None
            assert not firing(alerts, "predicted")
    assert doubted_ticks
    assert firing(driver.alerts, "predicted")


def test_results_do_not_depend_on_numbers_or_order_within_a_tick(simulated, played):
    events, rng, driver = simulated.log.rows(), np.random.default_rng(0), Driver()
    driver.users.intern(Texts.of([*rng.permutation(simulated.log["user"].unique().sort()), "never rates"]))
    driver.items.intern(Texts.of(rng.permutation(simulated.log["item"].unique().sort())))
    for tick in range(40):
        batch = events[tick * len(events) // 40 : (tick + 1) * len(events) // 40]
        driver.tick(batch[::-1], () if tick else simulated.awards.rows()[::-1], last=tick == 39)
    assert driver.alerts == played.alerts
    assert driver.table() == played.table()
    assert driver.branch.describe(20) == played.branch.describe(20)


def test_descriptions_agree_with_the_table(played):
    table = played.table()
    for user in "seer-3", "user-500":
        account, row = played.branch.describe_user(user), table[user]
        assert account["fresh"]
        assert (account["perceptibility"], account["probability"], account["features"]["reputation"]) == (
            row["perceptibility"],
            row["perceptive_probability"],
            row["reputation"],
        )
        assert {"user": user} | played.branch.describe_users([user, "nobody"])[user] == row
    assert played.branch.describe_user("nobody") is None
    assert played.branch.describe_item("nothing") is None
    leaders = sorted(table.values(), key=lambda row: (-row["perceptibility"], row["user"]))
    assert played.branch.describe(5)["users"] == leaders[:5]


def test_it_may_be_described_from_another_thread_while_it_advances(simulated):
    driver = Driver()
    playing = threading.Thread(target=driver.play, args=(simulated.log.rows(), simulated.awards.rows()))
    playing.start()
    answers = 0
    while playing.is_alive():
        answer = driver.branch.describe(3), driver.branch.describe_user("seer-3"), driver.branch.describe_item("film-9")
        answers += len(orjson.dumps(answer)) > 0
        playing.join(0.01)
    assert answers > 1


def restarted(simulated, played, model, **settings):
    driver = Driver(model, played.alerts, live=True, **settings)
    assert driver.tick(awards=simulated.awards.rows(), mode=Mode.RESTORE) == []
    assert driver.tick(simulated.log.rows(), mode=Mode.RESTORE) == []
    return driver


def test_a_restart_keeps_the_model_and_repeats_no_alert(simulated, played, caplog):
    driver = restarted(simulated, played, played.branch.save())
    assert driver.tick() == []
    for part in "model", "alerting":
        assert driver.status()[part] == pytest.approx(played.status()[part], rel=0.01)
    assert "rebuilt" not in caplog.text


@pytest.mark.parametrize(
    ("damage", "settings"),
    [
        (lambda saved: saved[:-9], {}),
        (lambda saved: saved[:-40] + bytes([saved[-40] ^ 1]) + saved[-39:], {}),
        (lambda saved: b"\xff[]", {}),
        (lambda saved: saved.replace(b"format\x02", b"format\x03"), {}),
        (lambda saved: saved, {"theta": 0.5}),
        (lambda saved: saved, {"perceptive_features": "paper", "perceptive_share": 0.1}),
    ],
)
def test_a_model_that_cannot_be_used_is_rebuilt(simulated, played, caplog, damage, settings):
    driver = restarted(simulated, played, damage(played.branch.save()), **settings)
    assert "will be rebuilt" in caplog.text
    assert not driver.status()["model"]["trained"]
    driver.tick()
    assert driver.status()["model"]["trained"]


def test_a_model_with_its_features_in_another_order_is_rebuilt(played, caplog, monkeypatch):
    model = played.branch.save()
    monkeypatch.setattr(learner, "FEATURES", learner.FEATURES[::-1])
    assert not Driver(model).status()["model"]["trained"]
    assert "other settings (features)" in caplog.text


def test_an_old_pickle_is_never_opened_but_its_awards_are_kept(tmp_path, caplog):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    body = pickle.dumps(Touch())
    model = {"checksum": hashlib.sha256(body).hexdigest(), "river version": "0.28.0", "seed": 0, "theta": 0.3}
    model |= {"max_rating": 5, "perceptive_share": 0.05, "perceptive_sample": 4000}
    model |= {"perceptive_model": "svm", "perceptive_features": "all"}
    header = {"awards": {"film": 0}, "format": 1, "model": model, "topic": "awards"}
    driver = Driver(orjson.dumps(header) + b"\n" + body, awards_topic="awards")
    driver.tick([("fan", "film", 1, 5)])
    assert not (tmp_path / "opened").exists()
    assert "will be rebuilt" in caplog.text
    assert driver.status()["rewarded_items"] == 1


def test_awards_from_a_topic_outlive_its_records():
    first = Driver(awards_topic="awards")
    first.tick([("fan", "film", 1, 5)], [("film", None), ("sequel", 5)])
    for topic, rewarded in ("awards", 2), ("another", 0):
        again = Driver(first.branch.save(), awards_topic=topic, theta=0.5)
        again.tick([("fan", "film", 1, 5), ("fan", "sequel", 9, 5)])
        assert again.status()["rewarded_items"] == rewarded


def test_an_award_to_an_item_that_may_have_been_erased_is_counted_but_not_named(caplog):
    awards = [("gone", None), ("typo", None)]
    run = Run(awards=awards).tick([("fan", "gone", 1, 5), ("fan", "film", 1, 5)]).erase(items=["gone"])
    status = run.perceptive.tables().summary["perceptive"]
    assert (status["awards_unmatched"], status["unmatched_awards"]) == (2, ["typo"])

    caplog.clear()
    restarted = Driver(live=True)
    restarted.tick([("fan", "film", 1, 5)], awards, mode=Mode.RESTORE)
    restarted.tick()
    assert (restarted.status()["awards_unmatched"], restarted.status()["unmatched_awards"]) == (2, [])
    assert "no rated item: 2" in caplog.text
    assert "gone" not in caplog.text


def test_alerts_wait_out_a_hold(simulated):
    driver = Driver(live=True)
    assert driver.tick(simulated.log.rows(), simulated.awards.rows(), mode=Mode.HOLD) == []
    alerts = driver.tick()
    assert firing(alerts, "measured")
    assert firing(alerts, "predicted")


def test_a_stored_state_can_be_explained_and_then_taken_live(simulated, played):
    driver = Driver(played.branch.save())
    assert driver.tick(simulated.log.rows(), simulated.awards.rows(), mode=Mode.RESTORE, last=True) == []
    restored, original = (each.branch.describe_user("seer-3") for each in (driver, played))
    assert restored["evidence"] == original["evidence"]
    assert restored["probability"] == pytest.approx(original["probability"], abs=1e-3)
    assert firing(driver.tick(), "measured")


def test_an_inherited_alert_resolves_if_it_no_longer_stands():
    earlier = {"kind": "perceptive", "status": "firing", "timestamp": "1970-01-01T00:00:00Z", "episode": 1}
    sent = [earlier | {"user": user, "basis": "measured"} for user in ("gone", "here")]
    alerts = Driver(sent=sent).tick([("here", "film", 1, 5)])
    assert [(alert["user"], alert["status"]) for alert in alerts] == [("gone", "resolved"), ("here", "resolved")]


def test_a_log_off_the_scale_is_refused_by_name():
    with pytest.raises(FirstlightError, match=r"rating of 8 .* --max-rating"):
        Driver().tick([("fan", "film", 1, 8)])
    with pytest.raises(FirstlightError, match="--rating"):
        Driver().tick([("fan", "film", 1, np.nan)], last=True)


def test_a_scale_that_nothing_reaches_is_pointed_out(caplog):
    Driver(max_rating=10).tick([("fan", "film", 1, 5)], last=True)
    assert "no rating reaches --max-rating 10" in caplog.text


def test_a_live_feed_survives_a_stray_rating_but_not_a_wrong_scale(caplog):
    driver = Driver(live=True)
    driver.tick([("fan", "film", 1, 5), ("typo", "film", 1, 55)], [("film", None)])
    assert "--max-rating" in caplog.text
    assert (list(driver.table()), driver.status()["ratings_above_max"]) == (["fan"], 1)
    with pytest.raises(FirstlightError, match="--max-rating"):
        driver.tick([(f"u{n}", "film", 2, n % 10) for n in range(100)])
