"""Text files as blocks of whole lines, in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from . import limits
from .opening import HEAD_BYTES

BLOCK_BYTES = limits.RECORD_BYTES  # no more, so that only a block's last line can be too long
BLOCK_LINES = 2**20  # since a line costs memory even if it is empty

_MARKS = {
    codecs.BOM_UTF8: None,
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Block:
    """Records that each end in a line feed. If `cut`, the last was too long and only its start is here."""

    def __init__(self, data: bytes, cut: bool = False, starts: Array | None = None) -> None:
        """Without `starts`, each line is a record."""
        self.data, self.cut = data, cut
        if starts is not None:
            self.starts = starts

    @classmethod
    def of(cls, values: list[bytes]) -> "Block":
        block = cls(b"\n".join([*values, b""]))
        if len(block) != len(values):
            block.starts = np.cumsum([0, *(len(value) + 1 for value in values)])
        return block

    @cached_property
    def starts(self) -> Array:
        """Where each record starts, and then where the last one ends."""
        return np.concatenate([[0], *(np.flatnonzero(is_end) + (at + 1) for at, is_end in self._line_ends())])

    @cached_property
    def line_count(self) -> int:
        return sum(int(np.count_nonzero(is_end)) for _, is_end in self._line_ends())

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.starts[row + 1]]

    def lines(self, rows: Array | None = None) -> list[bytes]:
        if rows is None:
            return self.data.split(b"\n")[:-1] if self.line_count == len(self) else self.lines(np.arange(len(self)))
        bounds = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return [self.data[start:end] for start, end in bounds]

    def rows_of(self, marked: Array) -> Array:
        """The records that hold any of the bytes in a mask."""
        return np.unique(self.starts.searchsorted(np.flatnonzero(marked), "right") - 1)

    def take(self, rows: Array) -> "Block":
        lines = self.lines(rows)
        return Block(b"".join(lines), starts=np.cumsum([0, *map(len, lines)]))

    def records(self, rows: Array | None = None) -> pl.Series:
        """As text, with their line feeds."""
        if rows is not None and 10 * len(rows) < len(self):  # the others are then not looked at
            return self.take(rows).records()
        return self._text if rows is None else self._text[rows]

    def matching(self, pattern: str, rows: Array | None = None) -> Array:
        return self.records(rows).str.contains(pattern).to_numpy()

    def holds(self, pattern: str, small_bytes: int = 2**11) -> bool:
        """Whether any record is `matching`. Below `small_bytes`, a call to Polars costs more than it saves."""
        if len(self.data) < small_bytes:
            return bool(re.search(pattern, self.data.decode(errors="replace")))
        middle = self.data.find(b"\n", len(self.data) // 2) + 1  # Polars would copy a column of one value
        halves = Texts(np.array([0, middle, len(self.data)]), np.frombuffer(self.data, np.uint8))
        return (halves.to_series() if self.is_utf8 else self._text).str.contains(pattern).any()

    def replacing(self, rows: Array, line: bytes) -> bytes:
        """The data with `line` in place of each of the given rows."""
        if not len(rows):
            return self.data
        starts, ends = [0, *self.starts[rows + 1].tolist()], [*self.starts[rows].tolist(), len(self.data)]
        return line.join(self.data[start:end] for start, end in zip(starts, ends, strict=True))

    @cached_property
    def is_utf8(self) -> bool:
        try:
            return self.data.isascii() or bool(pl.Series([self.data]).cast(pl.String).len())
        except pl.exceptions.ComputeError:
            return False

    @cached_property
    def _text(self) -> pl.Series:
        data = np.frombuffer(self.data, np.uint8)
        if self.is_utf8:
            return Texts(self.starts, data).to_series()
        rows = self.rows_of(data > 127)
        mended = [line.decode(errors="replace") for line in self.lines(rows)]
        return Texts(self.starts, data & 127).to_series().scatter(rows, mended)

    def _line_ends(self) -> Iterator[tuple[int, Array]]:
        """In pieces that stay in the cache, which is several times as fast."""
        text = np.frombuffer(self.data, np.uint8)
        return ((at, text[at : at + 2**18] == ord("\n")) for at in range(0, len(text), 2**18))


def read_blocks(stream: io.BufferedReader, start: int, end: int) -> Iterator[Block]:
    """The blocks that start within these bytes. A stream that is not seekable must be at its start.

    A block has the lines that start between two multiples of `BLOCK_BYTES`, so any can be found without the rest.
    """
    position = max(start + -start % BLOCK_BYTES, 0)
    if stream.seekable():
        position = stream.seek(max(position - 1, 0)) + (_skip_line(stream) if position else 0)
    while position - position % BLOCK_BYTES < end:
        size = BLOCK_BYTES - position % BLOCK_BYTES
        if stream.seekable():  # a look at where the last line ends spares a copy of the block
            stream.seek(position + size - 1)
            size += len(stream.readline(HEAD_BYTES)[1:])
            stream.seek(position)
        if not (data := stream.read(size)):
            return
        if not data.endswith(b"\n"):  # `join`, unlike `+`, lets go of the GIL
            data = b"".join((data, stream.readline(limits.RECORD_BYTES + 1)))
        data, position = data if position else data.removeprefix(codecs.BOM_UTF8), position + len(data)
        last_start, is_ended = data.rfind(b"\n", 0, -1) + 1, data.endswith(b"\n")
        cut = len(data) - last_start - is_ended > limits.RECORD_BYTES
        data = data[: last_start + limits.SHOWN_CHARACTERS] if cut else data
        block = Block(data if data.endswith(b"\n") else data + b"\n", cut)
        if block.line_count <= BLOCK_LINES:
            yield block
        else:
            for first, stop in pairwise([*block.starts[:-1:BLOCK_LINES], len(block.data)]):
                yield Block(block.data[first:stop], cut and stop == len(block.data))
        position += 0 if is_ended else _skip_line(stream)


def _skip_line(stream: io.BufferedReader) -> int:
    skipped = 0
    while rest := stream.readline(2**20):
        skipped += len(rest)
        if rest.endswith(b"\n"):
            break
    return skipped


def as_utf8(file: io.BufferedReader, encoding: str | None) -> io.BufferedReader:
    """The file's text with line feeds, which is the file itself if its bytes will do. A mark outranks `encoding`."""
    head = file.peek()
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), encoding)
    if not encoding and head.count(b"\r") <= 10 * head.count(b"\n"):
        return file
    return io.BufferedReader(_Recoded(io.TextIOWrapper(file, encoding or "utf-8", errors="replace")), HEAD_BYTES)


class _Recoded(io.RawIOBase):
    """Text in any encoding and with any line ends, as UTF-8 with line feeds."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._ready.readinto(buffer):
            return count
        # A byte that is not UTF-8 stands for what could not be decoded, so that an id with one is rejected.
        self._ready = io.BytesIO(self._text.read(2**20).encode().replace("\ufffd".encode(), b"\xff"))
        return self._ready.readinto(buffer)
