"""Alerts on a Kafka topic."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import orjson

from ...state.errors import FirstlightError
from ..kafka.clients import Clients
from ..kafka.decoding import RejectedRecord
from ..kafka.writer import Writer
from .backlog import Backlog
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

    def send(self, backlog: Backlog) -> float:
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


class DeadLetters:
    """Rejected records with their key and value unchanged, and their place and reason in headers. At least once."""

    def __init__(self, writer: Writer, out_of_time: Callable[[], bool]) -> None:
        self._writer, self._out_of_time = writer, out_of_time

    def send(self, rejects: Sequence[RejectedRecord], whole: bool = True) -> None:
        """Returns once the broker has them all."""
        too_large: list[RejectedRecord] = []

        def settled(reject: RejectedRecord, refusal: str | None) -> None:
            if refusal:
                too_large.append(reject)

        for reject in rejects:
            message = reject.message
            place = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
            headers = {f"firstlight.{name}": str(value) for name, value in (place | {"reason": reject.reason}).items()}
            value, key = (message.value(), message.key()) if whole else (b"", None)
            while not self._writer.write(value, partial(settled, reject), key=key, headers=headers):
                self._wait()
        while self._wait():
            pass
        if too_large and whole:
            self.send(too_large, whole=False)

    def _wait(self) -> int:
        unconfirmed = self._writer.flush(0.1)
        if unconfirmed and self._out_of_time():
            raise FirstlightError(
                f"topic {self._writer.topic!r} has not confirmed {unconfirmed} rejected records, so the next start "
                "reads again from the last checkpoint"
            )
        return unconfirmed
