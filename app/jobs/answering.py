"""Opens a live run to all who ask it things: HTTP, the commands `explain` and `picks`, and the digests."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from ..config.settings import Settings
from ..http.settings import HttpSettings
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Alert, Mode, Outcome, Tick
from ..queries.command_answers import from_run
from ..queries.command_socket import answering_commands
from ..queries.watched_feed import WatchedFeed
from ..stream.live.status import RunStatus
from ..stream.runtime.feed import Feed
from ..stream.storage.rejects import NAME as REJECTED


@contextmanager
def answering(
    settings: Settings, engine: Engine, feed: Feed, status: RunStatus, sent: Iterable[Alert], state: Path
) -> Iterator[WatchedFeed]:
    """Gives the feed to run in place of `feed`. `sent` are earlier runs' alerts."""
    with ExitStack() as stack:
        digests = stack.enter_context(ThreadPoolExecutor(1, thread_name_prefix="firstlight-digest"))
        feed = _ReadyFeed(feed, lambda: status.delivery.listing.open(partial(digests.submit, watched.views.whole_list)))
        watched = WatchedFeed(feed, engine, lambda: status.phase, sent)
        del sent  # or those that are erased would stay in memory
        stack.callback(status.delivery.listing.close)
        stack.enter_context(answering_commands(state, partial(from_run, watched)))
        if settings[HttpSettings].enabled:
            from ..http.server import serving  # slow to import

            stack.enter_context(serving(settings[HttpSettings], watched, status, state / REJECTED))
        stack.callback(watched.let_readers_in)
        yield watched


class _ReadyFeed:
    """Says, once, that the run has caught up and graded what it has read."""

    def __init__(self, feed: Feed, on_ready: Callable[[], None]) -> None:
        self._feed, self._on_ready = feed, on_ready
        self._is_scoring = self._is_ready = False

    def next_tick(self) -> Tick | None:
        tick = self._feed.next_tick()
        self._is_scoring |= tick is not None and tick.mode is Mode.SCORE
        return tick

    def finished(self, outcome: Outcome) -> None:
        self._feed.finished(outcome)
        if self._is_scoring and not (outcome.grading or self._is_ready):
            self._is_ready = True
            self._on_ready()
