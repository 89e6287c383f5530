"""Carries alerts from the outbox to one sink, on a thread of its own so that a slow sink delays nothing else."""

import threading
from typing import Protocol

from ..storage.outbox import Entry, Outbox

_RETRY_S = 0.02


class Sink(Protocol):
    name: str

    def send(self, entries: list[Entry]) -> list[Entry]:
        """Returns, within a moment and in order, those not yet settled. They come first in the next call."""


class SinkWorker:
    def __init__(self, outbox: Outbox, sink: Sink) -> None:
        self.name = sink.name
        self.failure: Exception | None = None
        self._outbox, self._sink = outbox, sink
        self._owed, self._fetched = outbox.join(sink.name), outbox.last_number
        self._settled = -1
        self._news = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name=f"{sink.name} sink", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        """Alerts that the sink has yet to take."""
        return len(self._owed) + self._outbox.last_number - self._fetched

    @property
    def is_idle(self) -> bool:
        return self._settled == self._outbox.last_number

    def wake(self) -> None:
        self._news.set()

    def close(self) -> None:
        self._closed = True
        self.wake()
        self._thread.join(1)  # a sink that hangs is left behind; its alerts are safe in the outbox

    def _run(self) -> None:
        try:
            while not self._closed:
                self._deliver()
                self._news.wait(_RETRY_S if self._owed else None)
                self._news.clear()
        except Exception as failure:
            self.failure = failure

    def _deliver(self) -> None:
        if fresh := self._outbox.after(self._fetched):
            self._owed, self._fetched = self._owed + fresh, fresh[-1].number
        if self._owed:
            self._outbox.sync()
            self._owed = self._sink.send(self._owed)
        settled = self._owed[0].number - 1 if self._owed else self._fetched
        self._outbox.confirm(self.name, settled)
        self._settled = settled
