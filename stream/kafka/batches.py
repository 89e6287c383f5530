"""Records as they come from one read."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from ...state.native.arrays import Array
from .cluster import Partition


class SparseRun(NamedTuple):
    """Consecutive records of a partition, among which some offsets from `start` to `end` have none."""

    partition: Partition
    start: int
    end: int
    messages: list[Any]


@dataclass(frozen=True, slots=True)
class RecordBatch:
    """Records with a value, in runs that each come from one partition and are in its order."""

    messages: list[Any]
    values: list[bytes]
    partitions: list[Partition]
    """By run."""
    origins: Array
    """For each record, its run's place in `partitions`."""
    tombstones: list[Any] = field(default_factory=list)
    sparse_runs: list[SparseRun] = field(default_factory=list)

    @classmethod
    def empty(cls) -> "RecordBatch":
        return cls([], [], [], np.empty(0, np.int64))

    def offsets(self) -> Array:
        return np.fromiter(map(Message.offset, self.messages), np.int64, len(self.messages))

    def times_ms(self) -> list[int]:
        """The records' own timestamps; -1 where there is none."""
        return [stamp for _, stamp in map(Message.timestamp, self.messages)]

    def for_each_record(self, by_run: list[int]) -> Array:
        spread: Array = np.array(by_run, np.int64)[self.origins]
        return spread

    def where(self, keep: Array) -> "RecordBatch":
        messages, values = list(compress(self.messages, keep)), list(compress(self.values, keep))
        return replace(self, messages=messages, values=values, origins=self.origins[keep])


def partition_of(message: Any) -> Partition:
    return Partition(message.topic(), message.partition())
