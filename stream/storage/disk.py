"""Files that are whole or absent after a crash, and errors that name the file."""

import os
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import orjson
import pyarrow as pa
from msgspec import Struct

from ...state.errors import FirstlightError

PARTIAL = ".partial"
_PIECE_BYTES = 8 * 2**20  # a sync of the outbox waits for any other, so none may be long
_TURN_S = 0.0001

_Each = TypeVar("_Each")


class Damaged(FirstlightError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"{path} is damaged: {problem}. Put the state folder back from a backup, or start a new one from the "
            "topic and your logs"
        )


class Blob(Struct, frozen=True):
    """A file whose content never changes once the manifest names it."""

    name: str
    crc32: int


def check_version(path: Path, found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise FirstlightError(f"{path} has format {found}, and this release reads up to {newest}; upgrade firstlight")


def yielding(values: Iterable[_Each]) -> Iterator[_Each]:
    """For a long loop beside the dataflow, which would otherwise wait for the GIL after every kernel."""
    ends_at = time.monotonic() + _TURN_S
    for value in values:
        yield value
        if time.monotonic() > ends_at:
            time.sleep(0)
            ends_at = time.monotonic() + _TURN_S


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FirstlightError(
            f"cannot write {path}: {error.strerror or error}. Nothing is lost; put that right and start again"
        ) from None


def replace_file(path: Path, content: Any) -> None:
    """Durably and in one step."""
    with replacement(path) as file:
        write_synced(file, content)
        put_in_place(file, path)


@contextmanager
def replacement(path: Path) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which is deleted unless it is `put_in_place`."""
    partial = path.with_name(path.name + PARTIAL)
    with writing(path):
        try:
            with partial.open("wb") as file:
                yield file
        finally:
            partial.unlink(missing_ok=True)


def write_synced(file: IO[bytes], content: Any) -> None:
    for start in range(0, len(content), _PIECE_BYTES):
        file.write(memoryview(content)[start : start + _PIECE_BYTES])
        file.flush()
        os.fsync(file.fileno())


def put_in_place(file: IO[bytes], path: Path) -> None:
    Path(file.name).replace(path)
    sync_folder(path.parent)


def append_to_file(path: Path, content: bytes) -> int:
    """Durably. Returns the new size."""
    with writing(path), path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        return file.tell()


def write_from(path: Path, offset: int, content: bytes) -> None:
    """Durably, in place of whatever follows that offset."""
    with writing(path), path.open("ab") as file:
        file.truncate(offset)
        write_synced(file, content)
        sync_folder(path.parent)


def write_all(descriptor: int, content: bytes) -> None:
    unwritten = memoryview(content)
    while unwritten:
        unwritten = unwritten[os.write(descriptor, unwritten) :]


def json_lines(rows: Iterable[Any]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def read_json_lines(path: Path) -> list[dict[str, Any]]:
    try:
        return [orjson.loads(line) for line in whole_lines(path)]
    except orjson.JSONDecodeError:
        raise FirstlightError(f"{path} is no longer JSON Lines; move it away") from None


def whole_lines(path: Path) -> list[bytes]:
    """The lines of a file that may not exist, without a last one that a crash cut short."""
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def drop_torn_line(path: Path) -> None:
    if path.exists():
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def delete_numbered(folder: Path, but: Collection[str]) -> None:
    with writing(folder):
        for file in folder.glob("[0-9]" * 10 + ".*"):
            if file.name not in but:
                file.unlink()


def write_blob(path: Path, content: Any) -> Blob:
    replace_file(path, content)
    return Blob(path.name, zlib.crc32(content))


def map_file(path: Path) -> pa.Buffer:
    """The file's bytes, which stay readable even if it is deleted."""
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def map_named(path: Path) -> pa.Buffer:
    """For a file that the manifest names."""
    try:
        return map_file(path)
    except FileNotFoundError:
        raise Damaged(path, "it is missing") from None
