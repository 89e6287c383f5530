"""Looks at the brokers every second or two, off the dataflow's thread.

A consumer that is cut off or stuck looks just like one on a quiet topic, so only asking the brokers can tell.
"""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from .clients import Clients
from .cluster import Cluster, Offsets, Partition, Unanswered
from .settings import FollowSettings

_log = logging.getLogger(__name__)

_EVERY_S = 1.0
_PATIENCE_S = 5.0

_Waits: TypeAlias = dict[Partition, tuple[int, float]]  # the offset at which each partition stands, and since when


class Look(NamedTuple):
    """What the sources are told of one look at the brokers."""

    ends: Offsets
    topic_ids: dict[str, str]
    stalled: list[Partition]


class Watch:
    """Its public attributes are replaced whole, so any thread may read them. Its thread ends with `close`."""

    ends: Offsets
    """As far as each partition can be read, which is up to its first open transaction."""
    log_ends: Offsets
    look: Look

    def __init__(
        self, clients: Clients, topics: list[str], settings: FollowSettings, read_offsets: Callable[[], Offsets]
    ) -> None:
        self._topics, self._settings, self._read_offsets = topics, settings, read_offsets
        self._cluster = Cluster(clients)
        self.look = Look(*self._ask(), [])
        self.outage: str | None = None
        self.stalled: list[Partition] = []
        self.blocked: list[Partition] = []
        """Those in which a transaction has been open for as long as makes a stall."""
        self.checkpointed: Offsets = {}
        """To be committed to the consumer group."""
        self._committed: Offsets = {}
        self._commit_problem: str | None = None
        self._waiting: _Waits = {}
        self._blocked: _Waits = {}
        self._cluster.timeout_s = min(clients.timeout_s, _PATIENCE_S)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="broker watch", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()  # each of its questions has a time limit
        self._cluster.close()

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

    def _ask(self) -> tuple[Offsets, dict[str, str]]:
        partitions = self._cluster.partitions(self._topics)
        ends = self._cluster.ends(partitions)
        self.log_ends = self._cluster.ends(partitions, committed=False)
        self.ends = ends
        return ends, self._cluster.topic_ids(self._topics)

    def _look(self) -> None:
        answers = self._ask()
        if self.outage:
            _log.info("Kafka is answering again")
            self.outage, self._waiting = None, {}
        self._find_stalls()
        self.look = Look(*answers, self.stalled)
        self._find_open_transactions()
        self._commit()

    def _find_stalls(self) -> None:
        self._waiting = _behind(self._read_offsets(), self.ends, self._waiting)
        self.stalled = self._overdue(self._waiting)

    def _find_open_transactions(self) -> None:
        self._blocked = _behind(self.ends, self.log_ends, self._blocked)
        blocked = self._overdue(self._blocked)
        for partition in set(blocked).difference(self.blocked):
            _log.warning("Records of %s wait behind a transaction open at offset %d", partition, self.ends[partition])
        self.blocked = blocked

    def _overdue(self, waits: _Waits) -> list[Partition]:
        return [each for each, (_, since) in waits.items() if time.monotonic() - since >= self._settings.stall_after]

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


def _behind(offsets: Offsets, ends: Offsets, before: _Waits) -> _Waits:
    """The partitions that are short of their ends. One that has not moved keeps its time from `before`."""
    return {
        each: before[each] if each in before and before[each][0] == offset else (offset, time.monotonic())
        for each, offset in offsets.items()
        if offset < ends.get(each, 0)
    }
