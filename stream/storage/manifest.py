"""The manifest: the one file whose replacement commits a checkpoint."""

import zlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...state.links.events import EARLIEST_NS
from .disk import Blob, Damaged, check_version, replace_file

FORMAT = 1
NAME = "manifest.json"


class Segment(Blob, frozen=True):
    events: int
    rated: int


class TopicProgress(Struct, frozen=True):
    id: str | None
    offsets: dict[int, int]
    """By partition, the next record to read."""


class Progress(Struct, frozen=True, kw_only=True):
    """How far the sources had been read when the stored events were all that they had given."""

    topics: dict[str, TopicProgress] = {}
    now_ns: int = EARLIEST_NS
    held: int = 0
    """How many of the newest events were read while alerts were held, and so have raised none yet."""
    remembered: dict[str, Any] = {}
    """What the decoder settled once, such as the unit of times."""
    backfilled: list[str] = []
    """Fingerprints of the logs already loaded."""
    skipped: dict[str, int] = {}
    """How many records were `rejected`, `filtered` by their type, or `tombstones`."""


class Manifest(Struct, frozen=True, kw_only=True):
    settings: dict[str, Any] = {}
    progress: Progress = Progress()
    segments: list[Segment] = []
    models: dict[str, Blob] = {}
    alerts: int = 0
    """The outbox had numbered this many, so a shorter one has lost some."""
    rejected_bytes: int = 0
    next_file: int = 1

    @property
    def events(self) -> int:
        return sum(segment.events for segment in self.segments)


class _Checksummed(Struct):
    format: int
    crc32: int
    manifest: msgspec.Raw


def read_manifest(folder: Path) -> Manifest:
    path = folder / NAME
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Checksummed)
        check_version(path, stored.format, FORMAT)
        if zlib.crc32(stored.manifest) != stored.crc32:
            raise Damaged(path, "its checksum does not match")
        return msgspec.json.decode(stored.manifest, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(path, str(error)) from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    body = msgspec.json.encode(manifest)
    replace_file(folder / NAME, msgspec.json.encode(_Checksummed(FORMAT, zlib.crc32(body), msgspec.Raw(body))) + b"\n")
