"""Lets other threads read an engine while the dataflow runs it."""

import time
from collections.abc import Callable, Iterable

from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Alert, Outcome, Tick
from ..stream.runtime.feed import Feed
from .engine_lock import EngineLock
from .views import Views

_CATCHING_UP = ("restoring", "backfilling", "holding")
_MOST_UNFED_S = 0.01


class WatchedFeed:
    """A `Feed` to run in place of `feed`, whose `views` any thread may use. `sent` are earlier runs' alerts.

    Call `let_readers_in` after the dataflow, before waiting for any thread that reads.
    """

    def __init__(self, feed: Feed, engine: Engine, phase: Callable[[], str], sent: Iterable[Alert] = ()) -> None:
        self._feed, self.engine, self.phase, self._lock = feed, engine, phase, EngineLock()
        self.views = Views(engine, sent, self._lock.at_rest, lambda: phase() in _CATCHING_UP)
        self.on_alerts: Callable[[], None] = lambda: None
        """Called once new ones are in the history."""
        self._ready: Tick | None = None
        self._fed_at = 0.0

    def next_tick(self) -> Tick | None:
        # A reader's questions to other processes pass through this thread, so it must not wait, even for events.
        carries_questions = self.engine.questions.courier is not None
        if self._ready is None:
            if carries_questions and self._lock.has_readers and time.monotonic() < self._fed_at + _MOST_UNFED_S:
                return None
            self._ready, self._fed_at = self._feed.next_tick(), time.monotonic()
        if self._ready is None or not self._lock.begin_tick(wait=not carries_questions):
            return None
        tick, self._ready = self._ready, None
        return tick

    def finished(self, outcome: Outcome) -> None:
        # The feed goes first, so that nobody sees an alert before it is safely in the outbox.
        self._feed.finished(outcome)
        self.views.record(outcome)
        if outcome.alerts:
            self.on_alerts()
        self._lock.end_tick()

    def let_readers_in(self) -> None:
        """A tick that failed never ended, and they may be waiting for it."""
        self._lock.end_tick()
