"""Opens a file or a pipe, whatever its compression."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from xopen import xopen

from . import limits
from .files import STANDARD_INPUT


class Tap(io.RawIOBase):
    """Counts the bytes read from a stream, and shows how it starts, even if it is a pipe."""

    def __init__(self, stream: IO[bytes], packed: "Tap | None" = None) -> None:
        """`packed` is what the stream decompresses, if it does."""
        self._stream, self.packed = cast(io.BufferedIOBase, stream), packed
        self.position = 0
        self.head = bytes((start := bytearray(2**16))[: self._fill(start)])
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._unread.readinto(buffer) or self._fill(buffer)

    def _fill(self, buffer: Any) -> int:
        try:
            self.position += (count := self._stream.readinto(buffer))
        except Exception as error:  # each decompressor has errors of its own
            raise OSError(error) if self.packed else error from None
        if self.packed:
            limits.refuse_expansion(self.position, self.packed.position)
        return count


@contextmanager
def open_file(name: str) -> Iterator[Tap]:
    """The content, decompressed."""
    # Not sys.stdin.buffer: Python aborts at exit if another thread is still waiting on that.
    piped = name == STANDARD_INPUT
    with open(sys.stdin.fileno() if piped else name, "rb", closefd=not piped) as source:
        stored = io.BufferedReader(tap := Tap(source))
        # pzstd starts with a skippable frame, which xopen does not know.
        content = xopen(stored, "rb", threads=0, format="zst" if tap.head[1:4] == b"*M\x18" else None)
        yield Tap(content, packed=None if content is stored else tap)
