"""One process's part of the stored events. It decides nothing: the manifest, in process 0, says which files count."""

import shutil
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import msgspec
import pyarrow as pa
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.links.events import Events
from ...state.native.arrays import Array
from . import segments
from .disk import Damaged, check_version, delete_numbered, map_named, replace_file, sync_folder, write_blob, writing
from .encoding import to_batch, without
from .manifest import Segment
from .repeats import StoredHashes

FORMAT = 1
FOLDER = "shares"
_STAMP, _LOCK = "share.json", "lock"
_LOCK_S = 5  # a process whose cluster has broken up takes a moment to exit

Finding = TypeVar("Finding")
Sieve: TypeAlias = Callable[[Events], tuple[Array, Finding]]
"""Marks the events to remove, and tells something of them. It may be pickled."""


class Stamp(Struct, frozen=True):
    """Which state folder a share belongs to, and the `next_file` of the newest manifest that it has been told of."""

    id: str
    next_file: int
    format: int = FORMAT


class Found(NamedTuple):
    """A share, as it is on one process's disk."""

    path: Path
    stamp: Stamp | None
    sizes: dict[str, int]
    """By the name of the segment."""


def share_path(state: Path, share: int) -> Path:
    return state / FOLDER / str(share) if share else state / segments.FOLDER


def segment_path(state: Path, segment: Segment) -> Path:
    return share_path(state, segment.share) / segment.name


class Shares:
    """The shares under one --state. For one thread at a time, though any may `hold` and `read`."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._held: dict[Hashable, Events] = {}
        self._committed: dict[int, Sequence[Segment]] = {}
        self._hashes: StoredHashes | None = None
        self._locks: dict[int, FileLock] = {}

    def close(self) -> None:
        for lock in self._locks.values():
            lock.release()

    def survey(self) -> dict[int, Found]:
        """Every share but 0."""
        paths = (path for path in (self._state / FOLDER).glob("[1-9]*") if path.name.isdecimal())
        return {
            int(path.name): Found(path, _stamp_in(path), {x.name: x.stat().st_size for x in path.glob("*.arrow")})
            for path in paths
        }

    def claim(self, share: int, stamp: Stamp) -> None:
        """Creates it if need be, and locks it."""
        path = share_path(self._state, share)
        with writing(path):
            for folder in (self._state, path.parent, path):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                sync_folder(folder.parent)
        try:
            self._locks.setdefault(share, FileLock(path / _LOCK, thread_local=False)).acquire(_LOCK_S)
        except Timeout:
            raise FirstlightError(f"another firstlight process is using {path}; stop it first") from None
        replace_file(path / _STAMP, msgspec.json.encode(stamp))

    def settle(self, share: int, committed: Sequence[Segment], staged: Sequence[Segment], stamp: Stamp) -> None:
        """After a commit."""
        self._committed[share] = committed
        if share:
            replace_file(share_path(self._state, share) / _STAMP, msgspec.json.encode(stamp))
        self.prune(share, {segment.name for segment in chain(committed, staged)})

    def prune(self, share: int, named: Collection[str]) -> None:
        delete_numbered(share_path(self._state, share), named)

    def remove(self, share: int) -> None:
        """For one that the manifest no longer names."""
        shutil.rmtree(share_path(self._state, share), ignore_errors=True)  # another process may share the disk

    def hold(self, key: Hashable, events: Events) -> None:
        """Keeps them for `write_held`."""
        self._held[key] = events

    def write_held(self, share: int, number: int, keys: Sequence[Hashable]) -> list[Segment]:
        return self.write(share, number, map(self._held.pop, keys))

    def write(self, share: int, number: int, parts: Iterable[Events]) -> list[Segment]:
        groups = enumerate(segments.grouped(parts))
        return [self._write(share, _name(number, place), to_batch(group)) for place, group in groups]

    def read(self, segment: Segment) -> Events:
        path = segment_path(self._state, segment)
        return segments.read_segment(path, segment, map_named(path))

    def merge(self, old: Sequence[Segment], number: int) -> Segment:
        return self._write(old[0].share, _name(number), to_batch([self.read(segment) for segment in old]))

    def sift(self, segment: Segment, sieve: Sieve[Finding], number: int) -> tuple[list[Segment], Finding]:
        """What takes the segment's place: itself, a smaller one, or none."""
        events = self.read(segment)
        doomed, finding = sieve(events)
        if (rest := without(events, doomed)) is events:
            return [segment], finding
        return [self._write(segment.share, _name(number), to_batch([rest], shared=True))] if rest else [], finding

    def content(self, segment: Segment) -> pa.Buffer:
        """Checked, since the file is deleted once it has been copied."""
        content = map_named(path := segment_path(self._state, segment))
        segments.open_arrow(path, content, segment.crc32, segments.FORMAT)
        return content

    def receive(self, segment: Segment, content: pa.Buffer, share: int, number: int) -> Segment:
        """Writes the `content` of another share's segment."""
        blob = write_blob(share_path(self._state, share) / _name(number), content)
        return replace(segment, name=blob.name, share=share)

    def have(self, hashes: Array) -> Array:
        """Which of these `event_hashes` were committed here when this was first asked."""
        if self._hashes is None:
            committed = list(chain.from_iterable(self._committed.values()))
            self._hashes = StoredHashes(map(self.read, committed), sum(segment.events for segment in committed))
        return self._hashes.have(hashes)

    def drop_hashes(self) -> None:
        self._hashes = None

    def _write(self, share: int, name: str, batch: pa.RecordBatch) -> Segment:
        return replace(segments.write_segment(share_path(self._state, share) / name, batch), share=share)


def _name(number: int, place: int = 0) -> str:
    return f"{number:010d}.{place}.arrow" if place else f"{number:010d}.arrow"


def _stamp_in(share: Path) -> Stamp | None:
    if not (path := share / _STAMP).exists():
        return None
    try:
        stamp = msgspec.json.decode(path.read_bytes(), type=Stamp)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(path, str(error)) from None
    check_version(path, stamp.format, FORMAT)
    return stamp
