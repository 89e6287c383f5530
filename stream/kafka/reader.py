"""Reads assigned partitions in batches, keeping the offset of each."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from .clients import Clients
from .cluster import Cluster, Offsets, Partition, topic_partitions

_log = logging.getLogger(__name__)

BATCH_RECORDS = 20_000
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE)
_HOPELESS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._FATAL,
)


class OffsetLost(FirstlightError):
    """The broker does not have the next record of a partition."""


@dataclass(frozen=True, slots=True)
class RecordBatch:
    """Records with a value, in order within each partition."""

    messages: list[Any]
    values: list[bytes]
    partitions: list[Partition]
    origins: Array
    """For each record, its partition's place in `partitions`."""
    tombstones: int = 0

    @classmethod
    def empty(cls) -> "RecordBatch":
        return cls([], [], [], np.empty(0, np.int64))

    def times_ms(self) -> list[int]:
        """The records' own timestamps; -1 where there is none."""
        return [stamp for _, stamp in map(Message.timestamp, self.messages)]

    def where(self, keep: Array) -> "RecordBatch":
        messages, values = list(compress(self.messages, keep)), list(compress(self.values, keep))
        return RecordBatch(messages, values, self.partitions, self.origins[keep], self.tombstones)


class Reader:
    """Belongs to one thread, though others may read `offsets`."""

    def __init__(self, clients: Clients, group: str = "firstlight") -> None:
        self._clients = clients
        self.consumer = clients.consumer(group)
        self.offsets: Offsets = {}
        """The next record of each partition."""
        self.idle: set[Partition] = set()
        """The partitions that had nothing more when they were last heard from."""
        self._topics: dict[str, int] = {}
        self._last_problem = ""

    def assign(self, offsets: Offsets) -> None:
        """Read these partitions and no others. Whatever was fetched ahead is dropped."""
        self.offsets = dict(offsets)
        self.idle &= offsets.keys()
        self._topics = {topic: code for code, topic in enumerate(sorted({each.topic for each in offsets}))}
        for topic in self._topics:
            with suppress(KafkaException):  # only a short cut: without it the first fetch waits half a second
                self.consumer.list_topics(topic, timeout=1)
        self.consumer.assign(topic_partitions(offsets))

    def read(self, wait_s: float) -> RecordBatch:
        """Whatever arrives within `wait_s`, or sooner a full batch. Raises `OffsetLost`, having taken nothing."""
        # Each pass over the messages is a `map` of a C method: at a million a second, a Python loop is too slow.
        messages: list[Any] = self.consumer.consume(BATCH_RECORDS, wait_s)
        ends: Offsets = {}
        if any(map(Message.error, messages)):
            ends = dict(self._ends(filter(Message.error, messages)))
            messages = [message for message in messages if not message.error()]
        partitions, origins = self._advance(messages) if messages else ([], np.empty(0, np.int64))
        for partition, end in ends.items():
            # The end may lie past the last record, beyond transaction markers and aborted records.
            if end >= self.offsets[partition]:
                self.offsets[partition] = end
                self.idle.add(partition)
        values: list[Any] = list(map(Message.value, messages))
        if all(values) or not (tombstones := values.count(None)):
            return RecordBatch(messages, values, partitions, origins)
        batch = RecordBatch(messages, values, partitions, origins, tombstones)
        return batch.where(np.array([value is not None for value in values]))

    def close(self) -> None:
        self.consumer.close()

    def _advance(self, messages: list[Any]) -> tuple[list[Partition], Array]:
        keys = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        if len(self._topics) > 1:
            topics = map(self._topics.__getitem__, map(Message.topic, messages))  # type: ignore[arg-type]
            keys |= np.fromiter(topics, np.int64, len(messages)) << 32
        # Records come in long runs from one partition, so only the last of each run is looked at.
        run_ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]), len(keys) - 1)
        partitions = []
        for row in run_ends.tolist():
            partition = Partition(messages[row].topic(), messages[row].partition())
            self.offsets[partition] = messages[row].offset() + 1
            self.idle.discard(partition)
            partitions.append(partition)
        return partitions, np.repeat(np.arange(len(run_ends)), np.diff(run_ends, prepend=-1))

    def _ends(self, notices: Iterator[Any]) -> Iterator[tuple[Partition, int]]:
        for notice in notices:
            error, partition = notice.error(), Partition(notice.topic(), notice.partition())
            if error.code() == KafkaError._PARTITION_EOF:
                yield partition, notice.offset()
                continue
            problem = (
                f"cannot read {partition if partition.topic else 'from Kafka'}: {self._clients.masked(error.str())}"
            )
            if error.code() in _OUT_OF_RANGE:
                raise OffsetLost(problem)
            if error.code() in _HOPELESS or error.fatal():
                raise FirstlightError(problem)
            if problem != self._last_problem:
                _log.warning("%s", problem)
            self._last_problem = problem


def read_range(clients: Clients, starts: Offsets, ends: Offsets) -> Iterator[RecordBatch]:
    """The records from each start up to, but not at, its end."""
    unfinished = {partition for partition, start in starts.items() if start < ends[partition]}
    with closing(Reader(clients)) as reader:
        reader.assign({partition: starts[partition] for partition in unfinished})
        heard_at = time.monotonic()
        while unfinished:
            batch = reader.read(0.05)
            if done := {partition for partition in unfinished if reader.offsets[partition] >= ends[partition]}:
                reader.consumer.pause([TopicPartition(*partition) for partition in done])
                unfinished -= done
            if not unfinished.issuperset(batch.partitions):
                limits = np.array([ends[partition] for partition in batch.partitions])[batch.origins]
                batch = batch.where(np.fromiter(map(Message.offset, batch.messages), np.int64) < limits)
            if batch.partitions:
                yield batch
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > clients.timeout_s:
                Cluster(clients).ends(unfinished)  # raises if the brokers have gone
                heard_at = time.monotonic()
