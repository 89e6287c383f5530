"""Reads assigned partitions in batches, keeping the offset of each."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from .batches import RecordBatch, SparseRun, partition_of
from .clients import Clients
from .cluster import Cluster, Offsets, Partition, topic_partitions

_log = logging.getLogger(__name__)

BATCH_RECORDS = 20_000
BATCH_BYTES = 16 << 20
_REVIEW_RECORDS = 5000  # the size of fetches is chosen anew after so many
_BACKLOG = (1000, 100_000)  # records, below which large fetches end and from which they begin
_LARGE_VALUE_BYTES = 32 << 10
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


class Reader:
    """Belongs to one thread, though others may read `offsets`.

    librdkafka unpacks a whole fetch at once, and zstd can pack gigabytes into one of the usual size. So fetches are
    small, except on a long backlog of values that have proved to be small.
    """

    def __init__(self, clients: Clients, group: str = "firstlight", committed: bool = True) -> None:
        self._clients, self._group, self._committed = clients, group, committed
        self._large_fetches = False
        self.consumer = clients.consumer(group, committed, self._large_fetches)
        self.offsets: Offsets = {}
        """The next record of each partition."""
        self.idle: set[Partition] = set()
        """The partitions that had nothing more when they were last heard from."""
        self.last_messages: dict[Partition, Any] = {}
        """Of the partitions in the last batch."""
        self._topics: dict[str, int] = {}
        self._unread: list[Any] = []  # taken from librdkafka, but too much for one batch
        self._most_records = BATCH_RECORDS
        self._recent_records = self._recent_bytes = 0
        self._last_problem = ""

    def assign(self, offsets: Offsets) -> None:
        """Read these partitions and no others. Whatever was fetched ahead is dropped."""
        self.offsets, self._unread, self.last_messages = dict(offsets), [], {}
        self.idle &= offsets.keys()
        self._topics = {topic: code for code, topic in enumerate(sorted({each.topic for each in offsets}))}
        for topic in self._topics:
            with suppress(KafkaException):  # only a short cut: without it the first fetch waits half a second
                self.consumer.list_topics(topic, timeout=1)
        self.consumer.assign(topic_partitions(offsets))

    def drop(self, partitions: set[Partition]) -> None:
        """Read no more of these."""
        self.consumer.incremental_unassign([TopicPartition(*partition) for partition in partitions])
        self.offsets = {partition: offset for partition, offset in self.offsets.items() if partition not in partitions}
        self._unread = [message for message in self._unread if partition_of(message) not in partitions]

    def read(self, wait_s: float) -> RecordBatch:
        """Whatever arrives within `wait_s`, or sooner a full batch. Raises `OffsetLost`, having taken nothing."""
        # Each pass over the messages is a `map` of a C method: at a million a second, a Python loop is too slow.
        self._review_fetch_size()
        messages, values = self._take(wait_s)
        ends: Offsets = {}
        if any(map(Message.error, messages)):
            ends = dict(self._ends(filter(Message.error, messages)))
            messages = [message for message in messages if not message.error()]
            values = list(map(Message.value, messages))
        self.last_messages = {}
        partitions, origins, sparse_runs = self._advance(messages) if messages else ([], np.empty(0, np.int64), [])
        for partition, end in ends.items():
            # The end may lie past the last record, beyond transaction markers and aborted records.
            if end >= self.offsets[partition]:
                self.offsets[partition] = end
                self.idle.add(partition)
        tombstones = [] if all(values) else [message for message in messages if message.value() is None]
        batch = RecordBatch(messages, values, partitions, origins, tombstones, sparse_runs)
        return batch.where(np.array([value is not None for value in values])) if tombstones else batch

    def close(self) -> None:
        self.consumer.close()

    def _take(self, wait_s: float) -> tuple[list[Any], list[Any]]:
        """Messages and their values, up to the first that makes them `BATCH_BYTES`."""
        messages: list[Any] = self._unread or self.consumer.consume(self._most_records, wait_s)
        values, self._unread = list(map(Message.value, messages)), []
        step = len(messages) // 1000 | 1  # a sample is enough to tell a batch that is nowhere near the limit
        if (size := step * sum(map(len, messages[::step]))) > BATCH_BYTES // 2:
            sizes = np.cumsum(list(map(len, messages)))
            count = int(np.searchsorted(sizes[:-1], BATCH_BYTES)) + 1
            messages, values, self._unread, size = messages[:count], values[:count], messages[count:], sizes[count - 1]
        if size:  # large values are left in librdkafka's queue, which then holds off the next fetch
            self._most_records = min(BATCH_RECORDS, int(len(messages) * BATCH_BYTES // size) + 1)
        self._recent_records += len(messages)
        self._recent_bytes += size
        return messages, values

    def _review_fetch_size(self) -> None:
        at_end = self._large_fetches and self.idle.issuperset(self.offsets)
        if not at_end and self._recent_records < _REVIEW_RECORDS and self._recent_bytes < BATCH_BYTES:
            return
        small_values = self._recent_bytes < self._recent_records * _LARGE_VALUE_BYTES
        self._recent_records = self._recent_bytes = 0
        large = not at_end and small_values and self._backlog() >= _BACKLOG[not self._large_fetches]
        if large != self._large_fetches:
            self.consumer.close()  # its settings are fixed
            self._large_fetches, self.consumer = large, self._clients.consumer(self._group, self._committed, large)
            self.assign(self.offsets)

    def _backlog(self) -> int:
        """By the ends that the last fetches told of."""
        return sum(
            max(self.consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)[1] - offset, 0)
            for partition, offset in self.offsets.items()
        )

    def _advance(self, messages: list[Any]) -> tuple[list[Partition], Array, list[SparseRun]]:
        keys = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        if len(self._topics) > 1:
            topics = map(self._topics.__getitem__, map(Message.topic, messages))  # type: ignore[arg-type]
            keys |= np.fromiter(topics, np.int64, len(messages)) << 32
        # Records come in long runs from one partition, so only the last of each run is looked at.
        bounds = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
        partitions, sparse_runs = [], []
        for first_row, end_row in pairwise(bounds):
            last = messages[end_row - 1]
            partition = partition_of(last)
            start, end = self.offsets[partition], last.offset() + 1
            if end - start > end_row - first_row:
                sparse_runs.append(SparseRun(partition, start, end, messages[first_row:end_row]))
            self.offsets[partition], self.last_messages[partition] = end, last
            self.idle.discard(partition)
            partitions.append(partition)
        return partitions, np.repeat(np.arange(len(partitions)), np.diff(bounds)), sparse_runs

    def _ends(self, notices: Iterator[Any]) -> Iterator[tuple[Partition, int]]:
        for notice in notices:
            error, partition = notice.error(), partition_of(notice)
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


def read_range(clients: Clients, starts: Offsets, ends: Offsets, committed: bool = True) -> Iterator[RecordBatch]:
    """The records from each start up to, but not at, its end."""
    unfinished = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if not unfinished:
        return
    with closing(Reader(clients, committed=committed)) as reader:
        reader.assign(unfinished)
        heard_at = time.monotonic()
        while reader.offsets:
            batch = reader.read(0.02)
            if done := {partition for partition, offset in reader.offsets.items() if offset >= ends[partition]}:
                reader.drop(done)
                batch = batch.where(batch.offsets() < batch.for_each_record([ends[each] for each in batch.partitions]))
            if batch.partitions:
                yield batch
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > clients.timeout_s:
                Cluster(clients).ends(reader.offsets)  # raises if the brokers have gone
                heard_at = time.monotonic()


def records_at(clients: Clients, offsets: Offsets) -> dict[Partition, Any]:
    """The message at each of these offsets, committed or not, where there is one."""
    batches = read_range(clients, offsets, {each: offset + 1 for each, offset in offsets.items()}, committed=False)
    messages = (message for batch in batches for message in batch.messages + batch.tombstones)
    return {partition_of(each): each for each in messages if each.offset() == offsets[partition_of(each)]}
