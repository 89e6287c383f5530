"""The file, standard output and topics as sinks. test_webhook.py has the webhook."""

import os
import sys
import threading
from types import SimpleNamespace

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.errors import FirstlightError
from firstlight.stream.kafka.clients import Clients
from firstlight.stream.kafka.decoding import RejectedRecord
from firstlight.stream.kafka.settings import KafkaSettings
from firstlight.stream.sinks import health
from firstlight.stream.sinks.lines import FileSink
from firstlight.stream.storage.disk import json_lines
from firstlight.stream.storage.outbox import Entry
from tests.live.broker import Cluster
from tests.live.receivers import alert, deliver, delivering, problems
from tests.live.support import rows, until


def reject(offset, key, value):
    fields = {"topic": "events", "partition": 3, "offset": offset, "key": key, "value": value}
    return RejectedRecord(SimpleNamespace(**{name: lambda each=each: each for name, each in fields.items()}), "junk")


def dead_letters(kafka, state, rejects, **config):
    """By offset, the key, the value and what was replaced."""
    topic = kafka.topic(**config)
    with delivering(state, Clients(KafkaSettings(brokers=kafka.address)), rejects_topic=topic) as delivery:
        delivery.dead_letters.send(rejects)
    letters = [(dict(each.headers()), each.key(), each.value()) for each in kafka.read(topic)]
    assert len(letters) == len(rejects)
    return {int(about["firstlight.offset"]): (*rest, about.get("firstlight.replaced")) for about, *rest in letters}


def test_a_burst_passes_through_a_tiny_producer_queue_in_order(kafka, tmp_path):
    topic = kafka.topic(3)
    clients = Clients(KafkaSettings(brokers=kafka.address, kafka_option=("queue.buffering.max.messages=2",)))
    alerts = [alert(f"u{n % 7}", number=n) for n in range(100)]
    deliver(tmp_path, alerts, clients, alerts_topic=topic)
    messages = kafka.read(topic)
    for user in {each["user"] for each in alerts}:
        theirs = [orjson.loads(message.value()) for message in messages if message.key() == user.encode()]
        assert theirs == [each for each in alerts if each["user"] == user]


def test_an_alert_that_the_broker_refuses_is_kept(real_kafka, tmp_path):
    topic = real_kafka.topic(**{"max.message.bytes": "20000"})
    clients = Clients(KafkaSettings(brokers=real_kafka.address))
    deliver(tmp_path, [alert("a"), alert("big", evidence="x" * 30_000), alert("b")], clients, alerts_topic=topic)
    assert [message.key() for message in real_kafka.read(topic)] == [b"a", b"b"]
    assert [row["alert"]["user"] for row in rows(tmp_path / "undelivered.jsonl")] == ["big"]


def test_a_sink_that_fails_stops_the_run_and_its_alerts_wait(tmp_path):
    state, file = tmp_path / "state", tmp_path / "alerts.jsonl"
    with delivering(state, alerts_file=str(file)) as delivery, pytest.raises(FirstlightError, match=r"alerts.jsonl"):
        file.unlink()
        file.mkdir()
        delivery.send([alert("a")])
        until(lambda: not delivery.is_busy())
    file.rmdir()
    deliver(state, [], alerts_file=str(file))
    assert rows(file) == [alert("a")]


@given(st.integers(0, 3), st.integers(0, 400))
def test_the_file_sink_finishes_a_write_cut_short_at_any_byte(tmp_path_factory, earlier, written):
    file = tmp_path_factory.mktemp("sink") / "alerts.jsonl"
    old, new = [alert(f"old{n}") for n in range(earlier)], [alert(f"new{n}") for n in range(4)]
    file.write_bytes(json_lines(old) + json_lines(new)[:written])
    FileSink(file).append([Entry(number, each) for number, each in enumerate(new)])
    assert rows(file) == old + new


def test_the_file_sink_keeps_what_others_wrote_and_survives_rotation(tmp_path):
    file = tmp_path / "alerts.jsonl"
    file.write_bytes(b"my notes")
    sink = FileSink(file)
    sink.append([Entry(1, alert("a"))])
    file.rename(tmp_path / "rotated")
    sink.append([Entry(2, alert("b"))])
    assert (tmp_path / "rotated").read_bytes() == b"my notes\n" + json_lines([alert("a")])
    assert rows(file) == [alert("b")]


def test_a_large_alert_reaches_a_topic_that_allows_it(real_kafka, tmp_path):
    topic, big = real_kafka.topic(**{"max.message.bytes": "5000000"}), alert("big", evidence="x" * 1_500_000)
    deliver(tmp_path, [big], Clients(KafkaSettings(brokers=real_kafka.address)), alerts_topic=topic)
    assert [orjson.loads(message.value()) for message in real_kafka.read(topic)] == [big]


def test_a_dead_letter_is_whole_unless_the_topic_cannot_hold_it(real_kafka, tmp_path):
    large, huge = os.urandom(1_500_000), os.urandom(5_500_000)
    rejects = [reject(0, b"k", large), reject(1, None, b"small"), reject(2, b"k", huge), reject(3, huge, b"small")]
    assert dead_letters(real_kafka, tmp_path, rejects, **{"max.message.bytes": "5000000"}) == {
        0: (b"k", large, None),
        1: (None, b"small", None),
        2: (b"k", b"", b"value"),
        3: (b"events[3]@3", b"", b"key,value"),
    }


def test_on_a_compacted_topic_a_dead_letter_without_a_key_is_keyed_by_its_place(real_kafka, tmp_path):
    rejects = [reject(n, b"k%d" % n if n % 2 else None, b"junk") for n in range(600)]
    assert dead_letters(real_kafka, tmp_path, rejects, **{"cleanup.policy": "compact"}) == {
        n: (b"k%d" % n, b"junk", None) if n % 2 else (b"events[3]@%d" % n, b"junk", b"key") for n in range(600)
    }


def test_topics_that_have_gone_silent_are_shown_as_stuck_and_fail_a_finite_run(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "STUCK_AFTER_S", 0)
    kafka = Cluster()
    clients, topics = Clients(KafkaSettings(brokers=kafka.address)), {"alerts_topic": "a", "rejects_topic": "r"}
    with delivering(tmp_path, clients, finite=True, sink_timeout=0.3, **topics) as delivery:
        del kafka  # which ends the mock broker
        delivery.send([alert("a")])
        with pytest.raises(FirstlightError, match="topic 'r' has not confirmed 1 rejected"):
            delivery.dead_letters.send([reject(0, None, b"junk")])
        until(lambda: not delivery.is_busy())
        assert [each.partition(" (")[0] for each in problems(delivery)] == [
            "the topic sink is stuck with 1 alert waiting",
            "the dead-letter sink is stuck with 1 rejected record waiting",
        ]
        with pytest.raises(FirstlightError, match="the topic sink has not taken 1 alert"):
            delivery.check_delivered()
    assert "topic sink" not in [thread.name for thread in threading.enumerate()]


def test_a_pipe_that_nobody_reads_fails_a_finite_run_and_leaves_no_thread(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "STUCK_AFTER_S", 0)
    alerts, (source, sink) = [alert(f"u{n}", evidence="x" * 1000) for n in range(200)], os.pipe()
    with os.fdopen(source, "rb") as pipe, os.fdopen(sink, "w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        with delivering(tmp_path, finite=True, sink_timeout=0.3) as delivery:
            delivery.send(alerts)
            until(lambda: not delivery.is_busy())
            assert "the stdout sink is stuck" in problems(delivery)[0]
            with pytest.raises(FirstlightError, match="the stdout sink has not taken"):
                delivery.check_delivered()
        assert "stdout sink" not in [thread.name for thread in threading.enumerate()]
        first = [orjson.loads(line) for line in pipe.read1(2**20).split(b"\n")[:-1]]
    with (tmp_path / "second").open("w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        deliver(tmp_path, [])
    assert list({each["id"]: each for each in first + rows(tmp_path / "second")}.values()) == alerts
