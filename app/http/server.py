"""Serves HTTP on a thread beside the dataflow."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from ..config.settings import Settings
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Alert, Outcome
from ..queries.views import Views
from ..state.errors import FirstlightError
from ..state.links.events import Subjects
from ..stream.runtime.feed import Feed
from .alert_stream import AlertStream
from .application import application
from .connections import ACCEPTED_AT_ONCE, Server, bounded_protocol, most_connections
from .engine_lock import EngineLock, WatchedFeed
from .query_executor import Health, QueryExecutor
from .settings import HttpSettings

_log = logging.getLogger(__name__)

_CATCHING_UP = ("restoring", "backfilling", "holding")
_MOST_HEAD_BYTES = 2**17  # of the URL and headers: room for the longest id, percent-encoded


class ServedFeed(WatchedFeed):
    url: str
    erase: Callable[[Subjects], None]
    """Takes users and items out of the alerts and the list that are served. Any thread may call it."""


@contextmanager
def serving(
    settings: Settings,
    engine: Engine,
    feed: Feed,
    health: Health,
    sent: Iterable[Alert] = (),
    whole: bool = True,
    rejects_file: Path | None = None,
) -> Iterator[ServedFeed]:
    """Gives the feed to run in place of `feed`. `sent` are earlier runs' alerts.

    `whole` says that this process holds every shard.
    """
    http, lock = settings[HttpSettings], EngineLock()
    views = Views(engine, sent, lock.at_rest, lambda: health.phase in _CATCHING_UP)
    stream = AlertStream(views.history)

    def on_outcome(outcome: Outcome) -> None:
        views.record(outcome)
        if outcome.alerts:
            stream.wake()

    with _listening(http) as listener, closing(QueryExecutor(views, health, whole, rejects_file)) as executor:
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
        served = ServedFeed(feed, lock, on_outcome)
        served.erase = views.erase
        host, port = listener.getsockname()[:2]
        served.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        thread.start()
        try:
            _log.info("Serving on %s", served.url)
            yield served
        finally:
            lock.end_tick()  # one that failed never ended, and requests may be waiting for it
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
