"""One worker's source in a live run: stored segments, history, and its own partitions of the topic."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from ...operators.engine.ticks import Fetched
from ...state.errors import FirstlightError
from ...state.links.events import Events
from ...state.native.arrays import Array
from ..kafka.reader import BATCH_BYTES, BATCH_RECORDS
from ..kafka.source import Assignment
from ..kafka.watch import Look
from ..replay.cuts import Cuts
from ..storage.encoding import without
from ..storage.manifest import Segment
from ..storage.progress import Progress
from ..storage.restore import unexpired
from ..storage.shares import Shares
from .reading import Reading, Taken
from .reports import Batch, Categories, Position, Report
from .screening import Screening

LONG_BATCH = BATCH_RECORDS // 2
"""More events than this at once are a backlog."""

_QUIET_S = 0.1  # a worker that has nothing still reports this often
_LOADED_AT_ONCE = 100_000  # events


class Observer(Protocol):
    def see(self, events: Events) -> None: ...


class Request(NamedTuple):
    """For a worker's next report."""

    look: Look | None
    remembered: dict[str, Any] | None
    """These two as for `Reading.tell`."""
    is_prompt: bool
    """Whether the feed waits for it. Otherwise it comes when there is news."""
    is_holding: bool


class Release(NamedTuple):
    """A tick's order."""

    numbers: Sequence[int]
    is_loaded: bool


class WorkerSource:
    """The feed calls it as a service, and is told of each batch that it holds. The dataflow calls only `fetch`."""

    def __init__(
        self,
        share: int,
        worker: int,
        shares: Shares,
        screening: Screening,
        cuts: Cuts,
        observer: Observer,
        open_reading: Callable[[Assignment, Progress], Reading],
    ) -> None:
        self._share, self._worker, self._shares = share, worker, shares
        self._screening, self._cuts, self._open_reading = screening, cuts, open_reading
        self._observer: Observer | None = observer
        self._numbers = itertools.count()
        self._held: dict[int, Events] = {}
        self.reading: Reading | None = None
        self.are_stored: Callable[[Events], Array] | None = None
        """Given to worker 0, which alone reads records a second time."""

    def restore(self, segment: Segment, rows: range) -> list[Batch]:
        return self._hold(unexpired(self._shares.read(segment), rows, self._screening.tombstones), is_new=False)

    def add_history(self, events: Events) -> list[Batch]:
        return self._hold(events, is_new=True)

    def follow(self, assignment: Assignment, progress: Progress, fingerprint: int) -> Position:
        """From here on it reads just these partitions. `fingerprint` is that of process 0's settings for reading."""
        self.reading = self.reading or self._open_reading(assignment, progress)
        if self.reading.fingerprint != fingerprint:
            raise FirstlightError("the processes of a cluster must be given the same settings for reading records")
        self.reading.narrow(assignment)
        return self.reading.position()

    def take(self, request: Request) -> Report:
        reading = self.reading
        assert reading
        reading.tell(request.look, request.remembered)
        report, source, ends_at = Report(), reading.source, time.monotonic() + _QUIET_S
        before = source.offsets, source.busy
        while True:
            if taken := reading.take(report):
                report.batches += self._hold(self._screened(taken, report), is_new=True)
            if request.is_holding and taken and len(taken.events) > LONG_BATCH and _has_room(report):
                continue
            has_news = report.failure or before != (source.offsets, source.busy)
            if request.is_prompt or has_news or time.monotonic() > ends_at:
                report.position = reading.position()
                return report

    def at_end(self, for_good: bool) -> None:
        assert self.reading
        self.reading.guard.at_end(for_good)

    def take_cuts(self) -> Cuts:
        """Of the events that were loaded since it was last asked. Only between ticks."""
        cuts, self._cuts = self._cuts, self._cuts.blank()
        return cuts

    def take_observer(self) -> Observer | None:
        """It has seen every event so far, and is shown no more."""
        observer, self._observer = self._observer, None
        return observer

    def fetch(self, news: Release) -> Fetched:
        batches = [self._held.pop(number) for number in news.numbers]
        for events in batches if news.is_loaded else ():
            self._cuts.see(events.time_ns)
        return Fetched(batches, None)

    def close(self) -> None:
        if self.reading:
            self.reading.close()

    def _screened(self, taken: Taken, report: Report) -> Events:
        unwanted = self._screening.gone(taken.events, taken.written_ms)
        report.skipped["gone"] += int(unwanted.sum())
        if taken.repeats is not None and taken.repeats.any():
            assert self.are_stored
            unwanted |= taken.repeats & self.are_stored(taken.events)
        return without(taken.events, unwanted)

    def _hold(self, events: Events, is_new: bool) -> list[Batch]:
        if not events:
            return []
        if self._observer:
            self._observer.see(events)
        categories = None if events.category is None else Categories(events)
        number, newest_ns = next(self._numbers), int(events.time_ns.max())
        batch = Batch(self._share, self._worker, number, len(events), events.nbytes, newest_ns, categories)
        self._held[batch.number] = replace(events, category=None)  # only process 0's catalogue is told of those
        if is_new:
            self._shares.hold(batch.key, events)
        return [batch]


def _has_room(report: Report) -> bool:
    size_bytes = sum(batch.size_bytes for batch in report.batches) + sum(reject.size for reject in report.rejects)
    return report.accepted < _LOADED_AT_ONCE and size_bytes < BATCH_BYTES
