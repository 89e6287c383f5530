"""From the topic to accepted events and rejects, with a record of how far that has got."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...operators.units import date_ns
from ...state.errors import FirstlightError
from ...state.links.events import Events
from ...state.native.arrays import Array
from ..formats.decoded import Decoded
from ..formats.event_types import describe_types
from ..formats.records import RecordDecoder, RegistryUnavailableError
from ..kafka.batches import RecordBatch
from ..kafka.decoding import RejectedRecord, decode
from ..kafka.source import Source
from ..storage.progress import Progress
from .reject_guard import RejectGuard
from .watermark import Watermark

_log = logging.getLogger(__name__)

_WAIT_S = 0.005  # a read waits this long to fill its batch, so it is also the delay that batching adds
_COMPLAIN_EVERY_S = 60


class Taken(NamedTuple):
    events: Events | None = None
    rejects: Sequence[RejectedRecord] = ()
    """Only those that no earlier run has recorded."""
    repeats: Array | None = None
    """Which of the events are from records that an earlier run has read, and so may be stored already."""
    written_ms: Callable[[Array], Array] | None = None
    """Gives the Kafka timestamps of the records behind these rows of `events`; -1 where there is none."""


class Intake:
    """`stored` gives the state folder's events, and is called only if its event clock is in doubt."""

    def __init__(
        self,
        source: Source,
        decoder: RecordDecoder,
        saved: Progress,
        max_reject_share: float,
        stored: Callable[[], Iterable[Events]] = tuple,
    ) -> None:
        self.source, self._decoder, self.types = source, decoder, decoder.types
        self.watermark = Watermark.restored(saved.now_ns, saved.recent_ns, lambda: (part.time_ns for part in stored()))
        self.guard = RejectGuard(max_reject_share, decoder.needs_ratings, saved.guard, proven=bool(saved.remembered))
        self.skipped = Counter(saved.skipped)
        self.held = saved.held
        self.backfilled = list(saved.backfilled)
        self.problem: str | None = None
        """Why a batch that has been read cannot be decoded yet."""
        self.failure: FirstlightError | None = None
        """Why nothing more will be taken. What came before is sound: checkpoint it, and then raise this."""
        self._undecoded: RecordBatch | None = None
        self._mapping = decoder.mapping
        self._types_logged: set[str] = set()
        self._complain_at = 0.0
        self._reread = self._rewind_as_asked(saved.reread)
        if self.guard.stopped or decoder.is_changed:
            source.rewind(self.guard.start_over(list(source.offsets)))

    @property
    def caught_up(self) -> bool:
        return self.source.caught_up and self._undecoded is None and not self.failure

    def take(self) -> Taken:
        """What has arrived, after a wait of milliseconds at most."""
        if self.failure:
            raise self.failure
        batch = self._undecoded or self.source.read(_WAIT_S)
        read_before, old_tombstones = self.source.read_before(batch)
        try:
            taken = self._accept(batch, read_before) if batch.values else Taken()
        except RegistryUnavailableError as error:
            if not self.problem:
                _log.warning("%s; waiting for it", error)
            self._undecoded, self.problem = batch, str(error)
            time.sleep(0.2)
            return Taken()
        self._undecoded, self.problem = None, None
        if self.failure:
            return Taken()
        self.source.acknowledge()
        self.skipped["tombstones"] += len(batch.tombstones) - old_tombstones
        busy = self.source.offsets.keys() - self.source.reader.idle
        self.watermark.advance(busy)
        if not busy:
            self.guard.at_end(for_good=False)
        return taken

    def at_end(self, for_good: bool) -> None:
        """The topic has been read up to the end that it had at the start."""
        self.guard.at_end(for_good)
        self.guard.stopped = False
        if for_good:
            # Kafka says that a partition is idle only after its last record, and this run will not wait to hear it.
            self.watermark.finish()

    def progress(self) -> Progress:
        return Progress(
            topics=self.source.progress(),
            now_ns=self.watermark.now_ns,
            recent_ns=self.watermark.recent_ns,
            held=self.held,
            remembered=self._decoder.remembered(outdated=self.guard.stopped) if self.guard.proven else {},
            backfilled=list(self.backfilled),
            skipped=dict(+self.skipped),
            guard=self.guard.progress(),
            reread=self._reread,
        )

    def _rewind_as_asked(self, done: str | None) -> str | None:
        """Obeys --reread-from once for each time and way of reading, so that it may stay in a settings file."""
        if (moment := self.source.settings.reread_from) is None:
            return None
        time_ns = date_ns(moment, "--reread-from")
        if (asked := f"{time_ns} {self._decoder.fingerprint}") == done:
            _log.info("An earlier run has gone back to --reread-from %s, so this one carries on", moment)
        else:
            _log.info("Reading the records from %s again", moment)
            self.source.rewind(self.source.offsets_at(time_ns))
        return asked

    def _accept(self, batch: RecordBatch, read_before: Array | None) -> Taken:
        decoded, rejects = decode(self._decoder, batch, time.time_ns())
        self.failure = self.guard.judge(batch, decoded, rejects, read_before)
        if self.failure:
            return Taken()
        filtered, repeats = decoded.filtered, None
        if read_before is not None:
            rejects, filtered = _skipped_anew(decoded, rejects, ~read_before)
            repeats = read_before[decoded.rows]
        self.skipped.update(rejected=len(rejects), filtered=filtered)
        self._log_news(rejects)
        if not len(decoded.events):
            return Taken(None, rejects)
        self.watermark.observe(decoded.events.time_ns, batch.partitions, batch.origins[decoded.rows])
        return Taken(decoded.events, rejects, repeats, partial(_written_ms, batch, decoded.rows))

    def _log_news(self, rejects: Sequence[RejectedRecord]) -> None:
        if rejects and time.monotonic() >= self._complain_at:
            self._complain_at = time.monotonic() + _COMPLAIN_EVERY_S
            _log.warning(
                "Rejected %(source)s at offset %(offset)d: %(reason)s (logged once a minute)", rejects[0].row()
            )
        if self._decoder.mapping != self._mapping:
            self._mapping = self._decoder.mapping
            _log.info("Reading records as: %s", self._mapping)
        if new := self.types.listed.keys() - self._types_logged:
            self._types_logged |= new
            summary = {name: each for name, each in self.types.summary().items() if name in new}
            for line in describe_types(summary, most=len(new)):
                _log.info("%s", line)


def _written_ms(batch: RecordBatch, event_rows: Array, events: Array) -> Array:
    return np.array([batch.messages[row].timestamp()[1] for row in event_rows[events]], np.int64)


def _skipped_anew(decoded: Decoded, rejects: list[RejectedRecord], new: Array) -> tuple[list[RejectedRecord], int]:
    """The rejects, and the number of filtered records, among the `new` records of a batch."""
    rejects = [reject for reject, (row, _) in zip(rejects, decoded.rejects, strict=True) if new[row]]
    filtered = new.copy()
    filtered[[*decoded.rows, *(row for row, _ in decoded.rejects)]] = False
    return rejects, int(np.count_nonzero(filtered))
