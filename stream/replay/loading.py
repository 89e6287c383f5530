"""Loads a log through the workers' own sources. Only summaries come back to the feed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from ...operators.engine.ticks import Fetched, Mode, Source, SourceOrder, Tick
from ...state.links.events import Events
from .cuts import Cuts


class ShareReading(Protocol):
    """A share of a log that is being read on another thread."""

    read_bytes: int
    findings: Any
    """Complete at the end."""

    def take(self, wait: bool) -> list[Events]:
        """The batches that are ready. Only if it may `wait` a moment does it raise an error, or `StopIteration`."""

    def close(self) -> None: ...


class _End(NamedTuple):
    cuts: Cuts
    findings: Any


class _Report(NamedTuple):
    read_bytes: int
    end: _End | None = None
    """Comes only from the share whose turn it is."""


class Loading:
    """The `LOAD` ticks of a replay. Once they have ended, `cuts` has seen every time."""

    def __init__(self, ticks: Iterator[Tick], cuts: Cuts) -> None:
        self.ticks, self.cuts = ticks, cuts
        self.reports: Sequence[_Report] = ()
        """Of the last tick's outcome, for the feed to set."""


class BatchLoading(Loading):
    """Of events that process 0 holds already."""

    def __init__(self, batches: Iterable[Events], cuts: Cuts) -> None:
        super().__init__(map(self._tick, batches), cuts)

    def _tick(self, batch: Events) -> Tick:
        self.cuts.see(batch.time_ns)
        return Tick(batch, mode=Mode.LOAD)


class ShareLoading(Loading):
    """Each share is opened by the worker of its number. `on_end` is given their findings, in the log's order."""

    def __init__(
        self,
        shares: Sequence[Callable[[], ShareReading]],
        cuts: Cuts,
        on_progress: Callable[[int], None],
        on_end: Callable[[list[Any]], None],
    ) -> None:
        self._on_progress, self._on_end = on_progress, on_end
        super().__init__(self._ticks([partial(_Source, share, cuts.blank()) for share in shares]), cuts)

    def _ticks(self, opening: Sequence[Callable[[], Source] | None]) -> Iterator[Tick]:
        shares, read_bytes, findings = len(opening), [0] * len(opening), list[Any]()
        while (turn := len(findings)) < shares:
            orders = (SourceOrder(opening[each], each == turn) for each in range(turn, shares))
            yield Tick(orders=[*[None] * turn, *orders], mode=Mode.LOAD)
            opening = [None] * shares
            read_bytes[turn:] = (report.read_bytes for report in self.reports)
            self._on_progress(sum(read_bytes))
            if end := self.reports[0].end:
                self.cuts.include(end.cuts)
                findings.append(end.findings)
        self._on_end(findings)


class _Source:
    """The share whose turn it is sets the pace: a tick waits for it, and takes from the others what they have."""

    def __init__(self, open_share: Callable[[], ShareReading], cuts: Cuts) -> None:
        self._reading, self._cuts = open_share(), cuts

    def fetch(self, has_turn: bool) -> Fetched | None:
        """A share ends or fails only in its turn, so the first error in the log is the one that is raised."""
        batches, end = list[Events](), None
        try:
            batches = self._reading.take(wait=has_turn)
        except StopIteration:
            end = _End(self._cuts, self._reading.findings)
        if has_turn and not (batches or end):
            return None
        for batch in batches:
            self._cuts.see(batch.time_ns)
        return Fetched(batches, _Report(self._reading.read_bytes, end))

    def close(self) -> None:
        self._reading.close()
        release_decoding_memory()


def release_decoding_memory() -> None:
    """Arrow would keep it."""
    pa.allocate_buffer(1)  # its allocator releases nothing for a thread that has never used it
    pa.default_memory_pool().release_unused()
