"""From one worker's partitions to accepted events and rejects."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...operators.units import date_ns
from ...state.links.events import Events
from ...state.native.arrays import Array
from ..formats.decoded import Decoded
from ..formats.records import RecordDecoder, RegistryUnavailableError
from ..kafka.batches import RecordBatch
from ..kafka.decoding import RejectedRecord, decode
from ..kafka.source import Assignment, Source
from ..kafka.watch import Look
from ..storage.progress import Progress
from ..storage.tombstones import WrittenMs
from .reject_guard import RejectGuard
from .reports import Arrivals, Position, Report

_log = logging.getLogger(__name__)

_WAIT_S = 0.005  # a read waits this long to fill its batch, so it is also the delay that batching adds

OpenDecoder: TypeAlias = Callable[[dict[str, Any]], RecordDecoder]
"""From what an earlier decoder remembered."""


class Taken(NamedTuple):
    events: Events
    repeats: Array | None
    """Which of the events are from records that an earlier run has read, and so may be stored already."""
    written_ms: WrittenMs


class Reading:
    """Belongs to one thread. It owns the source, which `close` ends."""

    def __init__(
        self, open_source: Callable[[], Source], open_decoder: OpenDecoder, saved: Progress, max_reject_share: float
    ) -> None:
        self._open_decoder, self._decoder = open_decoder, open_decoder(saved.remembered)
        self.source = open_source()
        self.fingerprint = self._decoder.fingerprint
        self.guard = RejectGuard(max_reject_share, self._decoder.needs_ratings, saved.guard, bool(saved.remembered))
        self._undecoded: RecordBatch | None = None
        self._look: Look | None = None
        self._problem: str | None = None

    def go_back(self, done: str | None) -> str | None:
        """Before anything is read: to the records that changed settings or --reread-from want read again.

        It obeys that flag once for each time and way of reading, so that it may stay in a settings file. `done` is
        what the last run returned.
        """
        source, asked = self.source, None
        if (moment := source.settings.reread_from) is not None:
            time_ns = date_ns(moment, "--reread-from")
            if (asked := f"{time_ns} {self.fingerprint}") == done:
                _log.info("An earlier run has gone back to --reread-from %s, so this one carries on", moment)
            else:
                _log.info("Reading the records from %s again", moment)
                source.rewind(source.offsets_at(time_ns))
        if self.guard.stopped or self._decoder.is_changed:
            source.rewind(self.guard.start_over(list(source.offsets)))
        return asked

    def narrow(self, assignment: Assignment) -> None:
        self.source.narrow(assignment)
        self.guard.keep(self.source.offsets)

    def tell(self, look: Look | None, remembered: dict[str, Any] | None) -> None:
        """Of the brokers, and of what another worker's decoder has found out. None is no news."""
        self._look = look or self._look
        if remembered is not None:
            self._decoder = self._open_decoder(remembered)

    def take(self, report: Report) -> Taken | None:
        """What has arrived, after a wait of milliseconds at most. All but the events goes into the report."""
        batch = self._undecoded or self._read()
        read_before, old_tombstones = self.source.read_before(batch)
        try:
            taken = self._accept(batch, read_before, report) if batch.values else None
        except RegistryUnavailableError as error:
            if not self._problem:
                _log.warning("%s; waiting for it", error)
            self._undecoded, self._problem = batch, str(error)
            time.sleep(0.2)
            return None
        self._undecoded, self._problem = None, None
        if report.failure:
            return None
        self.source.acknowledge()
        report.skipped["tombstones"] += len(batch.tombstones) - old_tombstones
        if self.guard.in_doubt and not self.source.busy:
            self.guard.at_end(for_good=False)
        return taken

    def position(self) -> Position:
        source, guard = self.source, self.guard
        return Position(
            topics=source.progress(),
            guard=guard.progress(),
            remembered=self._decoder.remembered() if guard.proven else {},
            mapping=self._decoder.mapping,
            busy=source.busy,
            caught_up=source.caught_up and self._undecoded is None,
            in_doubt=guard.in_doubt,
            problem=self._problem,
        )

    def close(self) -> None:
        self.source.close()

    def _read(self) -> RecordBatch:
        if look := self._look:
            self._look = None
            self.source.heed(look)
        return self.source.read(_WAIT_S)

    def _accept(self, batch: RecordBatch, read_before: Array | None, report: Report) -> Taken | None:
        decoded, rejects = decode(self._decoder, batch, time.time_ns())
        report.failure = self.guard.judge(batch, decoded, rejects, read_before)
        if report.failure:
            return None
        filtered, repeats, types = decoded.filtered, None, self._decoder.types
        if read_before is not None:
            rejects, filtered = _skipped_anew(decoded, rejects, ~read_before)
            repeats = read_before[decoded.rows]
        report.rejects += rejects
        report.skipped.update(rejected=len(rejects), filtered=filtered)
        report.types.update(types.listed)
        types.listed = Counter()
        if not len(events := decoded.events):
            return None
        report.accepted += len(events)
        report.arrivals.append(Arrivals(events.time_ns, batch.partitions, batch.origins[decoded.rows]))
        return Taken(events, repeats, partial(_written_ms, batch, decoded.rows))


def _written_ms(batch: RecordBatch, event_rows: Array, events: Array) -> Array:
    return np.array([batch.messages[row].timestamp()[1] for row in event_rows[events]], np.int64)


def _skipped_anew(decoded: Decoded, rejects: list[RejectedRecord], new: Array) -> tuple[list[RejectedRecord], int]:
    """The rejects, and the number of filtered records, among the `new` records of a batch."""
    rejects = [reject for reject, (row, _) in zip(rejects, decoded.rejects, strict=True) if new[row]]
    filtered = new.copy()
    filtered[[*decoded.rows, *(row for row, _ in decoded.rejects)]] = False
    return rejects, int(np.count_nonzero(filtered))
