"""A Unix socket in the state folder, on which a run answers `explain` and `picks`. Only its owner may connect.

A request is one line of JSON, and the answer is JSON up to the end of the stream. This module loads no engine.
"""

import logging
import os
import socket
import socketserver
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

_log = logging.getLogger(__name__)

NAME = "queries.sock"
_FORMAT = 1
_LONGEST_ADDRESS = 100  # bytes; systems allow 104 or 108
_MOST_REQUEST_BYTES = 2**20
_CLIENT_PATIENCE_S, _SERVER_PATIENCE_S = 60, 2
_POLL_S = 0.05

Json = dict[str, Any]


def ask_run(state: Path, request: Json) -> Json | None:
    """None if no run is going, or it has no answer."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, _address(state) as address:
            connection.settimeout(_CLIENT_PATIENCE_S)
            connection.connect(address)
            connection.sendall(orjson.dumps(request | {"format": _FORMAT}, option=orjson.OPT_APPEND_NEWLINE))
            with connection.makefile("rb") as stream:
                answer: Json | None = orjson.loads(stream.read())
                return answer
    except TimeoutError:
        _log.warning("The run has not answered in %d s, so its last checkpoint is read", _CLIENT_PATIENCE_S)
    except (OSError, orjson.JSONDecodeError):  # a run that was killed leaves its socket, or half an answer
        pass
    return None


@contextmanager
def answering_commands(state: Path, answer: Callable[[Json], Json | None]) -> Iterator[None]:
    """For the process that holds the folder's lock."""

    class Handler(socketserver.StreamRequestHandler):
        timeout = _SERVER_PATIENCE_S

        def handle(self) -> None:
            with suppress(OSError, orjson.JSONDecodeError):
                request = orjson.loads(self.rfile.readline(_MOST_REQUEST_BYTES))
                is_understood = isinstance(request, dict) and request.get("format") == _FORMAT
                self.wfile.write(orjson.dumps(answer(request) if is_understood else None))

    with ExitStack() as stack:
        server = stack.enter_context(socketserver.ThreadingUnixStreamServer("", Handler, bind_and_activate=False))
        try:
            (path := state / NAME).unlink(missing_ok=True)
            with _address(state) as address:
                server.socket.bind(address)
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)  # before it listens, as the folder itself may have been made by hand
            server.socket.listen()
        except OSError as error:
            _log.warning("%s cannot hold a socket (%s), so explain and picks will be slow", state, error.strerror)
        else:
            threading.Thread(target=server.serve_forever, args=(_POLL_S,), name="firstlight-commands").start()
            stack.callback(server.shutdown)
        yield


@contextmanager
def _address(state: Path) -> Iterator[str]:
    """A socket's path must be short, so a deep folder is reached through a link."""
    if len(os.fsencode(state / NAME)) <= _LONGEST_ADDRESS:
        yield str(state / NAME)
        return
    with tempfile.TemporaryDirectory() as private:
        (link := Path(private, "state")).symlink_to(state.absolute())
        yield str(link / NAME)
