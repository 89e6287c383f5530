"""Serves HTTP on a thread beside the dataflow."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from ..queries.watched_feed import WatchedFeed
from ..state.errors import FirstlightError
from .alert_stream import AlertStream
from .application import application
from .connections import ACCEPTED_AT_ONCE, Server, bounded_protocol, most_connections
from .query_executor import Health, QueryExecutor
from .settings import HttpSettings

_log = logging.getLogger(__name__)

_MOST_HEAD_BYTES = 2**17  # of the URL and headers: room for the longest id, percent-encoded


@contextmanager
def serving(http: HttpSettings, run: WatchedFeed, health: Health, rejects_file: Path | None = None) -> Iterator[str]:
    """Gives the address."""
    stream = AlertStream(run.views.history)
    run.on_alerts = stream.wake
    with _listening(http) as listener, closing(QueryExecutor(run.views, health, rejects_file)) as executor:
        config = uvicorn.Config(
            application(http, executor, stream),
            http=bounded_protocol(most_connections()),  # on h11, as httptools sets no limit on the size of headers
            loop="asyncio",
            backlog=ACCEPTED_AT_ONCE,
            h11_max_incomplete_event_size=_MOST_HEAD_BYTES,
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        server = Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="firstlight-http")
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        thread.start()
        try:
            _log.info("Serving on %s", url)
            yield url
        finally:
            run.let_readers_in()
            stream.close()
            server.should_exit = True
            thread.join()


def _listening(http: HttpSettings) -> socket.socket:
    host, port = http.address
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such host"
        raise FirstlightError(f"--http cannot listen on {host}:{port}: {reason}") from None
    # Connections inherit this. Without it a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
