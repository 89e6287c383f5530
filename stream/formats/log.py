"""A log, from files or a table, as a stream of events."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ...state.errors import FirstlightError
from . import limits
from .account import Account
from .batch import Batch, Mapping
from .changes import with_deletes
from .chunks import Chunk, chunk_of
from .dispatch import THREADS, read_file
from .files import naming, shown_name
from .mapping import Wanted, describe
from .query import Query
from .settings import ReadSettings
from .shares import Share, Span, shares_of
from .tables import read_table
from .times import Convention, TimeReader


class Log:
    """Paths (files, folders, globs, `-`), a `Share` of them, or a pandas, Polars or Arrow table.

    Its first chunk is read at once. Iterate it once, on any one thread. A whole log with no events raises at its end.
    With `ratings` it must have them; with only `keep_ratings` they are read if they are there.
    The settings named in `borrowed` are another source's, so the columns that they need may be absent.
    """

    def __init__(
        self,
        source: Any,
        settings: ReadSettings,
        *,
        ratings: bool,
        now_ns: int,
        keep_ratings: bool = False,
        borrowed: Collection[str] = (),
        threads: int = THREADS,
    ) -> None:
        self._settings, self._ratings, self._now_ns, self._threads = settings, ratings, now_ns, threads
        wanted = Wanted.for_events(settings, ratings=ratings, keep_ratings=keep_ratings, borrowed=borrowed)
        self._query = Query(settings.query, wanted) if settings.query else None
        self._fields = self._query.fields if self._query else wanted
        # By the name of the time's column. Files that name it alike are one source, so a small one chooses no unit.
        self._conventions = defaultdict[str, Convention](Convention)
        share = source if isinstance(source, Share) else next(iter(shares_of(source)), None)
        self._earlier = list(share.earlier) if share else []
        self.total_bytes = share.log_bytes if share else None
        self.account = Account(share.log_name if share else "the table")
        chunks = self._read(source, share)
        self._chunks = chain(list(islice(chunks, 1)), chunks)

    @property
    def mapping(self) -> str:
        """The columns and the kind of times found. Grows if later files differ from the first."""
        return self.account.mapping

    def __iter__(self) -> Iterator[Chunk]:
        return self._chunks

    def _read(self, source: Any, share: Share | None) -> Iterator[Chunk]:
        if share is None:
            with naming("the table"):
                mapping, batches = read_table(source, self._fields)
                yield from (self._chunk("table", *self._reshaped(mapping, batch)) for batch in batches)
        for span in share.spans if share else ():
            yield from self._from_span(span)
        if share is None or share.is_whole:
            self.account.refuse_emptiness(self._settings)

    def _from_span(self, span: Span) -> Iterator[Chunk]:
        name, reported, counts = shown_name(span.file), span.start, Counter[str]()
        with naming(name):
            for part in read_file(span, self._fields, self._settings, self._threads):
                mapping, batch = self._reshaped(*part)
                chunk, position = self._chunk(name, mapping, batch), min(span.position, span.end, span.size or span.end)
                counts.update(records=batch.faults.size, usable=len(chunk.events) + chunk.filtered)
                counts.update(unclosed=len(batch.faults.by_reason().get(limits.UNCLOSED, ())))
                _refuse_junk(**counts)
                yield replace(chunk, read_bytes=position - reported)
                reported = position
        self.account.lines[name] = span.lines

    def _reshaped(self, mapping: Mapping, batch: Batch) -> tuple[Mapping, Batch]:
        mapping, batch = self._query.run(batch) if self._query else (mapping, batch)
        return mapping, with_deletes(batch)

    def _chunk(self, name: str, mapping: Mapping, batch: Batch) -> Chunk:
        # A share finds out for itself what the log's first times show, mostly from one block.
        while self._earlier and not self._conventions[mapping["time"]].is_found:
            for part in read_file(self._earlier.pop(0), self._fields, self._settings, threads=0):
                if self._convert(name, *self._reshaped(*part))[1].convention.is_found:
                    break
        chunk, times = self._convert(name, mapping, batch)
        self.account.add(chunk, describe(mapping | {"time": f"{mapping['time']} ({times.describe()})"}))
        return chunk

    def _convert(self, name: str, mapping: Mapping, batch: Batch) -> tuple[Chunk, TimeReader]:
        """Only a source's first times teach it anything, so a later batch reads the same in any share."""
        known = self._conventions[mapping["time"]]
        times = TimeReader(self._settings, replace(known) if known.is_found else known)
        return chunk_of(name, batch, self._settings, times, self._ratings, self._now_ns), times


def _refuse_junk(records: int, usable: int, unclosed: int) -> None:
    if records - usable > max(limits.UNUSABLE_RECORDS, 99 * usable):
        raise FirstlightError(f"over {limits.UNUSABLE_RECORDS:,} records are blank or rejected, and few are usable")
    if unclosed > max(limits.BROKEN_QUOTES, records // 10):
        raise FirstlightError(f"over {limits.BROKEN_QUOTES:,} lines have unclosed quotes")
