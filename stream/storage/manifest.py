"""The manifest: the one file whose replacement commits a checkpoint."""

import zlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...state.links.events import EARLIEST_NS
from .disk import Blob, Damaged, check_version, replace_file
from .progress import Progress

FORMAT = 3  # adds shares
NAME = "manifest.json"


class Segment(Blob, frozen=True):
    events: int
    rated: int
    size: int = 0
    """In bytes. Format 1 did not record it."""
    share: int = 0


class Prefix(Blob, frozen=True):
    """The committed start of a file that is only ever appended to."""

    size: int


class CatalogPart(Blob, frozen=True):
    entries: int


class CatalogPosition(Struct, frozen=True):
    """How far the catalogue's topic has been read."""

    topic: str
    id: str | None = None
    offsets: dict[int, int] = {}


class Manifest(Struct, frozen=True, kw_only=True):
    settings: dict[str, Any] = {}
    progress: Progress = Progress()
    segments: list[Segment] = []
    models: dict[str, Blob] = {}
    tombstones: dict[str, Prefix] = {}
    catalog: list[CatalogPart] = []
    catalog_position: CatalogPosition | None = None
    swept_ns: int = EARLIEST_NS
    """The event clock when expired events were last taken off the disk."""
    alerts: int = 0
    """The outbox had numbered this many, so a shorter one has lost some."""
    rejected_bytes: int = 0
    next_file: int = 1
    id: str = ""
    """Given when the folder is first shared. Its shares bear it too."""
    processes: int = 1
    """Among how many the segments were last evened out."""

    @property
    def events(self) -> int:
        return sum(segment.events for segment in self.segments)

    def of_share(self, share: int) -> list[Segment]:
        return [segment for segment in self.segments if segment.share == share]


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
