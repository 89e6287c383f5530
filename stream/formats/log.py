"""A log, from files or a table, as a stream of events."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, count
from typing import Any

import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import NO_EVENTS
from ..runtime.settings import WorkerSettings
from . import limits
from .batch import Batch, Mapping, Unparsed
from .chunks import Chunk, ChunkMaker, empty_block
from .dispatch import Part, naming, read_file, shown_name
from .files import find_files, size_of
from .mapping import Wanted, describe
from .parsing import parsed_ahead
from .query import Query
from .rejects import describe_reject
from .settings import ReadSettings
from .tables import read_table
from .times import Convention, TimeReader


class Log:
    """Paths (files, folders, globs, `-`) or a pandas, Polars or Arrow table. Its first chunk is read at once.

    Iterate it once, on any one thread. A log that turns out to have no events raises at its end.
    With `ratings` it must have them; with only `keep_ratings` they are read if they are there.
    Given a `cluster` of several processes, their share of a text file comes as encoded blocks.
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
        cluster: WorkerSettings | None = None,
        borrowed: Collection[str] = (),
    ) -> None:
        self._settings, self._cluster = settings, cluster or WorkerSettings()
        if settings.query:  # which runs in this process alone
            self._cluster = WorkerSettings(workers=self._cluster.workers)
        self._maker = ChunkMaker(settings, ratings, now_ns)
        self._wanted = Wanted.for_events(settings, ratings=ratings, keep_ratings=keep_ratings, borrowed=borrowed)
        self._query = Query(settings.query, self._wanted) if settings.query else None
        self._fields = self._query.fields if self._query else self._wanted
        self._mappings: dict[str, None] = {}
        self.total_bytes: int | None = None
        paths = source if isinstance(source, list | tuple) else [source]
        if all(isinstance(path, str | os.PathLike) for path in paths):
            files = find_files(paths)
            sizes = [size_of(file) for file in files]
            self.total_bytes = None if None in sizes else sum(filter(None, sizes))
            self._name = shown_name(files[0]) if len(files) == 1 else "the log"
            chunks = self._from_files(files)
        else:
            self._name = "the table"
            chunks = self._from_table(source)
        chunks = self._refusing_emptiness(chunks)
        self._chunks = chain([next(chunks)], chunks)

    @property
    def mapping(self) -> str:
        """The columns and the kind of times found. Grows if later files differ from the first."""
        return "; ".join(self._mappings)

    def __iter__(self) -> Iterator[Chunk]:
        return self._chunks

    def _from_files(self, files: list[str]) -> Iterator[Chunk]:
        # Files that name their columns alike are one source, so a small one cannot choose a unit of its own.
        conventions: dict[str, Convention] = {}
        turns = count()
        for file in files:
            name, reported, counts = shown_name(file), 0, Counter[str]()
            with naming(name):
                for part in parsed_ahead(read_file(file, self._fields, self._settings), self._cluster, turns):
                    if self._query:
                        part = Part(*self._query.run(part.parse()), part.read_bytes)
                    known = conventions.setdefault(part.mapping["time"], Convention())
                    read_bytes, reported = part.read_bytes - reported, part.read_bytes
                    if self._cluster.processes > 1 and self._mappings and known.is_found:
                        chunk = self._out_of_turn(name, part, known, read_bytes)
                    else:
                        chunk = self._in_turn(name, part, known, read_bytes)
                    if isinstance(part.batch, Batch) and not chunk.encoded:
                        _refuse_junk(counts, part.batch, chunk)
                    yield chunk

    def _in_turn(self, name: str, part: Part, known: Convention, read_bytes: int = 0) -> Chunk:
        return self._chunk(name, part.mapping, part.parse(), TimeReader(self._settings, known), read_bytes)

    def _out_of_turn(self, name: str, part: Part, known: Convention, read_bytes: int) -> Chunk:
        """For when other processes may still be decoding earlier blocks."""
        self._note(part.mapping, TimeReader(self._settings, known))
        if isinstance(part.batch, Unparsed):
            encoded = self._maker.encoded(name, part, known)
        elif chunk := self._maker.out_of_turn(name, part.batch, known, read_bytes):
            return chunk
        else:
            encoded = empty_block
        return Chunk(NO_EVENTS, None, 0, read_bytes, encoded, naming(name)(partial(self._in_turn, name, part, known)))

    def _from_table(self, table: Any) -> Iterator[Chunk]:
        times = TimeReader(self._settings)
        with naming(self._name):
            mapping, batches = read_table(table, self._fields)
            for batch in batches:
                yield self._chunk("table", *(self._query.run(batch) if self._query else (mapping, batch)), times, 0)

    def _chunk(self, name: str, mapping: Mapping, batch: Batch, times: TimeReader, read_bytes: int) -> Chunk:
        chunk = self._maker.chunk(name, batch, times, read_bytes)
        if len(chunk.events):
            self._note(mapping, times)
        return chunk

    def _note(self, mapping: Mapping, times: TimeReader) -> None:
        self._mappings[describe(mapping | {"time": f"{mapping['time']} ({times.describe()})"})] = None

    def _refusing_emptiness(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        typical: dict[str, Any] | None = None
        filtered = 0
        for chunk in chunks:
            yield chunk
            if len(chunk.events):
                yield from chunks
                return
            filtered += chunk.filtered
            if typical is None and chunk.rejects is not None:
                commonest = chunk.rejects["reason"].mode().implode()
                typical = chunk.rejects.filter(pl.col("reason").is_in(commonest)).row(0, named=True)
        kind = f" of type {' or '.join(self._settings.event_types)}" if filtered and self._settings.event_type else ""
        if typical is None:
            kind = kind or (
                (" that --query keeps" if self._query else " of a type that makes links") if filtered else ""
            )
            raise FirstlightError(f"{self._name} has no events{kind}")
        raise FirstlightError(f"{self._name} has no usable events{kind}; {describe_reject(typical)}")


def _refuse_junk(counts: Counter[str], batch: Batch, chunk: Chunk) -> None:
    """Adds a chunk to the `counts` of its file, which must not turn out to hold little but junk."""
    unclosed = 0 if chunk.rejects is None else int((chunk.rejects["reason"] == limits.UNCLOSED).sum())
    counts.update(chunk.left_out, records=batch.faults.size, usable=len(chunk.events) + chunk.filtered)
    counts[limits.UNCLOSED] += unclosed
    records, usable = counts["records"], counts["usable"]
    if records - usable > max(limits.UNUSABLE_RECORDS, 99 * usable):
        raise FirstlightError(f"only {usable:,} of {records:,} records so far are usable; see `check`")
    if counts[limits.UNCLOSED] > max(limits.BROKEN_QUOTES, records // 10):
        raise FirstlightError(f"over {limits.BROKEN_QUOTES:,} of its first {records:,} lines have unclosed quotes")
