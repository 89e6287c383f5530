"""Sinks under test, and a loopback server to stand for a webhook or a proxy."""

import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
import pytest

from firstlight.stream.sinks import backoff, webhook
from firstlight.stream.sinks.delivery import Delivery
from firstlight.stream.sinks.settings import SinkSettings
from firstlight.stream.storage.folder import StateFolder
from tests.live.support import until


def alert(user, status="firing", **more):
    fields = {"kind": "discoverer", "status": status, "user": user, "timestamp": "2024-01-01T00:00:00Z", "episode": 1}
    return {"id": f"{user}-{status}", **fields, **more}


@contextmanager
def delivering(state, clients=None, finite=False, **settings):
    with (
        StateFolder(state) as folder,
        closing(Delivery(SinkSettings(**settings), clients, folder, finite=finite)) as delivery,
    ):
        delivery.outbox = folder.outbox
        yield delivery


def deliver(state, alerts, clients=None, **settings):
    with delivering(state, clients, **settings) as delivery:
        delivery.send(alerts)
        until(lambda: not delivery.is_busy())


def problems(delivery):
    return [sink.problem for sink in delivery.health() if sink.problem]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, sent = self.server, orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.last = self
        server.times.append(time.monotonic())
        server.seen.append(sent.get("id"))
        status = server.answer(sent)
        if status < 300:
            server.taken.append(sent)
        self.send_response(status)
        for name, value in server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(server.body)

    def do_CONNECT(self):
        self.server.last = self
        self.send_error(407)

    def log_message(self, *_):
        pass


@contextmanager
def receiving(tls=None):
    """`answer` gives the status for an alert. `seen` has the id of each request, and `taken` the alerts accepted."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.taken, server.times, server.last = [], [], [], None
        server.answer, server.headers, server.body = lambda _: 200, {"Location": "/elsewhere"}, b""
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.address}/s3cret-path?k=v"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture
def hook(monkeypatch):
    """A webhook that is reached without a proxy, and retried within milliseconds."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setattr(webhook, "FIRST_PAUSE_S", 0.002)
    monkeypatch.setattr(backoff, "FIRST_PAUSE_S", 0.002)
    monkeypatch.setattr(backoff, "LONGEST_PAUSE_S", 0.01)
    with receiving() as server:
        yield server
