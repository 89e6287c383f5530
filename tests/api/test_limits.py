import resource
import socket
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.api.rig import served
from tests.live.support import until

# Serves under a limit of 1,024 files, and opens 200 of its own over and over, as checkpoints and Kafka clients would.
ENGINE = """
import os, resource, select, sys
from tests.api.rig import served
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
with served(http_token=sys.argv[1] or None) as rig:
    print(rig.url, flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        for descriptor in [os.dup(0) for _ in range(200)]:
            os.close(descriptor)
"""
STREAM = b"GET /api/alerts/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer t\r\n\r\n"
UNFINISHED = [
    b"",
    b"GET /api/sta",
    b"POST /api/scores HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{",
]


def connect(url, stack, request=b""):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60))
    connection.sendall(request)
    return connection


def status_of(connection):
    return int(connection.recv(2**16).split()[1])


@pytest.fixture
def many_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 4096), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("token", ["", "t"])
def test_idle_connections_leave_the_engine_its_files_and_let_probes_and_streams_be(many_files, token):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", ENGINE, token], cwd=Path(__file__).parents[2], **pipes) as engine:
        url = engine.stdout.readline().decode().strip()
        with ExitStack() as stack:
            listener = connect(url, stack, STREAM)
            assert status_of(listener) == 200
            for number in range(1100):
                connect(url, stack, UNFINISHED[number % 3])
            assert httpx.get(f"{url}/health/ready", trust_env=False, timeout=60).status_code == 200
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):  # so it is still open
                while listener.recv(2**16):
                    pass
        _, errors = engine.communicate(b"stop", timeout=120)
    assert (engine.returncode, errors.decode()) == (0, "")


def test_streams_opened_at_once_are_held_to_the_limit_and_give_their_places_back():
    def opened(count):
        with ExitStack() as stack:
            connections = [connect(rig.url, stack) for _ in range(count)]
            for connection in connections:
                connection.sendall(STREAM)
            return Counter(map(status_of, connections))

    with served() as rig:
        assert opened(130) == {200: 100, 429: 30}
        with ExitStack() as stack:
            for _ in range(130):
                connect(rig.url, stack, STREAM).close()
        until(lambda: opened(100) == {200: 100})
