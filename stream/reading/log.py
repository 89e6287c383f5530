"""A log, from files or a table, as a stream of events."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from ...state.arrays import Array
from ...state.errors import FirstlightError
from ...state.events import Events
from . import limits
from .batch import Batch
from .conversion import convert
from .files import find_files, size_of
from .formats import naming, read_file, shown_name
from .mapping import Mapping, Wanted, describe
from .settings import ReadSettings
from .tables import read_table
from .times import Convention, TimeReader


@dataclass(frozen=True, slots=True)
class Chunk:
    events: Events
    rejects: pl.DataFrame | None
    """`source`, `line` (or row, from 1), `reason` and `record`."""
    filtered: int
    """Records left out for their event type."""
    read_bytes: int
    """Stored bytes read for this chunk, out of `total_bytes`."""


class Log:
    """Iterate it once, on any one thread. A log that turns out to have no events raises at its end."""

    def __init__(self, source: Any, settings: ReadSettings, ratings: bool, keep_ratings: bool, now_ns: int) -> None:
        self._settings, self._ratings, self._now_ns = settings, ratings, now_ns
        self._wanted = Wanted.for_events(settings, ratings=ratings, keep_ratings=keep_ratings)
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
        for file in files:
            name, reported = shown_name(file), 0
            with naming(name):
                for mapping, batch, read_bytes in read_file(file, self._wanted, self._settings):
                    times = TimeReader(self._settings, conventions.setdefault(mapping["time"], Convention()))
                    yield self._chunk(name, mapping, batch, times, read_bytes - reported)
                    reported = read_bytes

    def _from_table(self, table: Any) -> Iterator[Chunk]:
        times = TimeReader(self._settings)
        with naming(self._name):
            mapping, batches = read_table(table, self._wanted)
            for batch in batches:
                yield self._chunk("table", mapping, batch, times, 0)

    def _chunk(self, name: str, mapping: Mapping, batch: Batch, times: TimeReader, read_bytes: int) -> Chunk:
        events, _, rejected, filtered = convert(
            batch.columns, batch.faults, self._settings, times, self._ratings, self._now_ns
        )
        if len(events):
            self._mappings[describe(mapping | {"time": f"{mapping['time']} ({times.describe()})"})] = None
        return Chunk(events, rejects_of(name, batch, rejected), filtered, read_bytes)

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
        kind = f" of type {' or '.join(self._settings.event_types)}" if filtered else ""
        if typical is None:
            raise FirstlightError(f"{self._name} has no events{kind}")
        raise FirstlightError(f"{self._name} has no usable events{kind}; {describe_reject(typical)}")


def open_log(source: Any, settings: ReadSettings, *, ratings: bool, now_ns: int, keep_ratings: bool = False) -> Log:
    """Opens paths (files, folders, globs, `-`) or a pandas, Polars or Arrow table, and reads the first chunk.

    With `ratings` the log must have them. With only `keep_ratings` they are read if they are there.
    """
    return Log(source, settings, ratings, keep_ratings, now_ns)


def describe_reject(reject: dict[str, Any]) -> str:
    return f"line {reject['line']}, {reject['record'][:80]!r}: {reject['reason']}"


def rejects_of(source: str, batch: Batch, rows: Array) -> pl.DataFrame | None:
    """The given rows with their reasons, leaving out blank ones."""
    if not len(rows):
        return None
    rejects = pl.DataFrame(
        {
            "source": source,
            "line": rows + batch.first_line,
            "reason": batch.faults.reasons(rows),
            "record": batch.records(rows).str.head(limits.SHOWN_CHARACTERS),
        }
    ).drop_nulls("record")
    return rejects if rejects.height else None
