"""SIGTERM and Ctrl-C as a request to stop in good order."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_S = 10
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stop:
    def __init__(self) -> None:
        self._requested_at: float | None = None

    @property
    def requested(self) -> bool:
        return self._requested_at is not None

    def request(self) -> None:
        self._requested_at = self._requested_at or time.monotonic()

    def out_of_time(self) -> bool:
        """Whether the sinks have had their time to finish."""
        return self._requested_at is not None and time.monotonic() - self._requested_at > _GRACE_S

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """A second Ctrl-C ends the process at once, which is as safe as any crash."""

        def handle(*_: object) -> None:
            self.request()
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        before = [signal.signal(number, handle) for number in _SIGNALS]
        try:
            yield
        finally:
            for number, handler in zip(_SIGNALS, before, strict=True):
                signal.signal(number, handler)
