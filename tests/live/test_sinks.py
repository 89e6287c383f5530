import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.errors import FirstlightError
from firstlight.stream.kafka.clients import Clients
from firstlight.stream.kafka.settings import KafkaSettings
from firstlight.stream.sinks.delivery import Delivery
from firstlight.stream.sinks.lines import FileSink
from firstlight.stream.sinks.settings import SinkSettings
from firstlight.stream.storage.disk import json_lines
from firstlight.stream.storage.folder import StateFolder
from firstlight.stream.storage.outbox import Entry
from scripts.kafka import free_port
from tests.live.support import rows, until


def alert(user, status="firing", **more):
    return {"id": f"{user}-{status}", "kind": "discoverer", "status": status, "user": user, **more}


@contextmanager
def delivering(state, clients=None, **settings):
    with StateFolder(state) as folder, closing(Delivery(SinkSettings(**settings), clients, folder)) as delivery:
        yield delivery


def deliver(state, alerts, clients=None, **settings):
    with delivering(state, clients, **settings) as delivery:
        delivery.send(alerts)
        until(lambda: not delivery.is_busy())


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.seen.append(body["id"])
            server.last = self
            self.send_response(server.answer(body))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer, server.url = [], lambda _: 204, f"http://127.0.0.1:{server.server_port}/s3cret?k=v"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_webhook_gets_each_alert_once_with_its_id_and_token(hook, tmp_path):
    for alerts in ([alert("a"), alert("b")], [], [alert("c")]):
        deliver(tmp_path, alerts, webhook=hook.url, webhook_token="t0ken")
    assert hook.seen == ["a-firing", "b-firing", "c-firing"]
    assert hook.last.path == "/s3cret?k=v"
    assert (hook.last.headers["Authorization"], hook.last.headers["Idempotency-Key"]) == ("Bearer t0ken", "c-firing")


@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (307, 1), (503, 3)])
def test_a_refused_alert_blocks_nothing_and_is_kept(hook, tmp_path, caplog, status, attempts):
    hook.answer = lambda body: status if body["id"] == "bad-firing" else 200
    deliver(tmp_path, [alert("bad"), alert("good"), alert("bad", "resolved")], webhook=hook.url, webhook_retries=2)
    assert hook.seen == ["bad-firing", "good-firing", *["bad-firing"] * (attempts - 1), "bad-resolved"]
    assert rows(tmp_path / "undelivered.jsonl") == [
        {"sink": "webhook", "reason": f"HTTP {status}", "alert": alert("bad")}
    ]
    assert "bad-firing" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_webhook_that_is_down_delays_no_other_sink_and_gets_its_alerts_late_but_once(hook, tmp_path, caplog):
    state, file = tmp_path / "state", tmp_path / "alerts.jsonl"
    with delivering(state, webhook=f"http://127.0.0.1:{free_port()}/s3cret", alerts_file=str(file)) as delivery:
        delivery.send([alert("a"), alert("a", "resolved")])
        until(lambda: len(rows(file)) == 2 and "retrying" in caplog.text)
        assert delivery.is_busy()
    deliver(state, [], webhook=hook.url, alerts_file=str(file))
    assert hook.seen == [row["id"] for row in rows(file)] == ["a-firing", "a-resolved"]
    assert "s3cret" not in caplog.text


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
    FileSink(file).send([Entry(number, each) for number, each in enumerate(new)])
    assert rows(file) == old + new


def test_the_file_sink_keeps_what_others_wrote_and_survives_rotation(tmp_path):
    file = tmp_path / "alerts.jsonl"
    file.write_bytes(b"my notes")
    sink = FileSink(file)
    sink.send([Entry(1, alert("a"))])
    file.rename(tmp_path / "rotated")
    sink.send([Entry(2, alert("b"))])
    assert (tmp_path / "rotated").read_bytes() == b"my notes\n" + json_lines([alert("a")])
    assert rows(file) == [alert("b")]
