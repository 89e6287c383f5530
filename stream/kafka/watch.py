"""Looks at the brokers every second or two, off the dataflow's thread.

A consumer that is cut off or stuck looks just like one on a quiet topic, so only asking the brokers can tell.
"""

import logging
import threading
import time
from collections.abc import Callable

from .clients import Clients
from .cluster import Cluster, Offsets, Partition, Unanswered
from .settings import FollowSettings

_log = logging.getLogger(__name__)

_EVERY_S = 1.0
_PATIENCE_S = 5.0


class Watch:
    """Its public attributes are replaced whole, so any thread may read them."""

    def __init__(
        self, clients: Clients, topics: list[str], settings: FollowSettings, read_offsets: Callable[[], Offsets]
    ) -> None:
        self._topics, self._settings, self._read_offsets = topics, settings, read_offsets
        self._cluster = Cluster(clients)
        self.ends = self._cluster.ends(self._cluster.partitions(topics))
        self.topic_ids = self._cluster.topic_ids(topics)
        self.outage: str | None = None
        self.stalled: list[Partition] = []
        self.checkpointed: Offsets = {}
        """To be committed to the consumer group."""
        self._committed: Offsets = {}
        self._commit_problem: str | None = None
        self._waiting: dict[Partition, tuple[int, float]] = {}  # where each lagging partition is, and since when
        self._cluster.timeout_s = min(clients.timeout_s, _PATIENCE_S)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="broker watch", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_PATIENCE_S)

    def _run(self) -> None:
        while not self._closed.wait(_EVERY_S):
            try:
                self._look()
            except Unanswered as error:
                if not self.outage:
                    _log.warning("%s; waiting for it", error)
                self.outage = str(error)
        if not self.outage:
            self._commit()

    def _look(self) -> None:
        self.ends = self._cluster.ends(self._cluster.partitions(self._topics))
        self.topic_ids = self._cluster.topic_ids(self._topics)
        if self.outage:
            _log.info("Kafka is answering again")
            self.outage, self._waiting = None, {}
        self._find_stalls()
        self._commit()

    def _find_stalls(self) -> None:
        now, waiting = time.monotonic(), {}
        for partition, offset in self._read_offsets().items():
            if offset < self.ends.get(partition, 0):
                before = self._waiting.get(partition)
                waiting[partition] = before if before and before[0] == offset else (offset, now)
        self._waiting = waiting
        self.stalled = [each for each, (_, since) in waiting.items() if now - since >= self._settings.stall_after]

    def _commit(self) -> None:
        if (offsets := self.checkpointed) == self._committed:
            return
        try:
            self._cluster.commit(self._settings.group, offsets)
            self._committed, self._commit_problem = offsets, None
        except Unanswered as error:
            if str(error) != self._commit_problem:
                _log.warning("Lag tools will be out of date for group %r: %s", self._settings.group, error)
            self._commit_problem = str(error)
