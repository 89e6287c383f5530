"""Finds the files that the user means, and opens them whatever their compression."""

import glob
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from ...state.errors import FirstlightError
from .sizes import refuse_expansion

STANDARD_INPUT = "-"

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}
_LOG_SUFFIXES = {".csv", ".tsv", ".psv", ".dat", ".jsonl", ".ndjson", ".json", ".parquet", ".arrow", ".feather", ".ipc"}
_OTHER_FILES = ("readme", "license", "licence")


def find_files(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """In the order given, and by name within a folder or glob. No file comes twice."""
    if not paths:
        raise FirstlightError("no log was given")
    return list(dict.fromkeys(file for path in paths for file in _expand(os.fspath(path))))


def size_of(file: str) -> int | None:
    """None for standard input and pipes."""
    return Path(file).stat().st_size if file != STANDARD_INPUT and Path(file).is_file() else None


def _expand(name: str) -> list[str]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for an unknown user)
    if name == STANDARD_INPUT:
        return [name]
    if name and path.is_dir():
        if files := [
            str(file) for file in sorted(path.rglob("*")) if _is_log(file.relative_to(path)) and file.is_file()
        ]:
            return files
        raise FirstlightError(f"{name} has no log files in it")
    if name and path.exists():
        return [str(path)]
    if matches := sorted(glob.glob(str(path), recursive=True) if name else ()):  # noqa: PTH207 (may be absolute)
        return [file for match in matches if Path(match).exists() for file in _expand(match)]
    raise FirstlightError(f"{name}: no such file or folder")


def _is_log(path: Path) -> bool:
    """Leaves out what exports put beside their data: hidden files, `_SUCCESS`, checksums, a README."""
    if any(part.startswith((".", "_", "~$")) for part in path.parts) or path.name.lower().startswith(_OTHER_FILES):
        return False
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if not suffix[1:].isdigit()]
    return not suffixes or suffixes[-1] in {*_LOG_SUFFIXES, ".txt", ".log", ".gz", ".zst", ".zstd", ".bz2", ".arrows"}


class Tap(io.RawIOBase):
    """Counts the bytes read from a stream, and shows how it starts, even if it is a pipe."""

    def __init__(self, stream: IO[bytes], packed: "Tap | None" = None) -> None:
        """`packed` is what the stream decompresses, if it does."""
        self._stream, self._packed = stream, packed
        self.head = self._unread = stream.read(2**16)
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._unread:
            count = min(len(buffer), len(self._unread))
            memoryview(buffer).cast("B")[:count], self._unread = self._unread[:count], self._unread[count:]
        else:
            count = cast(io.BufferedIOBase, self._stream).readinto(buffer)
        self.position += count
        if self._packed:
            refuse_expansion(self.position, self._packed.position)
        return count


class OpenFile:
    """`stream` gives the content, decompressed, and `head` is how it starts."""

    def __init__(self, name: str, source: IO[bytes]) -> None:
        self._stored = content = Tap(source)
        compression = next((kind for magic, kind in _COMPRESSIONS.items() if content.head.startswith(magic)), None)
        if compression:
            content = Tap(pa.CompressedInputStream(io.BufferedReader(content), compression), packed=content)
        self.head = content.head
        self.stream = io.BufferedReader(content)
        self.path = None if compression or size_of(name) is None else name
        """Set if the content can be read in place, in any order."""

    @property
    def read_bytes(self) -> int:
        return self._stored.position


@contextmanager
def open_file(name: str) -> Iterator[OpenFile]:
    # Not sys.stdin.buffer: Python aborts at exit if another thread is still waiting on that.
    piped = name == STANDARD_INPUT
    with open(sys.stdin.fileno() if piped else name, "rb", closefd=not piped) as source:
        yield OpenFile(name, source)
