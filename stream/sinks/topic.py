"""Alerts on a Kafka topic."""

from contextlib import suppress
from functools import partial

import orjson

from ...state.errors import FirstlightError
from ..kafka.clients import Clients
from ..kafka.writer import Writer
from .backlog import OwedAlerts
from .worker import Sink

_PRODUCER = {
    "linger.ms": 0,
    # A broker refuses a batch whole, so batches are kept small: a record that is too large then travels alone.
    "batch.size": 16_384,
    # The topic's limit decides, not the client's default of 1 MB. Past 100 MiB a broker hangs up without a word.
    "message.max.bytes": 100_000_000,
}
_MOST_UNCONFIRMED = 1000  # the rest stay in the backlog, where an erasure can still reach them


class SinkWriter(Writer):
    """Sends each record at once, however large."""

    def __init__(self, clients: Clients, topic: str) -> None:
        super().__init__(clients, topic, _PRODUCER)

    def abandon(self) -> None:
        """Drops what is unconfirmed, and ends the producer's threads."""
        self.producer.purge(blocking=False)
        while len(self.producer):
            with suppress(FirstlightError):  # each dropped record is reported as a failure
                self.flush(0.1)
        self.producer.close()


class TopicSink(Sink):
    """At least once, and in order for each key: the user, or else the item."""

    name = "topic"

    def __init__(self, clients: Clients, topic: str) -> None:
        self._writer = SinkWriter(clients, topic)
        self._unconfirmed = 0

    def send(self, backlog: OwedAlerts) -> float:
        while self._unconfirmed < _MOST_UNCONFIRMED and (entries := backlog.take(1)):
            ((number, alert),) = entries
            key = alert.get("user", alert.get("item"))
            if not self._writer.write(orjson.dumps(alert), partial(backlog.settle, number), key=key):
                backlog.put_back(number)
                break
            self._unconfirmed += 1
        self._unconfirmed = self._writer.flush(0.02)
        return 0

    def close(self) -> None:
        self._writer.abandon()
