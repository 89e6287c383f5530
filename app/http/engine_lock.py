"""Shares the engine between the dataflow and the threads that answer requests."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..operators.engine.ticks import Outcome, Tick
from ..stream.runtime.feed import Feed

_LEAST_PATIENCE_S = 0.001
_PATIENCE_SHARE = 0.1  # of the last tick's time


class EngineLock:
    """Readers go one at a time, between ticks. Most fit in while the feed is waiting for events.

    A tick that is ready lets waiting readers go first for a bounded time, and then waits only for the one inside.
    So a flood of requests cannot stall the dataflow, and a dataflow that is flat out cannot starve requests.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._ticking = self._reading = False
        self._readers = 0
        self._began_at = self._last_tick_s = 0.0

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        with self._changed:
            self._readers += 1
            self._changed.wait_for(lambda: not (self._ticking or self._reading))
            self._reading = True
        try:
            yield
        finally:
            with self._changed:
                self._readers -= 1
                self._reading = False
                self._changed.notify_all()

    def begin_tick(self) -> None:
        with self._changed:
            patience_s = max(_LEAST_PATIENCE_S, _PATIENCE_SHARE * self._last_tick_s)
            self._changed.wait_for(lambda: not self._readers, patience_s)
            self._ticking = True
            self._changed.wait_for(lambda: not self._reading)
        self._began_at = time.monotonic()

    def end_tick(self) -> None:
        self._last_tick_s = time.monotonic() - self._began_at
        with self._changed:
            self._ticking = False
            self._changed.notify_all()


class WatchedFeed:
    """A `Feed` that keeps readers out during its ticks. `on_outcome` is called before they are let back in."""

    def __init__(self, feed: Feed, lock: EngineLock, on_outcome: Callable[[Outcome], None]) -> None:
        self._feed, self._lock, self._on_outcome = feed, lock, on_outcome

    def next_tick(self) -> Tick | None:
        tick = self._feed.next_tick()
        if tick is not None:
            self._lock.begin_tick()
        return tick

    def finished(self, outcome: Outcome) -> None:
        # The feed goes first, so that nobody sees an alert before it is safely in the outbox.
        self._feed.finished(outcome)
        self._on_outcome(outcome)
        self._lock.end_tick()
