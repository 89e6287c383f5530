"""Follows topics from where a state folder left off, and never skips a record in silence."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from ...operators.units import date_ns
from ...state.native.arrays import Array
from ..storage.progress import LastRecord, TopicProgress
from .batches import RecordBatch, partition_of
from .clients import Clients
from .cluster import Cluster, Offsets, Partition, Unanswered
from .gaps import CompactionCheck, find_truncated, last_record, report_gaps
from .reader import OffsetLost, Reader
from .settings import FollowSettings
from .watch import Look

_log = logging.getLogger(__name__)
_Value = TypeVar("_Value")

_NOTHING = (0, 0)  # as a range of offsets


class Assignment(NamedTuple):
    """The partitions that one of several readers follows, those that are added later included."""

    topics: list[str]
    reader: int = 0
    readers: int = 1

    def has(self, partition: Partition) -> bool:
        return (self.topics.index(partition.topic) + partition.number) % self.readers == self.reader

    def own(self, values: Mapping[Partition, _Value]) -> dict[Partition, _Value]:
        return {partition: value for partition, value in values.items() if self.has(partition)}


class Source:
    """Settles every starting offset when it is made, and fetches nothing until it is told of a first `Look`.

    A batch counts as read once it is acknowledged, which must be before the next `read`.
    """

    def __init__(
        self, clients: Clients, assignment: Assignment, settings: FollowSettings, saved: Mapping[str, TopicProgress]
    ) -> None:
        self.settings, self._clients, self._assignment = settings, clients, assignment
        self._cluster = Cluster(clients)
        self._compaction = CompactionCheck(clients, self._cluster, settings.accept_gaps)
        partitions = self._cluster.partitions(assignment.topics)
        self._cluster.refuse_group_in_use(settings.group)
        followed = {topic: saved[topic] for topic in assignment.topics if topic in saved}
        self._topic_ids = {topic: each.id for topic, each in followed.items()}
        starts = self._first_offsets([partition for partition in partitions if partition.topic not in saved])
        self.offsets = starts | offsets_of(followed)
        """The next record of each partition. Replaced whole, so any thread may read it."""
        self._first = starts | _by_partition(followed, lambda each: each.first)
        self._last = _by_partition(followed, lambda each: each.last)
        self._reread = _by_partition(followed, lambda each: each.reread)
        self._check_offsets()
        self.reader = Reader(clients, settings.group)
        self._ends: Offsets = {}
        self._targets: Offsets | None = None
        self._in_doubt = False  # whether the offsets must be checked before anything more is read
        self._restarted_at = time.monotonic()

    @property
    def caught_up(self) -> bool:
        """Whether every partition has reached the end that it had when reading began."""
        targets = self._targets
        return targets is not None and all(self.offsets.get(each, 0) >= end for each, end in targets.items())

    @property
    def busy(self) -> set[Partition]:
        """The partitions that may have more to give."""
        return self.offsets.keys() - self.reader.idle

    def narrow(self, assignment: Assignment) -> None:
        """Leaves the other partitions to other readers. Only when all that was read is acknowledged."""
        self._assignment, own = assignment, assignment.own(self.offsets)
        if own != self.offsets:
            self._keep(own, own)
            if self._targets is not None:
                self._targets = assignment.own(self._targets)
                self.reader.assign(own)

    def offsets_at(self, time_ns: int) -> Offsets:
        return self._cluster.at_time(self.offsets, time_ns)

    def rewind(self, offsets: Offsets) -> None:
        """Read again from these offsets, where they are earlier. Only before the first `heed`."""
        earlier = {each: offset for each, offset in offsets.items() if offset < self.offsets.get(each, 0)}
        for partition, offset in earlier.items():
            first, end = self._reread.get(partition, (self._first.get(partition, 0), self.offsets[partition]))
            self._reread[partition], self._first[partition] = (first, end), min(first, offset)
            self._last.pop(partition, None)
        if earlier:
            self.offsets = self.offsets | earlier
            self._check_offsets()

    def heed(self, look: Look) -> None:
        self._ends, stalled = self._assignment.own(look.ends), list(filter(self._assignment.has, look.stalled))
        if self._targets is None:
            self._begin()
        stuck = stalled and time.monotonic() - self._restarted_at > self.settings.stall_after
        if stuck:
            _log.warning("No progress on %s; fetching afresh", ", ".join(map(str, stalled)))
        if self._ends.keys() - self.offsets.keys() or stuck or self._in_doubt or self._recreated(look.topic_ids):
            self._restart()

    def read(self, wait_s: float) -> RecordBatch:
        if self._in_doubt:
            time.sleep(wait_s)
            return RecordBatch.empty()
        try:
            batch = self.reader.read(wait_s)
            runs = batch.sparse_runs
            self._compaction.check([run for run in runs if not self._was_read(run.partition, run.start, run.end)])
        except (OffsetLost, Unanswered):
            self._restart()
            return RecordBatch.empty()
        return batch

    def read_before(self, batch: RecordBatch) -> tuple[Array | None, int]:
        """Which records an earlier run has read, or None if none; and how many of the tombstones it has."""
        if not self._reread:
            return None, 0
        ranges, offsets = [self._reread.get(each, _NOTHING) for each in batch.partitions], batch.offsets()
        firsts, ends = (batch.for_each_record([each[side] for each in ranges]) for side in (0, 1))
        again = (offsets >= firsts) & (offsets < ends)
        tombstones = sum(
            self._was_read(partition_of(each), each.offset(), each.offset() + 1) for each in batch.tombstones
        )
        return again if again.any() else None, tombstones

    def acknowledge(self) -> None:
        if self._in_doubt:
            return
        self.offsets = dict(self.reader.offsets)
        self._last |= {partition: last_record(message) for partition, message in self.reader.last_messages.items()}
        self._reread = {each: span for each, span in self._reread.items() if self.offsets[each] < span[1]}

    def progress(self) -> dict[str, TopicProgress]:
        return {
            topic: TopicProgress(
                id=id_,
                offsets=_of_topic(self.offsets, topic),
                first=_of_topic(self._first, topic),
                last=_of_topic(self._last, topic),
                reread=_of_topic(self._reread, topic),
            )
            for topic, id_ in self._topic_ids.items()
        }

    def close(self) -> None:
        self.reader.close()
        self._cluster.close()

    def _was_read(self, partition: Partition, start: int, end: int) -> bool:
        first, read_to = self._reread.get(partition, _NOTHING)
        return first <= start and end <= read_to

    def _begin(self) -> None:
        self._targets = self._ends
        self.reader.assign(self.offsets)

    def _restart(self) -> None:
        self._restarted_at, self._in_doubt = time.monotonic(), True
        with suppress(Unanswered):  # tried again when the watch next hears from the brokers
            self._check_offsets()
            self._in_doubt = False
            self._begin()  # with new targets, as a partition that was cut short may never reach its old end

    def _first_offsets(self, partitions: list[Partition]) -> Offsets:
        start = self.settings.start
        if start == "earliest":
            return self._cluster.oldest(partitions)
        if start == "latest":
            return self._cluster.ends(partitions)
        return self._cluster.at_time(partitions, date_ns(start, "--start"))

    def _recreated(self, topic_ids: Mapping[str, str]) -> list[str]:
        return [topic for topic, id_ in topic_ids.items() if self._topic_ids.get(topic) not in (None, id_)]

    def _check_offsets(self) -> None:
        """Makes sure that the brokers still have the next record of each partition, and adds new partitions."""
        topics = self._assignment.topics
        partitions = list(filter(self._assignment.has, self._cluster.partitions(topics)))
        topic_ids = self._cluster.topic_ids(topics)
        oldest, ends = self._cluster.oldest(partitions), self._cluster.ends(partitions, committed=False)
        recreated = self._recreated(topic_ids)
        kept = [each for each in partitions if each.topic not in recreated]
        last: dict[Partition, LastRecord] = {
            each: record
            for each in kept
            if (record := self._last.get(each)) and oldest[each] <= record.offset < ends[each]
        }
        truncated = find_truncated(self._clients, self._cluster, last)
        gaps = [f"topic {topic!r} is not the one that was read before: it was made anew" for topic in recreated]
        sound: Offsets = {}
        for partition in kept:
            # Only markers lay after the last record, but a truncation may have put records in their place.
            offset = last[partition].offset + 1 if partition in last else self.offsets.get(partition, 0)
            if partition not in self.offsets:
                _log.info("Partition %s is new; reading it from its beginning", partition)
            if offset < oldest[partition]:
                gaps.append(
                    f"{partition} has lost offsets {offset} to {oldest[partition] - 1}, which were not yet read"
                )
            elif offset > ends[partition]:
                gaps.append(f"{partition} was read up to offset {offset} but now ends at {ends[partition]}")
            elif partition in truncated:
                gaps.append(f"{partition} was read up to offset {offset}, but was since truncated and written again")
            else:
                sound[partition] = offset
        report_gaps(gaps, self.settings.accept_gaps)
        self._keep(oldest | sound, sound)
        self._topic_ids = {topic: topic_ids.get(topic, self._topic_ids.get(topic)) for topic in topics}

    def _keep(self, offsets: Offsets, sound: Offsets) -> None:
        """What is known of the records before an offset holds only for the `sound` partitions."""
        self.offsets, self._first = offsets, _only(self._first, sound)
        self._last, self._reread = _only(self._last, sound), _only(self._reread, sound)


def offsets_of(progress: Mapping[str, TopicProgress]) -> Offsets:
    return _by_partition(progress, lambda each: each.offsets)


def joined(parts: Sequence[TopicProgress], former_id: str | None) -> TopicProgress:
    """From each reader's progress in one topic. Until all have seen that it was made anew, it has its `former_id`."""
    ids = {part.id for part in parts}
    return TopicProgress(
        id=ids.pop() if len(ids) == 1 else former_id,
        offsets={number: value for part in parts for number, value in part.offsets.items()},
        first={number: value for part in parts for number, value in part.first.items()},
        last={number: value for part in parts for number, value in part.last.items()},
        reread={number: value for part in parts for number, value in part.reread.items()},
    )


def _by_partition(
    progress: Mapping[str, TopicProgress], field: Callable[[TopicProgress], dict[int, _Value]]
) -> dict[Partition, _Value]:
    return {
        Partition(topic, number): value for topic, each in progress.items() for number, value in field(each).items()
    }


def _of_topic(values: Mapping[Partition, _Value], topic: str) -> dict[int, _Value]:
    return {partition.number: value for partition, value in values.items() if partition.topic == topic}


def _only(values: Mapping[Partition, _Value], partitions: Offsets) -> dict[Partition, _Value]:
    return {partition: value for partition, value in values.items() if partition in partitions}
