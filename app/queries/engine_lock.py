"""Shares the engine between the dataflow and the threads that answer requests."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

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
        self._patient_until: float | None = None

    @property
    def has_readers(self) -> bool:
        return self._readers > 0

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

    def begin_tick(self, wait: bool = True) -> bool:
        """Whether the tick may begin. If not, which is only without `wait`, call again."""
        with self._changed:
            if self._patient_until is None:
                self._patient_until = time.monotonic() + max(_LEAST_PATIENCE_S, _PATIENCE_SHARE * self._last_tick_s)
            patience_s = self._patient_until - time.monotonic()
            if wait:
                self._changed.wait_for(lambda: not self._readers, patience_s)
            elif self._readers and patience_s > 0:
                return False
            self._ticking = True
            if not self._changed.wait_for(lambda: not self._reading, None if wait else 0):
                return False
        self._began_at, self._patient_until = time.monotonic(), None
        return True

    def end_tick(self) -> None:
        self._last_tick_s = time.monotonic() - self._began_at
        with self._changed:
            self._ticking = False
            self._changed.notify_all()
