"""A log, from files or a table, as a stream of events."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import polars as pl

from ...state.errors import FirstlightError
from . import limits
from .account import Account, Entry, Turn
from .batch import Batch, Mapping
from .chunks import Chunk, ChunkMaker
from .dispatch import read_file
from .files import naming, shown_name
from .mapping import Wanted
from .parsing import THREADS, parsed_ahead
from .query import Query
from .rejects import describe_reject
from .settings import ReadSettings
from .shares import Share, Span, shares_of
from .tables import read_table
from .times import Convention, TimeReader


class Log:
    """Paths (files, folders, globs, `-`) or a pandas, Polars or Arrow table. Its first chunk is read at once.

    Iterate it once, on any one thread. A log that turns out to have no events raises at its end.
    With `ratings` it must have them; with only `keep_ratings` they are read if they are there.
    The settings named in `borrowed` are another source's, so the columns that they need may be absent.

    The source may also be a `Share`, with its `turn`. That is read before its turn as far as the earlier shares cannot
    change the result, but ends only in its turn.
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
        turn: Turn | None = None,
        threads: int = THREADS,
    ) -> None:
        self._settings, self._threads, self._turn = settings, threads, turn or Turn(Account())
        self._maker = ChunkMaker(settings, ratings, now_ns)
        self._wanted = Wanted.for_events(settings, ratings=ratings, keep_ratings=keep_ratings, borrowed=borrowed)
        self._query = Query(settings.query, self._wanted) if settings.query else None
        self._fields = self._query.fields if self._query else self._wanted
        self._unentered: list[Entry] = []
        self.lines_before: dict[str, int] = {}
        """By source, what to add to the lines of its rejects. Known at the end."""
        share = source if isinstance(source, Share) else next(iter(shares_of(source)), None)
        self.total_bytes = share.log_bytes if share else None
        chunks = self._from_files(share) if share else self._from_table(source)
        self._chunks = chain(list(islice(chunks, 1)), chunks)

    @property
    def mapping(self) -> str:
        """The columns and the kind of times found. Grows if later files differ from the first."""
        return self._turn.take().mapping

    def __iter__(self) -> Iterator[Chunk]:
        return self._chunks

    def _from_files(self, share: Share) -> Iterator[Chunk]:
        continued = [span for span in share.spans if span.start]  # the first, at most
        for span in continued:
            span.earlier_unfinished = lambda: self._turn.take().unfinished
        for span in share.spans:
            for chunk in self._from_span(span):
                if self._turn.account:
                    self._enter(continued)
                yield chunk
        account = self._enter(continued)
        for span in share.spans:
            account.lines, account.unfinished = span.lines + (account.lines if span.start else 0), span.unfinished
        if share.is_last:
            self._refuse_emptiness(share.log_name, account)

    def _from_span(self, span: Span) -> Iterator[Chunk]:
        name, reported = shown_name(span.file), span.start
        with naming(name):
            for part in parsed_ahead(read_file(span, self._fields, self._settings), self._threads):
                yield self._chunk(name, part.mapping, part.parse(), part.read_bytes - reported)
                reported = part.read_bytes

    def _from_table(self, table: Any) -> Iterator[Chunk]:
        account = self._turn.take()
        with naming("the table"):
            mapping, batches = read_table(table, self._fields)
            for batch in batches:
                chunk = self._chunk("table", mapping, batch, 0)
                account.add(self._unentered.pop())
                yield chunk
        self._refuse_emptiness("the table", account)

    def _chunk(self, name: str, mapping: Mapping, batch: Batch, read_bytes: int) -> Chunk:
        if self._query:
            mapping, batch = self._query.run(batch)
        column, kind_of_times = mapping["time"], None
        if (chunk := self._before_the_turn(name, column, batch, read_bytes)) is None:
            times = TimeReader(self._settings, self._turn.take().conventions.setdefault(column, Convention()))
            chunk = self._maker.chunk(name, batch, times, read_bytes)
            kind_of_times = times.describe()
        self._unentered.append(_entry(name, mapping, kind_of_times, batch, chunk))
        return chunk

    def _before_the_turn(self, name: str, column: str, batch: Batch, read_bytes: int) -> Chunk | None:
        """None if the turn comes before enough is known of the times."""
        too_little = None
        while told := self._turn.wait(column, other_than=too_little):
            if chunk := self._maker.out_of_turn(name, batch, replace(told), read_bytes):
                return chunk
            too_little = told
        return None

    def _enter(self, continued: list[Span]) -> Account:
        """Waits for the turn, and brings the account up to date."""
        account = self._turn.take()
        self.lines_before = {shown_name(span.file): account.lines for span in continued}
        for entry in self._unentered:
            known = self._turn.earlier_conventions.get(entry.mapping["time"])
            kind_of_times = entry.kind_of_times or TimeReader(self._settings, known).describe()
            if reject := entry.typical_reject:
                reject["line"] += self.lines_before.get(entry.source, 0)
            account.add(entry._replace(kind_of_times=kind_of_times))
            with naming(entry.source):
                account.refuse_junk()
        self._unentered.clear()
        return account

    def _refuse_emptiness(self, name: str, account: Account) -> None:
        if account.has_events:
            return
        filtered, typical = account.has_filtered, account.typical_reject
        kind = f" of type {' or '.join(self._settings.event_types)}" if filtered and self._settings.event_type else ""
        if typical is None:
            kind = kind or (
                (" that --query keeps" if self._query else " of a type that makes links") if filtered else ""
            )
            raise FirstlightError(f"{name} has no events{kind}")
        raise FirstlightError(f"{name} has no usable events{kind}; {describe_reject(typical)}")


def _entry(name: str, mapping: Mapping, kind_of_times: str | None, batch: Batch, chunk: Chunk) -> Entry:
    unclosed, typical = chunk.left_out.get(limits.UNCLOSED, 0), None
    if (rejects := chunk.rejects) is not None:
        unclosed += int((rejects["reason"] == limits.UNCLOSED).sum())
        if not len(chunk.events):
            typical = rejects.filter(pl.col("reason").is_in(rejects["reason"].mode().implode())).row(0, named=True)
    return Entry(name, mapping, kind_of_times, batch.faults.size, len(chunk.events), chunk.filtered, unclosed, typical)
