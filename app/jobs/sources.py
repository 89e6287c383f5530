"""The events of a replay or a backtest, from files, a table or a range of a topic."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from ..config.settings import Settings
from ..operators.engine.ticks import EncodedBlock
from ..output.console import Progress, no_progress
from ..state.errors import FirstlightError
from ..state.links.events import Events
from ..stream.formats.chunks import BlockReceipt, Chunk
from ..stream.formats.event_types import TypeCounts
from ..stream.formats.log import Log
from ..stream.formats.rejects import RejectLog
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.settings import KafkaSettings, RangeSettings
from ..stream.runtime.read_ahead import ReadAhead
from ..stream.runtime.settings import WorkerSettings
from .assembly import needs_ratings
from .settings_fit import SettingsFit


class Reading:
    """Starts reading at once, on another thread. Iterate it once, and close it.

    A `source` that is None or an empty list means the topic in the settings. `keep` is given every batch,
    on the reading thread, with ratings even if the settings do not need them.
    With `lend`, iterate `batches`, which leaves a share of the decoding to the other processes of a cluster.
    """

    def __init__(
        self,
        source: Any,
        settings: Settings,
        progress: Progress = no_progress,
        keep: Callable[[Events], None] | None = None,
        lend: bool = False,
    ) -> None:
        self._source, self._settings, self._progress, self._keep = source, settings, progress, keep
        cluster = settings[WorkerSettings]
        self._fit = SettingsFit(settings)
        needs_events = self._fit.needs_ids or settings[ReadSettings].category
        self._cluster = cluster if lend and not needs_events else WorkerSettings(workers=cluster.workers)
        self._uncounted: deque[Chunk] = deque()  # from the oldest block that is still out, to keep rejects in order
        self.rejects = RejectLog()
        self.types = TypeCounts(settings[ReadSettings])
        self.filtered = 0
        self.unmatched: dict[str, list[str]] = {}
        """By setting, the ignored ids that no event has. Known once the log is read."""
        self._chunks = ReadAhead[Chunk](self._read, size_of=lambda chunk: chunk.nbytes)

    @property
    def mapping(self) -> str:
        mapping: str = self._log.mapping
        return mapping

    def __iter__(self) -> Iterator[Events]:
        return (chunk.events for chunk in self._counted())

    def batches(self) -> Iterator[Events | EncodedBlock]:
        return (chunk.encoded or chunk.events for chunk in self._counted())

    def take_receipt(self, receipt: BlockReceipt | None) -> Events:
        """For the oldest block that is still out. With no receipt it is decoded now, and gives its events."""
        in_turn = self._uncounted[0].in_turn
        assert in_turn is not None
        chunk = self._uncounted[0] = receipt.rest if receipt else in_turn()
        self._fit.see_times((receipt or chunk.events).time_ns)
        self._count()
        return chunk.events

    def close(self) -> None:
        self._chunks.close()

    def _counted(self) -> Iterator[Chunk]:
        read_bytes = 0
        for chunk in self._chunks:
            self._uncounted.append(chunk)
            self._count()
            read_bytes += chunk.read_bytes
            self._progress("Reading", read_bytes, self._log.total_bytes)
            yield chunk

    def _count(self) -> None:
        while self._uncounted and not self._uncounted[0].in_turn:
            chunk = self._uncounted.popleft()
            self.rejects.add(chunk.rejects, chunk.left_out)
            self.types.update(chunk.types)
            self.filtered += chunk.filtered

    def _read(self) -> Iterator[Chunk]:
        self._log = self._open()
        for chunk in self._log:
            self._fit.see(chunk.events)
            if self._keep:
                self._keep(chunk.events)
            yield chunk
        self.unmatched = self._fit.report_unmatched(whole_log=True)

    def _open(self) -> Any:
        source, settings, now_ns = self._source, self._settings, time.time_ns()
        ratings = needs_ratings(settings)
        if source is not None and not (isinstance(source, list | tuple) and not source):
            keep_ratings = self._keep is not None
            return Log(
                source,
                settings[ReadSettings],
                ratings=ratings,
                now_ns=now_ns,
                keep_ratings=keep_ratings,
                cluster=self._cluster,
            )
        if not settings[KafkaSettings].topic:
            raise FirstlightError("name a log, or a topic with --brokers and --topic")
        from ..stream.formats.records import RecordDecoder
        from ..stream.kafka.topic_log import TopicLog

        decoder = RecordDecoder(settings[ReadSettings], settings[RecordSettings], ratings=ratings, remembered=None)
        self.types = decoder.types
        return TopicLog(settings[KafkaSettings], settings[RangeSettings], decoder, now_ns)
