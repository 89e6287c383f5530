"""Rejected records on a Kafka topic."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from confluent_kafka import KafkaError

from ...state.errors import FirstlightError
from ..kafka.clients import Clients
from ..kafka.decoding import RejectedRecord
from .health import SinkHealth
from .topic import SinkWriter

_log = logging.getLogger(__name__)

# What a compacted topic says of a record without a key, and of the others in its batch.
_INVALID = (KafkaError.INVALID_RECORD, KafkaError._INVALID_DIFFERENT_RECORD)
# The parts that may be replaced in each attempt. The key gives way to the record's place, and the value to nothing.
_ATTEMPTS = ((), ("missing key",), ("missing key", "value"), ("key", "value"))


class _Writer(SinkWriter):
    def refusal(self, error: KafkaError | None) -> str | None:
        return str(error.str()) if error is not None and error.code() in _INVALID else super().refusal(error)


class DeadLetters:
    """At least once, with place and reason in headers, and key and value unchanged if the topic takes them so."""

    def __init__(self, clients: Clients, topic: str, gives_up: Callable[[SinkHealth], bool]) -> None:
        self._writer, self._gives_up = _Writer(clients, topic), gives_up
        self._waiting, self._moved_at = 0, time.monotonic()

    def health(self) -> SinkHealth:
        idle_s = time.monotonic() - self._moved_at if self._waiting else 0.0
        return SinkHealth("dead-letter", self._waiting, idle_s, unit="rejected record")

    def send(self, rejects: Sequence[RejectedRecord]) -> None:
        """Returns once the broker has them all."""
        for replaced in _ATTEMPTS:
            if not (refused := self._attempt(rejects, replaced)):
                return
            rejects = [reject for reject, _ in refused]
        raise self._stopped(f"refuses {len(refused):,} rejected records even without their content ({refused[0][1]})")

    def close(self) -> None:
        self._writer.abandon()

    def _attempt(self, rejects: Sequence[RejectedRecord], replaced: Sequence[str]) -> list[tuple[RejectedRecord, str]]:
        refused = []

        def settled(reject: RejectedRecord, refusal: str | None) -> None:
            self._waiting, self._moved_at = self._waiting - 1, time.monotonic()
            if refusal:
                refused.append((reject, refusal))

        if "value" in replaced:
            _log.warning(
                "Topic %r refused %d rejected records, which go without their values", self._writer.topic, len(rejects)
            )
        self._moved_at, self._waiting = time.monotonic(), len(rejects)
        for reject in rejects:
            while not self._writer.write(settled=partial(settled, reject), **_record(reject, replaced)):
                self._wait()
        while self._waiting:
            self._wait()
        return refused

    def _wait(self) -> None:
        if self._writer.flush(0.1) and self._gives_up(self.health()):
            raise self._stopped(f"has not confirmed {self._waiting:,} rejected records")

    def _stopped(self, problem: str) -> FirstlightError:
        return FirstlightError(
            f"topic {self._writer.topic!r} {problem}, so the next start reads again from the last checkpoint"
        )


def _record(reject: RejectedRecord, replaced: Sequence[str]) -> dict[str, Any]:
    message = reject.message
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    about = {"topic": topic, "partition": partition, "offset": offset, "reason": reject.reason}
    changes: dict[str, bytes] = {}
    if "key" in replaced or ("missing key" in replaced and message.key() is None):
        changes["key"] = f"{topic}[{partition}]@{offset}".encode()  # unique, so compaction keeps every one
    if "value" in replaced:
        changes["value"] = b""
    if changes:
        about["replaced"] = ",".join(changes)
    headers = {f"firstlight.{name}": str(value) for name, value in about.items()}
    return {"key": message.key(), "value": message.value(), **changes, "headers": headers}
