"""From the topic to accepted events and rejects, with a record of how far that has got."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...state.links.events import Events
from ..formats.records import RecordDecoder, RegistryUnavailableError
from ..kafka.decoding import RejectedRecord, decode
from ..kafka.reader import RecordBatch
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


class Intake:
    def __init__(self, source: Source, decoder: RecordDecoder, saved: Progress, max_reject_share: float) -> None:
        self.source, self._decoder = source, decoder
        self.watermark = Watermark(saved.now_ns)
        self.guard = RejectGuard(max_reject_share, proven=bool(saved.remembered))
        self.skipped = Counter(saved.skipped)
        self.held = saved.held
        self.backfilled = list(saved.backfilled)
        self.problem: str | None = None
        """Why a batch that has been read cannot be decoded yet."""
        self._undecoded: RecordBatch | None = None
        self._offsets = source.offsets  # past the last record that was handed over
        self._mapping = decoder.mapping
        self._complain_at = 0.0

    @property
    def caught_up(self) -> bool:
        return self.source.caught_up and self._undecoded is None

    def take(self) -> Taken:
        """What has arrived, after a wait of milliseconds at most."""
        batch = self._undecoded or self.source.read(_WAIT_S)
        try:
            taken = self._accept(batch) if batch.values else Taken()
        except RegistryUnavailableError as error:
            if not self.problem:
                _log.warning("%s; waiting for it", error)
            self._undecoded, self.problem = batch, str(error)
            time.sleep(0.2)
            return Taken()
        self._undecoded, self.problem, self._offsets = None, None, self.source.offsets
        self.skipped["tombstones"] += batch.tombstones
        busy = self._offsets.keys() - self.source.reader.idle
        self.watermark.advance(busy, time.time_ns())
        if not busy:
            self.guard.at_end(for_good=False)
        return taken

    def progress(self) -> Progress:
        return Progress(
            topics=self.source.progress(self._offsets),
            now_ns=self.watermark.now_ns,
            held=self.held,
            remembered=self._decoder.remembered() if self.guard.proven else {},
            backfilled=list(self.backfilled),
            skipped=dict(+self.skipped),
        )

    def _accept(self, batch: RecordBatch) -> Taken:
        decoded, rejects = decode(self._decoder, batch, time.time_ns())
        self.guard.count(len(batch.values), rejects)
        self.skipped.update(rejected=len(rejects), filtered=decoded.filtered)
        if rejects and time.monotonic() >= self._complain_at:
            self._complain_at = time.monotonic() + _COMPLAIN_EVERY_S
            _log.warning(
                "Rejected %(source)s at offset %(offset)d: %(reason)s (logged once a minute)", rejects[0].row()
            )
        if not len(decoded.events):
            return Taken(None, rejects)
        if self._decoder.mapping != self._mapping:
            self._mapping = self._decoder.mapping
            _log.info("Reading records as: %s", self._mapping)
        self.watermark.observe(batch.partitions, batch.origins[decoded.rows], decoded.events.time_ns)
        return Taken(decoded.events, rejects)
