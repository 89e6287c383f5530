"""Opens a file or a pipe, whatever its compression."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import limits
from .files import STANDARD_INPUT

HEAD_BYTES = 2**16
_PACKED = re.compile(rb"\x1f\x8b|BZh|\xfd7zXZ|\(\xb5/\xfd|(.\*M\x18)")  # pzstd starts with a skippable frame


class Tap(io.RawIOBase):
    """Counts the bytes read from a stream. It fills every buffer, so `peek` shows a whole head even from a pipe."""

    def __init__(self, stream: Any, packed: "Tap | None" = None, seekable: bool = False) -> None:
        """`packed` is what the stream decompresses, if it does."""
        self._stream, self._packed, self._seekable, self.position = stream, packed, seekable, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = self._stream.seek(offset, whence) if self._seekable else self.position
        return self.position

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._stream.readinto(buffer)
        except Exception as error:  # each decompressor has errors of its own
            raise OSError(error) if self._packed else error from None
        self.position += count
        if self._packed:
            limits.refuse_expansion(self.position, self._packed.position)
        return count


@contextmanager
def open_file(name: str) -> Iterator[tuple[io.BufferedReader, Tap]]:
    """The content, which is seekable only if it is that of a plain file, and the stored bytes."""
    # Not sys.stdin.buffer: Python aborts at exit if another thread is still waiting on that.
    piped = name == STANDARD_INPUT
    with open(sys.stdin.fileno() if piped else name, "rb", closefd=not piped) as source:
        stored = Tap(source, seekable=source.seekable() and not piped)
        content: io.BufferedReader = io.BufferedReader(stored, HEAD_BYTES)
        if packed := _PACKED.match(content.peek()):
            from xopen import xopen  # slow to import

            unpacked = xopen(content, "rb", threads=0, format="zst" if packed[1] else None)
            content = io.BufferedReader(Tap(unpacked, stored), HEAD_BYTES)
        yield content, stored
