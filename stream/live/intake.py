"""What the workers have read between them, as far as the feed has accepted their reports."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...state.errors import FirstlightError
from ...state.links.events import Events
from ..formats.event_types import TypeCounts, describe_types
from ..kafka.cluster import Offsets
from ..kafka.source import joined, offsets_of
from ..kafka.watch import Watch
from ..storage.progress import GuardProgress, Progress
from .reports import Position, Report
from .watermark import Watermark

_log = logging.getLogger(__name__)

_COMPLAIN_EVERY_S = 60


class Intake:
    """It starts from the position of worker 0, which has all partitions until they are shared out.

    `stored` gives the state folder's events, and is called only if its event clock is in doubt.
    """

    def __init__(
        self,
        saved: Progress,
        position: Position,
        types: TypeCounts,
        open_watch: Callable[[Callable[[], Offsets]], Watch],
        stored: Callable[[], Iterable[Events]],
    ) -> None:
        self.watermark = Watermark.restored(saved.now_ns, saved.recent_ns, lambda: (part.time_ns for part in stored()))
        self.types, self.skipped = types, Counter(saved.skipped)
        self.held = saved.held
        self.backfilled = list(saved.backfilled)
        self.positions = [position]
        """By worker."""
        self.remembered = position.remembered
        """What all decoders are to go by."""
        self.is_reading = False
        self.failure: FirstlightError | None = None
        """Why nothing more will be taken. What came before is sound: checkpoint it, and then raise this."""
        self._topics, self._reread, self._guard = dict(saved.topics), saved.reread, position.guard
        self._is_stopped = position.guard.stopped
        self._logged_mappings, self._logged_types = {position.mapping}, set[str]()
        self._complain_at = 0.0
        self.watch = open_watch(lambda: self._offsets() if self.is_reading else {})

    @property
    def caught_up(self) -> bool:
        return all(position.caught_up for position in self.positions) and not self.failure

    @property
    def in_doubt(self) -> bool:
        return self.positions[0].in_doubt

    @property
    def may_share_out(self) -> bool:
        """One worker alone finds out how records are written, and reads those that an earlier run has read."""
        return bool(self.remembered) and not any(topic.reread for topic in self.positions[0].topics.values())

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(position.problem for position in self.positions if position.problem))

    @property
    def lags(self) -> Offsets:
        """Records that wait behind an open transaction count too."""
        offsets = self._offsets()
        return {each: max(end - offsets[each], 0) for each, end in self.watch.log_ends.items() if each in offsets}

    def share_out(self, positions: Sequence[Position]) -> None:
        self._guard, self.positions = self._guard_progress(), list(positions)

    def accept(self, worker: int, report: Report, remembered_before: dict[str, Any]) -> None:
        """Of two decoders that find out something at the same time, the first to report has its way."""
        position = self.positions[worker] = report.position
        if remembered_before == self.remembered:
            self.remembered = position.remembered
        if report.failure:
            self.failure = self.failure or report.failure
            self._is_stopped |= position.guard.stopped
        self.skipped.update(report.skipped)
        self.types.update(report.types)
        for arrivals in report.arrivals:
            self.watermark.observe(*arrivals)
        self._log_news(report)

    def advance_clock(self) -> None:
        self.watermark.advance([partition for position in self.positions for partition in position.busy])

    def at_end(self, for_good: bool) -> None:
        """The topic has been read up to the end that it had at the start."""
        self._is_stopped = False
        if for_good:
            # Kafka says that a partition is idle only after its last record, and this run will not wait to hear it.
            self.watermark.finish()

    def progress(self) -> Progress:
        for topic in self.positions[0].topics:  # one that is no longer followed keeps its place
            former_id = self._topics[topic].id if topic in self._topics else None
            self._topics[topic] = joined([each.topics[topic] for each in self.positions], former_id)
        return Progress(
            topics=dict(self._topics),
            now_ns=self.watermark.now_ns,
            recent_ns=self.watermark.recent_ns,
            held=self.held,
            remembered=self.remembered and self.remembered | {"outdated": self._is_stopped},
            backfilled=list(self.backfilled),
            skipped=dict(+self.skipped),
            guard=self._guard_progress(),
            reread=self._reread,
        )

    def show_checkpoint(self, progress: Progress) -> None:
        """From any thread. The consumer group only displays these offsets; they are never read back."""
        offsets = offsets_of(progress.topics)
        self.watch.checkpointed = {each: offset for each, offset in offsets.items() if each in self.watch.ends}

    def close(self) -> None:
        self.watch.close()

    def _offsets(self) -> Offsets:
        return {each: offset for position in self.positions for each, offset in offsets_of(position.topics).items()}

    def _guard_progress(self) -> GuardProgress:
        parts = [self._guard, *(position.guard for position in self.positions)]
        rejects = {name: tally for part in parts for name, tally in part.rejects.items()}
        unrated = {name: tally for part in parts for name, tally in part.unrated.items()}
        return GuardProgress(rejects, unrated, self._is_stopped)

    def _log_news(self, report: Report) -> None:
        if report.rejects and time.monotonic() >= self._complain_at:
            self._complain_at = time.monotonic() + _COMPLAIN_EVERY_S
            first = report.rejects[0].row()
            _log.warning("Rejected %(source)s at offset %(offset)d: %(reason)s (logged once a minute)", first)
        if (mapping := report.position.mapping) not in self._logged_mappings:
            self._logged_mappings.add(mapping)
            _log.info("Reading records as: %s", mapping)
        if new := self.types.listed.keys() - self._logged_types:
            self._logged_types |= new
            summary = {name: each for name, each in self.types.summary().items() if name in new}
            for line in describe_types(summary, most=len(new)):
                _log.info("%s", line)
