"""Finds the records that Kafka has lost before they were read, to retention, truncation or compaction."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from ...state.errors import FirstlightError
from ..storage.progress import LastRecord
from .batches import SparseRun
from .clients import Clients
from .cluster import Cluster, Offsets, Partition
from .reader import read_range, records_at

_log = logging.getLogger(__name__)

_POLICY_KEPT_S = 60
_SPARE_MARKERS = 16  # a run may begin with the markers of transactions whose records came before it


def report_gaps(gaps: list[str], accepted: bool) -> None:
    if not gaps:
        return
    problem = "; ".join(gaps[:3]) + (f"; and {len(gaps) - 3} more" if len(gaps) > 3 else "")
    if not accepted:
        raise FirstlightError(
            f"{problem}. To go on with the records that Kafka has, give --accept-gaps; a live run can take the missing "
            "events from --backfill LOG"
        )
    _log.warning("%s; going on with the records that Kafka has", problem)


def last_record(message: Any) -> LastRecord:
    return LastRecord(message.offset(), message.leader_epoch(), message.timestamp()[1])


def find_truncated(clients: Clients, cluster: Cluster, last: Mapping[Partition, LastRecord]) -> set[Partition]:
    """The partitions in which the record that was read last is no longer at its offset, which they must still span.

    Records written after a truncation have a new leader epoch, or if the cluster was restored, other timestamps.
    """
    found = records_at(clients, {partition: record.offset for partition, record in last.items()})
    replaced = {partition for partition, message in found.items() if last_record(message) != last[partition]}
    return replaced | {each for each in last.keys() - found.keys() if not cluster.is_compacted(each.topic)}


class CompactionCheck:
    """Tells offsets that compaction has emptied from those of transaction markers and aborted records."""

    def __init__(self, clients: Clients, cluster: Cluster, accept_gaps: bool) -> None:
        self._clients, self._cluster, self._accept_gaps = clients, cluster, accept_gaps
        self._policies: dict[str, tuple[bool, float]] = {}
        self._transactional: set[str] = set()
        self._reported: set[Partition] = set()

    def check(self, runs: list[SparseRun]) -> None:
        """Raises at a loss, unless gaps are accepted. Raises `Unanswered` if the brokers are needed and silent."""
        for run in runs:
            if run.partition not in self._reported and self._has_lost_records(run):
                lost = run.end - run.start - len(run.messages)
                gap = f"{run.partition} has lost {lost:,} of the offsets {run.start} to {run.end - 1} to compaction"
                report_gaps([f"{gap}, which keeps only the last record of each key"], self._accept_gaps)
                self._reported.add(run.partition)

    def _has_lost_records(self, run: SparseRun) -> bool:
        if not self._is_compacted(run.partition.topic):
            return False
        if {each.key() == each.value() for each in run.messages if each.value() is not None} == {True}:
            return False  # keyed as `publish` does, so only exact repeats were removed
        if not self._is_transactional(run.partition.topic):
            return True
        # Clients are not shown the markers. But each closes a record or more, so they fill half the offsets at most.
        fewest = (run.end - run.start - _SPARE_MARKERS) / 2
        if len(run.messages) >= fewest:
            return False
        with_aborted = read_range(self._clients, {run.partition: run.start}, {run.partition: run.end}, committed=False)
        return sum(len(batch.messages) + len(batch.tombstones) for batch in with_aborted) < fewest

    def _is_compacted(self, topic: str) -> bool:
        if topic not in self._policies or time.monotonic() > self._policies[topic][1]:
            self._policies[topic] = self._cluster.is_compacted(topic), time.monotonic() + _POLICY_KEPT_S
        return self._policies[topic][0]

    def _is_transactional(self, topic: str) -> bool:
        """Compaction spares a partition's newest record, so one that ends without a record ends with a marker."""
        if topic not in self._transactional:
            partitions = self._cluster.partitions([topic])
            oldest, settled = self._cluster.oldest(partitions), self._cluster.ends(partitions)
            newest: Offsets = {each: end - 1 for each, end in settled.items() if end > oldest[each]}
            if len(records_at(self._clients, newest)) < len(newest):
                self._transactional.add(topic)
        return topic in self._transactional
