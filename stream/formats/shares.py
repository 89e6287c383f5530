"""Divides the files of a log among workers, each of which reads one stretch of it."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ...state.errors import FirstlightError
from .files import find_files, folder_columns, naming, shown_name, size_of

TO_THE_END = 2**62
_SAMPLES, _SAMPLE_BYTES = 64, 4096  # of a file, by which two processes tell that they see the same one


@dataclass
class Span:
    """The blocks or row groups of a file that start within these bytes."""

    file: str
    size: int = 0
    start: int = 0
    end: int = TO_THE_END
    checksum: int | None = None
    lines: int = 0
    position: int = 0
    """These two are set by the reader: how many of the span's lines or rows it has read, and up to which byte."""

    def holds(self, place: int, places: int) -> bool:
        """For a file that is divided by rows: whether the span has the part that starts at this one."""
        return self.start <= self.size * place // max(places, 1) < self.end

    def take_whole_file(self) -> bool:
        """For a file that can only be read from its start. False unless this is its first span."""
        self.end = self.start or TO_THE_END
        return not self.start


class Share(NamedTuple):
    spans: list[Span]
    log_name: str
    log_bytes: int | None
    earlier: Sequence[Span] = ()
    """The log before it."""
    is_whole: bool = True

    def with_checksums(self) -> "Share":
        return self._replace(spans=[replace(span, checksum=_checksum(span.file)) for span in self.spans])

    def refuse_other_files(self, process: int) -> None:
        for span in self.spans:
            if span.checksum is not None:
                name = shown_name(span.file)
                if not Path(span.file).is_file():
                    raise FirstlightError(f"process {process} has no file {name}, of which it is to read a share")
                if size_of(span.file) != span.size or _checksum(span.file) != span.checksum:
                    raise FirstlightError(f"{name} is not the same file in process {process} as in process 0")


def shares_of(source: Any, readers: int = 1) -> list[Share]:
    """Of about equally many bytes, in the log's order. A log with a pipe in it has one share, and a table none."""
    paths = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return []
    files = find_files(paths)
    name = shown_name(files[0]) if len(files) == 1 else "the log"
    sizes = [size for size in map(size_of, files) if size is not None]
    if len(sizes) < len(files):
        return [Share([Span(file, size_of(file) or 0) for file in files], name, None)]

    def spans(start: int, end: int) -> list[Span]:
        return [
            Span(file, size, max(start - offset, 0), end - offset if end < offset + size else TO_THE_END)
            for file, size, offset in zip(files, sizes, accumulate(sizes, initial=0), strict=False)
            if start < end and offset < end and (start <= offset or start < offset + size)
        ]

    total = sum(sizes)
    bounds = pairwise([*(-(-total * reader // readers) for reader in range(readers)), TO_THE_END])
    return [Share(spans(start, end), name, total, spans(0, start), readers == 1) for start, end in bounds]


def _checksum(file: str) -> int:
    """Of samples from the first byte to the last, since nobody reads all of a file."""
    checksum = zlib.crc32(ascii(folder_columns(file)).encode())
    with naming(shown_name(file)), Path(file).open("rb", buffering=0) as content:
        size = content.seek(0, os.SEEK_END)
        for start in (*range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)), max(size - _SAMPLE_BYTES, 0)):
            content.seek(start)
            checksum = zlib.crc32(content.read(_SAMPLE_BYTES), checksum)
    return checksum
