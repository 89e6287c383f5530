"""Text files as blocks of whole lines, in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any

import numpy as np
import polars as pl

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from . import limits
from .files import OpenFile, Tap

BLOCK_BYTES = limits.RECORD_BYTES  # no more, so that only a block's last line can be too long
BLOCK_LINES = 2**20  # since a line costs memory even if it is empty

_TO_ASCII = bytes(range(128)) + b"?" * 128
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class Block:
    """Lines that each end in a line feed. If `cut`, the last was too long and only its start is here."""

    def __init__(self, data: bytes, cut: bool = False) -> None:
        self.data = data
        self.cut = cut
        self._starts: Array | None = None
        self._values: list[bytes] | None = None

    @classmethod
    def of(cls, values: list[bytes]) -> "Block":
        """Each value counts as one line, even if it has line feeds of its own."""
        block = cls(b"\n".join([*values, b""]))
        block._values = values
        return block

    @property
    def starts(self) -> Array:
        """Where each line starts, and then where the last one ends."""
        if self._starts is None and self._values and self.line_count != len(self._values):
            self._starts = np.append(0, np.cumsum(np.fromiter(map(len, self._values), np.int64) + 1))
        elif self._starts is None:
            self._starts = np.append(0, np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1)
        return self._starts

    @cached_property
    def line_count(self) -> int:
        return count_lines(self.data)

    def each_line(self) -> Iterator[bytes]:
        return iter(self._values or io.BytesIO(self.data))

    def lines(self, rows: Array) -> list[bytes]:
        bounds = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return [self.data[start:end] for start, end in bounds]

    def matching(self, pattern: str) -> Array:
        """Which lines, with their line feeds, hold a pattern. Any byte outside ASCII is seen as `?`."""
        lines = Texts(self.starts, np.frombuffer(as_ascii(self.data), np.uint8))
        return lines.to_series().str.contains(pattern).to_numpy()

    def holds(self, pattern: str) -> bool:
        """Whether any line is `matching`. Polars would copy a column of one value, so it gets two."""
        middle = self.data.find(b"\n", len(self.data) // 2) + 1
        text = Texts(np.array([0, middle, len(self.data)]), np.frombuffer(as_ascii(self.data), np.uint8))
        return text.to_series().str.contains(pattern).any()

    def replacing(self, rows: Array, line: bytes) -> bytes:
        """The data with `line` in place of each of the given rows."""
        if not len(rows):
            return self.data
        starts, ends = [0, *self.starts[rows + 1].tolist()], [*self.starts[rows].tolist(), len(self.data)]
        data = memoryview(self.data)
        return line.join(data[start:end] for start, end in zip(starts, ends, strict=True))

    def records(self, rows: Array) -> pl.Series:
        """The start of each line, as text."""
        text = [line[: 4 * limits.SHOWN_CHARACTERS + 2].decode(errors="replace") for line in self.lines(rows)]
        return pl.Series(text, dtype=pl.String).str.strip_chars_end("\r\n")

    def blank(self, rows: Array, fillers: str = "") -> Array:
        """Which of the lines hold only white space and the characters in `fillers`."""
        if 0 < 100 * len(rows) < len(self.starts):
            return Block(b"".join(self.lines(rows))).blank(np.arange(len(rows)), fillers)
        # What is left of a blank line is its line feed.
        text = self.data if self.data.isascii() else self.data.replace("\xa0".encode(), b"")
        blank: Array = np.diff(Block(text.translate(None, f" \t\r\x1a{fillers}".encode())).starts)[rows] == 1
        return blank


def count_lines(data: bytes) -> int:
    """Five times as fast as `bytes.count`, in pieces that stay in the cache."""
    text = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(text[start : start + 2**18] == ord("\n"))) for start in range(0, len(text), 2**18))


def as_ascii(data: bytes) -> bytes:
    return data if data.isascii() else data.translate(_TO_ASCII)


def read_blocks(stream: "io.BufferedReader[Tap]") -> Iterator[Block]:
    for block in _blocks_by_size(stream):
        if block.line_count <= BLOCK_LINES:
            yield block
            continue
        start, data = 0, block.data
        while start < len(data):  # a line has a byte at least
            end = data.index(b"\n", min(start + BLOCK_LINES, len(data)) - 1) + 1
            yield Block(data[start:end], block.cut and end == len(data))
            start = end


def _blocks_by_size(stream: "io.BufferedReader[Tap]") -> Iterator[Block]:
    while data := stream.read(BLOCK_BYTES):
        last_start = data.rfind(b"\n") + 1
        if last_start < len(data):  # `join`, unlike `+`, lets go of the GIL
            data = b"".join((data, stream.readline(limits.RECORD_BYTES + 1 - (len(data) - last_start))))
        if data.endswith(b"\n"):
            yield Block(data)
        elif len(data) - last_start <= limits.RECORD_BYTES:
            yield Block(data + b"\n")
        else:
            yield Block(data[: last_start + limits.SHOWN_CHARACTERS] + b"\n", cut=True)
            while (rest := stream.readline(2**20)) and not rest.endswith(b"\n"):
                pass


def as_utf8(file: OpenFile, encoding: str | None) -> Tap:
    """The file's text with line feeds and no byte-order mark. A mark outranks `encoding`."""
    stream: IO[bytes] = file.stream
    if file.head.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
        encoding = None
    encoding = next((name for mark, name in _MARKS.items() if file.head.startswith(mark)), encoding)
    if encoding or file.head.count(b"\r") > 10 * file.head.count(b"\n"):
        stream = io.BufferedReader(_Recoded(io.TextIOWrapper(stream, encoding or "utf-8", errors="replace")))
    return Tap(stream)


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
