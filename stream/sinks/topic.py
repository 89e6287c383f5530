"""Alerts and dead letters on Kafka topics."""

from collections.abc import Callable, Sequence
from functools import partial

import orjson

from ...state.errors import FirstlightError
from ..kafka.decoding import RejectedRecord
from ..kafka.writer import Writer
from ..storage.outbox import Entry
from .undelivered import Undelivered


class TopicSink:
    """At least once, and in order for each key: the user, or else the item."""

    name = "topic"

    def __init__(self, writer: Writer, undelivered: Undelivered) -> None:
        self._writer, self._undelivered = writer, undelivered
        self._queued = 0  # the number of the last alert handed to librdkafka
        self._confirmed: set[int] = set()

    def send(self, entries: list[Entry]) -> list[Entry]:
        for entry in entries:
            if entry.number > self._queued:
                key = entry.alert.get("user", entry.alert.get("item"))
                if not self._writer.write(orjson.dumps(entry.alert), partial(self._settled, entry), key=key):
                    break
                self._queued = entry.number
        self._writer.flush(0.02)
        unsettled = [entry for entry in entries if entry.number not in self._confirmed]
        self._confirmed.clear()
        return unsettled

    def _settled(self, entry: Entry, refusal: str | None) -> None:
        if refusal:
            self._undelivered.keep(self.name, entry.alert, refusal)
        self._confirmed.add(entry.number)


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
