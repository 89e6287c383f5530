"""The events of a replay or a backtest, from files, a table or a range of a topic."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from ..config.settings import Settings
from ..operators.settings import ScoringSettings
from ..output.console import Progress, no_progress
from ..state.errors import FirstlightError
from ..state.links.events import Events
from ..stream.formats.account import Account
from ..stream.formats.chunks import Chunk
from ..stream.formats.dispatch import THREADS
from ..stream.formats.event_types import TypeCounts
from ..stream.formats.log import Log
from ..stream.formats.rejects import RejectLog
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.formats.shares import Share, shares_of
from ..stream.kafka.settings import KafkaSettings, RangeSettings
from ..stream.replay.cuts import Cuts
from ..stream.replay.loading import Loading, ShareLoading
from ..stream.runtime.read_ahead import MOST_BYTES, ReadAhead
from ..stream.runtime.settings import TickSettings, WorkerSettings
from .assembly import needs_ratings
from .settings_fit import SettingsFit

_TICK_BYTES = 4 * 2**20  # of events, past which a worker keeps the rest for the next tick


class Reading:
    """Starts reading at once, on another thread. Iterate it or its `loading`, once, and close it.

    A `source` that is None or an empty list means the topic in the settings. `keep` is given every batch,
    on the reading thread, with ratings even if the settings do not need them.
    If it is `shared`, only `loading` will do: every worker then reads a share of the files.
    """

    def __init__(
        self,
        source: Any,
        settings: Settings,
        progress: Progress = no_progress,
        keep: Callable[[Events], None] | None = None,
        shared: bool = False,
    ) -> None:
        self._settings, self._progress, self._later = settings, progress, list[Callable[[], _ShareReading]]()
        self.rejects, self.types = RejectLog(), TypeCounts(settings[ReadSettings])
        self.filtered, self.mapping = 0, ""
        self.unmatched: dict[str, list[str]] = {}
        """By setting, the ignored ids that no event has. Like the other findings, known once the log is read."""
        open_first: Callable[[], Any] = self._open_topic
        if source is not None and not (isinstance(source, list | tuple) and not source):
            # A state folder and the categories of events are kept in process 0, which must then see every event.
            is_shared = shared and not (keep or settings[ReadSettings].category)
            cluster = settings[WorkerSettings] if is_shared else WorkerSettings()
            try:
                open_first = self._divide(source, cluster, keep_ratings=keep is not None)
            except FirstlightError as error:  # raised in the dataflow, it ends the other processes too
                open_first = partial(_fail, error)
        self._first = _ShareReading(open_first, self._findings(), len(self._later) + 1, keep)

    def __iter__(self) -> Iterator[Events]:
        first = self._first
        with suppress(StopIteration):
            while True:
                yield from first.take(wait=True)
                self._report(first.read_bytes)
        self._conclude([first.findings])

    def loading(self) -> Loading:
        return ShareLoading([lambda: self._first, *self._later], cuts_of(self._settings), self._report, self._conclude)

    def close(self) -> None:
        self._first.close()

    def _divide(self, source: Any, cluster: WorkerSettings, keep_ratings: bool) -> Callable[..., Log]:
        """Sets the later shares aside for their workers, and gives what opens the first."""
        first, *later = shares_of(source, cluster.shards) or [source]
        log = partial(
            Log,
            settings=self._settings[ReadSettings],
            ratings=needs_ratings(self._settings),
            keep_ratings=keep_ratings,
            now_ns=time.time_ns(),
            threads=max(THREADS // cluster.workers, 1) if later else THREADS,
        )
        for worker, share in enumerate(later, start=1):
            process, findings = worker // cluster.workers, self._findings(is_share=True)
            checked = share.with_checksums() if process else share
            self._later.append(partial(_open_share, log, checked, process, findings, cluster.shards))
        return partial(log, first)

    def _findings(self, is_share: bool = False) -> _Findings:
        types = TypeCounts(self._settings[ReadSettings])
        return _Findings(SettingsFit(self._settings), RejectLog(is_share), types, Account("the log"))

    def _report(self, read_bytes: int) -> None:
        if read_bytes:
            self._progress("Reading", read_bytes, self._first.total_bytes)

    def _conclude(self, shares: list[_Findings]) -> None:
        fit, account = SettingsFit(self._settings), Account(shares[0].account.name)
        for findings in shares:
            fit.include(findings.fit)
            self.rejects.include(findings.rejects, account.lines)
            self.types.update(findings.types.listed)
            self.filtered += findings.filtered
            account.include(findings.account)
        account.refuse_emptiness(self._settings[ReadSettings])
        self.mapping = account.mapping
        self.unmatched = fit.report_unmatched(whole_log=True)

    def _open_topic(self) -> Any:
        settings = self._settings
        if not settings[KafkaSettings].topic:
            raise FirstlightError("name a log, or a topic with --brokers and --topic")
        from ..stream.formats.records import RecordDecoder
        from ..stream.kafka.topic_log import TopicLog

        ratings = needs_ratings(settings)
        decoder = RecordDecoder(settings[ReadSettings], settings[RecordSettings], ratings=ratings, remembered=None)
        return TopicLog(settings[KafkaSettings], settings[RangeSettings], decoder, time.time_ns())


def cuts_of(settings: Settings) -> Cuts:
    return Cuts(settings[TickSettings], settings[ScoringSettings].range_ns)


@dataclass
class _Findings:
    """All that a share of a log holds besides its events."""

    fit: SettingsFit
    rejects: RejectLog
    types: TypeCounts
    account: Account
    filtered: int = 0


class _ShareReading:
    def __init__(
        self,
        open_log: Callable[[], Any],
        findings: _Findings,
        shares: int,
        keep: Callable[[Events], None] | None = None,
    ) -> None:
        self.findings, self.read_bytes = findings, 0
        self.total_bytes: int | None = None
        # An only share gets far ahead during start-up. Several go in step, and need only enough for the next ticks.
        most_bytes = MOST_BYTES if shares == 1 else 3 * _TICK_BYTES
        self._chunks = ReadAhead[Chunk](
            partial(self._read, open_log, keep), size_of=lambda chunk: chunk.nbytes, most_bytes=most_bytes
        )

    def take(self, wait: bool) -> list[Events]:
        chunks = self._chunks.take(wait, _TICK_BYTES)
        self.read_bytes += sum(chunk.read_bytes for chunk in chunks)
        return [chunk.events for chunk in chunks]

    def close(self) -> None:
        self._chunks.close()

    def _read(self, open_log: Callable[[], Any], keep: Callable[[Events], None] | None) -> Iterator[Chunk]:
        log, findings = open_log(), self.findings
        self.total_bytes = log.total_bytes
        for chunk in log:
            findings.fit.see(chunk.events)
            findings.rejects.add(chunk.rejects, chunk.left_out)
            findings.types.update(chunk.types)
            findings.filtered += chunk.filtered
            if keep:
                keep(chunk.events)
            yield chunk
        findings.account = log.account if isinstance(log, Log) else Account("the topic", {log.mapping: None})


def _open_share(log: Callable[..., Log], share: Share, process: int, findings: _Findings, shares: int) -> _ShareReading:
    share.refuse_other_files(process)
    return _ShareReading(partial(log, share), findings, shares)


def _fail(error: FirstlightError) -> NoReturn:
    raise error
