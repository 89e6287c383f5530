"""Holding, quiet streams, health, backfill and changed settings."""

import time

import orjson
import polars as pl
import pytest
import urllib3
from confluent_kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from firstlight import replay, simulate
from firstlight.state.errors import FirstlightError
from firstlight.stream.live.status import RunStatus
from firstlight.stream.storage.snapshot import Snapshot
from scripts.kafka import free_port
from tests.live.support import T0, crowd, eclipse, event, feat, firstlight, idler, replayed, rows, until

AT_THE_START = {"rule": "adjusted"}  # the default would not trust items whose first links open the log


def freeze(status, partition):
    """Stops a partition's reads, also after the source fetches afresh. Returns what lets them go on."""
    reader = status.reading.source.reader
    assign, frozen = reader.assign, [TopicPartition(*partition)]

    def assign_and_pause(offsets):
        assign(offsets)
        reader.consumer.pause(frozen)

    reader.assign = assign_and_pause
    if reader.offsets:
        reader.consumer.pause(frozen)

    def thaw():
        reader.assign = assign
        reader.consumer.resume(frozen)

    return thaw


def test_an_alert_leaves_although_the_stream_then_goes_quiet(site):
    site.send(crowd())  # and the other partition stays empty
    with site.running(checkpoint_every="1h"):
        site.send(feat("seer"))
        assert until(site.story) == [("seer", "firing")]
        site.send([event("seer", "novelty", T0 + 500)])
        pick = until(lambda: site.alerts()[1:])[0]
    assert (pick["kind"], pick["item"]) == ("pick", "novelty")


def test_the_first_alert_says_who_why_and_against_what_threshold(site):
    site.send(crowd() + feat("seer"))
    site.run()
    (alert,) = site.alerts()
    assert alert["surprisal"] > alert["threshold"] > 0
    assert {each["item"] for each in alert["evidence"]["items"]} <= {f"hit-{h}" for h in range(15)}
    assert rows(site.out / "alerts.jsonl") == [alert]


def test_alerts_are_held_for_a_slow_partition_and_only_those_that_stand_are_announced(site, caplog):
    site.send(crowd() + feat("mirage"))
    site.send(eclipse() + feat("seer", T0 + 40), partition=1)
    thaws = []
    with site.running(lambda status: thaws.append(freeze(status, (site.topic, 1))), False, **AT_THE_START) as status:
        until(lambda: status.accepted == len(crowd()) + 15, 300)
        time.sleep(0.3)
        assert status.readiness() == ["catching up, with alerts held"]
        assert status.registry.get_sample_value("firstlight_holding") == 1
        assert "Holding alerts" in caplog.text
        assert site.alerts() == []
        thaws[0]()
        until(lambda: not status.readiness())
        assert status.registry.get_sample_value("firstlight_holding") == 0
    assert site.story() == [("seer", "firing")]


def test_a_pick_read_while_holding_is_announced_even_after_a_restart(site):
    site.send(crowd() + feat("seer"))
    site.run()
    site.send([event("seer", "novelty", T0 + 500)])
    site.send([event("u", "dud-0", T0 + 500)], partition=1)
    with site.running(lambda status: freeze(status, (site.topic, 1)), live=False) as status:
        until(lambda: status.accepted)
    assert len(site.alerts()) == 1
    site.run()
    assert [alert.get("item") for alert in site.alerts()] == [None, "novelty"]


def test_each_firing_is_a_new_alert_and_silence_resolves_nothing(site):
    site.send(crowd() + feat("seer"))
    site.run(**AT_THE_START)
    site.run(**AT_THE_START)
    assert site.story() == [("seer", "firing")]
    site.send(eclipse())
    site.run(**AT_THE_START)
    with site.running(**AT_THE_START):
        site.send(feat("seer", T0 + 40))
        until(lambda: len(site.story()) == 3)
    assert [status for _, status in site.story()] == ["firing", "resolved", "firing"]
    assert len({alert["id"] for alert in site.alerts()}) == 3


def test_a_stalled_partition_turns_readiness_false_over_http(site):
    port = free_port()

    def get(path):
        return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False)

    with site.running(http=f"127.0.0.1:{port}", stall_after=0.5) as status:
        assert get("/health/ready").status == 200
        thaw = freeze(status, (site.topic, 1))
        site.send([event("u", "a")] * 3, partition=1)
        until(lambda: get("/health/ready").status == 503)
        assert get("/health/ready").json()["problems"] == [f"partition {site.topic}[1] has stalled"]
        assert get("/health/live").status == 200
        families = {each.name: each for each in text_string_to_metric_families(get("/metrics").data.decode())}
        assert [each.labels["partition"] for each in families["firstlight_stalled"].samples if each.value] == ["1"]
        assert sum(each.value for each in families["firstlight_lag_records"].samples) == 3
        thaw()
        until(lambda: get("/health/ready").status == 200)
    assert len(site.stored()) == 3


def test_a_run_outlives_its_broker_and_says_when_it_is_gone(real_site):
    broker, topic = real_site.kafka.broker, real_site.kafka.topic()
    real_site.send(crowd())
    with real_site.running(alerts_topic=topic, broker_timeout=2) as status:
        broker.stop()
        try:
            assert "no answer from Kafka" in until(status.readiness)[0]
            assert status.registry.get_sample_value("firstlight_broker_up") == 0
            assert status.liveness() == []
        finally:
            broker.start()
        real_site.send(feat("seer"))
        until(lambda: real_site.story() and not status.readiness())
    assert [orjson.loads(message.value()) for message in real_site.kafka.read(topic)] == real_site.alerts()


def test_liveness_fails_when_the_dataflow_stands_still(monkeypatch):
    status = RunStatus(None, None, None)
    later = time.monotonic() + 1000
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert "has not moved" in status.liveness()[0]


def test_a_replay_taken_live_tells_the_sinks_what_stands_and_not_its_history(site, tmp_path):
    past = [event("has-been", f"fad-{h}", T0 + 99) for h in range(15)]
    past += [event(idler(8 * h + n + 300), f"fad-{h}", T0 + 100) for h in range(15) for n in range(8)]
    log = [each for each in crowd() if each["item"].startswith("dud")] + past
    log += [each | {"timestamp": each["timestamp"] + 9000} for each in crowd()[:300] + feat("seer")]
    pl.DataFrame(log).write_csv(tmp_path / "log.csv")
    assert firstlight("replay", tmp_path / "log.csv", "--out", site.out, "--state", site.state).exit_code == 0
    assert ("has-been", "resolved") in [(each["user"], each["status"]) for each in rows(site.out / "alerts.jsonl")]
    site.run()
    assert site.story() == [("seer", "firing")]
    site.send(eclipse())
    site.run()
    assert site.story() == [("seer", "firing"), ("seer", "resolved")]
    assert site.scores() == replayed(log + eclipse())
    assert (
        "already holds" in firstlight("replay", tmp_path / "log.csv", "--out", site.out, "--state", site.state).output
    )


@pytest.mark.parametrize("source", ["backfill", "topic", "interrupted"])
def test_a_run_that_has_caught_up_has_the_users_alerting_that_a_replay_has(site, tmp_path, source):
    log = simulate(users=500, fitness_users=60, steps=2500, max_activity=0.06, seed=3).log
    log.write_csv(tmp_path / "log.csv")
    users = replay(log).users.filter("alerting")
    at_one_look = replay(log, ticks=1).users.filter("alerting")
    assert len(users) > len(at_one_look) > 0
    history = [tmp_path / "log.csv"]
    if source == "interrupted":
        site.send([log.row(-1, named=True)], partition=1)
        with site.running(lambda status: freeze(status, (site.topic, 1)), False, backfill=history) as status:
            until(lambda: status.phase == "holding")
    if source == "topic":
        for partition in range(2):
            site.send(log.gather_every(2, partition).to_dicts(), partition=partition)
    site.run(backfill=history if source == "backfill" else [])
    assert sorted((each["user"], each["basis"]) for each in site.alerts()) == sorted(users["user", "basis"].rows())


def test_changed_scoring_settings_apply_to_the_stored_events(site, caplog):
    log = [each | {"rating": 5} for each in crowd()] + [each | {"rating": 2} for each in feat("seer")]
    site.send(log)
    site.run()
    site.run(min_rating=4, early_count=3, workers=2)
    assert site.scores() == replayed(log, min_rating=4, early_count=3)
    assert site.story() == [("seer", "firing"), ("seer", "resolved")]
    assert "early_count was 5 and is now 3" in caplog.text


@pytest.mark.parametrize(
    ("change", "name"), [({"event_type": ["view"]}, "--event-type"), ({"min_rating": 4}, "--min-rating")]
)
def test_a_setting_that_the_stored_events_cannot_honour_is_refused_by_name(site, change, name):
    site.send([event("u", "a", type="buy")])
    settings = {"event_type": ["buy"], "event_field": "type"}
    site.run(**settings)
    with pytest.raises(FirstlightError, match=f"^{name}"):
        site.run(**settings | change)
    assert site.run(**settings)["events"] == 1


def test_a_quiet_stream_writes_nothing(site):
    site.send([event("u", "a")])
    with site.running() as status:
        until(lambda: Snapshot(site.state).manifest.events)
        time.sleep(0.5)
        count = status.checkpoints.count
        time.sleep(0.5)
        assert status.checkpoints.count == count


def test_a_forecast_pending_at_a_restart_is_settled_although_its_item_never_returns(site):
    rising = {"rising": True, "horizon": "1h"}
    site.send([event(f"u{n}", "young", T0 + n) for n in range(3)] + [event("u", "other", T0 + 60)])
    before = site.run(**rising)["rising"]
    assert "rising" in Snapshot(site.state).models()
    site.send([event("v", "other", T0 + 2 * 3600)])
    after = site.run(**rising)["rising"]
    assert [row["item"] for row in rows(site.out / "forecasts.jsonl")] == ["young"]
    assert (before["pending"], after["pending"]) == (1, 0)


def test_stopping_at_the_end_leaves_the_clock_at_the_newest_event(site, monkeypatch):
    monkeypatch.setattr("firstlight.stream.kafka.reader.Reader._ends", lambda reader, notices: ())  # they come late
    site.send([event("early", "a", 1_600_000_000)], partition=0)
    site.send([event("late", "a", 1_700_000_000)], partition=1)
    assert site.run()["as_of"] == "2023-11-14T22:13:20Z"
