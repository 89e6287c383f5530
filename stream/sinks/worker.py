"""Carries alerts from the outbox to one sink, on a thread of its own so that a slow sink delays nothing else."""

import threading
import time
from typing import Protocol

from ..storage.outbox import Outbox
from .backlog import OwedAlerts
from .health import SinkHealth
from .undelivered import Undelivered

_POLL_S = 0.25  # for requests to resend, which come from other processes
_LONGEST_TURN_S = 16  # a webhook that is slow to connect, to answer, and then to send its body


class Sink(Protocol):
    name: str

    @property
    def failure(self) -> str | None:
        """Why alerts are waiting, if that is known. Any thread may ask."""
        return None

    @property
    def overdue_s(self) -> float | None:
        """For how long a digest has been due, if one is. Any thread may ask."""
        return None

    def send(self, backlog: OwedAlerts) -> float:
        """Works on the backlog for a moment. Returns the seconds until it is worth calling again for what is left."""

    def close(self) -> None:
        """Abandons whatever is unconfirmed."""
        return


class SinkWorker:
    """Owns the sink and its thread, both of which `close` ends."""

    def __init__(self, sink: Sink, outbox: Outbox, undelivered: Undelivered) -> None:
        self.name = sink.name
        self.error: Exception | None = None
        """What ended the thread before its time."""
        self._sink, self._undelivered = sink, undelivered
        self._backlog = OwedAlerts(sink.name, outbox, undelivered)
        self._news = threading.Event()
        self._closing = False
        # A daemon only so that a call which the system never returns from, as on a dead mount, cannot block the exit.
        self._thread = threading.Thread(target=self._run, name=f"{sink.name} sink", daemon=True)
        self._thread.start()

    @property
    def is_idle(self) -> bool:
        return self._backlog.is_settled and self._sink.overdue_s is None

    def health(self) -> SinkHealth:
        backlog, overdue_s = self._backlog, self._sink.overdue_s
        health = SinkHealth(
            self.name,
            backlog.waiting,
            idle_s=time.monotonic() - backlog.moved_at if backlog else 0.0,
            failure=self._sink.failure,
            refusal=backlog.last_refusal,
            set_aside=self._undelivered.count(self.name),
            refused=backlog.refused,
        )
        return health if overdue_s is None else health._replace(waiting=1, idle_s=overdue_s, unit="digest")

    def wake(self) -> None:
        self._news.set()

    def close(self) -> None:
        self._closing = True
        self.wake()
        self._thread.join(_LONGEST_TURN_S)

    def _run(self) -> None:
        backlog = self._backlog
        try:
            while not self._closing:
                backlog.refresh()
                pause_s = self._sink.send(backlog)
                backlog.record()
                self._news.wait(min(pause_s, _POLL_S) if backlog else _POLL_S)
                self._news.clear()
            backlog.end_resend()
        except Exception as error:
            self.error = error
        finally:
            self._sink.close()
