"""Follows topics from where a state folder left off, and never skips a record in silence."""

import logging
import time
from collections.abc import Mapping

from ...operators.units import moment_ns
from ...state.errors import FirstlightError
from ..storage.progress import TopicProgress
from .clients import Clients
from .cluster import Cluster, Offsets, Partition, Unanswered
from .reader import OffsetLost, Reader, RecordBatch
from .settings import FollowSettings
from .watch import Watch

_log = logging.getLogger(__name__)


class Source:
    """Settles every starting offset when it is made, and fetches nothing until `begin`."""

    def __init__(
        self, clients: Clients, topics: list[str], settings: FollowSettings, saved: Mapping[str, TopicProgress]
    ) -> None:
        self._settings, self._saved = settings, saved
        self._cluster = Cluster(clients)
        partitions = self._cluster.partitions(topics)
        self._topic_ids = {topic: saved[topic].id for topic in topics if topic in saved}
        self._starts = self._first_offsets([partition for partition in partitions if partition.topic not in saved])
        self._starts |= {each: offset for each, offset in _offsets_of(saved).items() if each.topic in topics}
        self._starts = self._checked(self._starts)
        self.reader = Reader(clients, settings.group)
        self.watch = Watch(clients, topics, settings, lambda: dict(self.reader.offsets))
        self._targets: Offsets = {}
        self._seen_ends: Offsets = {}
        self._restarted_at = time.monotonic()

    @property
    def offsets(self) -> Offsets:
        """The next record of each partition."""
        return dict(self.reader.offsets or self._starts)

    @property
    def lags(self) -> Offsets:
        offsets = self.offsets
        return {each: max(end - offsets[each], 0) for each, end in self.watch.ends.items() if each in offsets}

    @property
    def caught_up(self) -> bool:
        """Whether every partition has reached the end that it had when reading began."""
        return all(self.reader.offsets.get(partition, 0) >= end for partition, end in self._targets.items())

    def begin(self) -> None:
        self._targets = self.watch.ends
        self.reader.assign(self._starts)

    def read(self, wait_s: float) -> RecordBatch:
        if self.watch.ends is not self._seen_ends:
            self._heed_watch()
        try:
            return self.reader.read(wait_s)
        except OffsetLost:
            self._restart()
            return RecordBatch.empty()

    def progress(self, offsets: Offsets) -> dict[str, TopicProgress]:
        """For the manifest. A topic that is no longer followed keeps its place."""
        return dict(self._saved) | {
            topic: TopicProgress(id_, {each.number: offset for each, offset in offsets.items() if each.topic == topic})
            for topic, id_ in self._topic_ids.items()
        }

    def show_checkpoint(self, progress: Mapping[str, TopicProgress]) -> None:
        """From any thread. The consumer group only displays these offsets; they are never read back."""
        self.watch.checkpointed = {at: offset for at, offset in _offsets_of(progress).items() if at in self.watch.ends}

    def close(self) -> None:
        self.watch.close()
        self.reader.close()

    def _heed_watch(self) -> None:
        self._seen_ends = self.watch.ends
        new = self._seen_ends.keys() - self.reader.offsets.keys()
        stuck = self.watch.stalled and time.monotonic() - self._restarted_at > self._settings.stall_after
        if stuck:
            _log.warning("No progress on %s; fetching afresh", ", ".join(map(str, self.watch.stalled)))
        if new or stuck or self._recreated(self.watch.topic_ids):
            self._restart()

    def _restart(self) -> None:
        self._restarted_at = time.monotonic()
        try:
            offsets = self._checked(self.offsets)
        except Unanswered:
            offsets = self.offsets  # whatever is wrong will show again once the brokers are back
        self._targets = self.watch.ends  # a partition that was cut short may never reach its old end
        self.reader.assign(offsets)

    def _first_offsets(self, partitions: list[Partition]) -> Offsets:
        start = self._settings.start
        if start == "earliest":
            return self._cluster.oldest(partitions)
        if start == "latest":
            return self._cluster.ends(partitions)
        return self._cluster.at_time(partitions, moment_ns(start, "--start"))

    def _recreated(self, topic_ids: Mapping[str, str]) -> list[str]:
        return [topic for topic, id_ in topic_ids.items() if self._topic_ids.get(topic) not in (None, id_)]

    def _checked(self, offsets: Offsets) -> Offsets:
        """These offsets, and 0 for partitions added since, provided that the brokers still have them all."""
        topics = sorted({partition.topic for partition in offsets})
        partitions, topic_ids = self._cluster.partitions(topics), self._cluster.topic_ids(topics)
        oldest, ends = self._cluster.oldest(partitions), self._cluster.ends(partitions, committed=False)
        recreated = self._recreated(topic_ids)
        gaps = [f"topic {topic!r} is not the one that was read before: it was made anew" for topic in recreated]
        checked = dict(oldest)
        for partition in (each for each in partitions if each.topic not in recreated):
            offset, first, end = offsets.get(partition, 0), oldest[partition], ends[partition]
            if partition not in offsets:
                _log.info("Partition %s is new; reading it from its beginning", partition)
            if offset < first:
                gaps.append(f"{partition} has lost offsets {offset} to {first - 1}, which were not yet read")
            elif offset > end:
                gaps.append(f"{partition} was read up to offset {offset} but now ends at {end}")
            else:
                checked[partition] = offset
        if gaps:
            problem = "; ".join(gaps[:3]) + (f"; and {len(gaps) - 3} more" if len(gaps) > 3 else "")
            if not self._settings.accept_gaps:
                raise FirstlightError(
                    f"{problem}. To go on from the oldest records that Kafka has, run with --accept-gaps, adding "
                    "--backfill LOG if you have the missing events"
                )
            _log.warning("%s; going on from the oldest records that Kafka has", problem)
        self._topic_ids = {topic: topic_ids.get(topic, self._topic_ids.get(topic)) for topic in topics}
        return checked


def _offsets_of(progress: Mapping[str, TopicProgress]) -> Offsets:
    return {Partition(topic, number): at for topic, each in progress.items() for number, at in each.offsets.items()}
