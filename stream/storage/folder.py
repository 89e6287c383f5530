"""The state folder, held by the one process that may write to it."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import polars as pl
import pyarrow as pa
from filelock import FileLock, Timeout
from msgspec.structs import replace

from ...operators.catalog.listing import merged
from ...state.errors import FirstlightError
from ...state.ids.texts import Texts
from ...state.links.events import Events, Expired
from ...state.native.arrays import Array
from . import catalog, erasure_requests, manifest, segments, tombstones
from .disk import PARTIAL, Damaged, drop_torn_line, map_named, sync_folder, write_blob, write_from, writing
from .encoding import to_batch, without
from .manifest import CatalogPart, Manifest, Prefix, Segment
from .outbox import Outbox
from .progress import Progress
from .rejects import NAME as REJECTED
from .rejects import RejectFile
from .snapshot import MODELS, Snapshot, read_tombstones
from .tombstones import Kind, Tombstones, expiry_rows

UNDELIVERED = "undelivered.jsonl"
_LOCK = "lock"
_NUMBERED = (
    segments.FOLDER,
    MODELS,
    tombstones.FOLDER,
    catalog.FOLDER,
)  # folders that hold only what the manifest names


class InUse(FirstlightError):
    """Another process holds the folder's lock."""


class StateFolder:
    """Creates the folder if need be, locks it, and drops whatever a crash left uncommitted.

    What arrives is first staged, and counts only once `commit` has returned. The methods that rewrite what is stored
    take effect at once, and leave what is staged staged. For one thread at a time, though any may read `tombstones`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.on_catalog_cut: Callable[[], None] = lambda: None
        """Called when entries of the catalogue have been erased or have expired."""
        _refuse_foreign(path)
        with writing(path):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = FileLock(path / _LOCK, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InUse(f"another firstlight process is using {path}; stop it first") from None
        try:
            self._open()
        except BaseException:
            self._lock.release()
            raise

    def _open(self) -> None:
        if not (self.path / manifest.NAME).exists():
            manifest.write_manifest(self.path, Manifest())
        self.manifest = manifest.read_manifest(self.path)
        self._staged: list[Segment] = []
        self._staged_expiry = b""
        self._next_file = self.manifest.next_file
        self.rejects = RejectFile(self.path)
        try:
            self.tombstones = read_tombstones(self.path, self.manifest)
        except FileNotFoundError as error:
            raise Damaged(Path(error.filename), "it is missing") from None
        with writing(self.path):
            for name in (*_NUMBERED, erasure_requests.FOLDER):
                (self.path / name).mkdir(mode=0o700, exist_ok=True)
            sync_folder(self.path)
            self._delete_unnamed()
            for name in (REJECTED, UNDELIVERED):
                (self.path / (name + PARTIAL)).unlink(missing_ok=True)
            self.rejects.cut_back(self.manifest.rejected_bytes)
            drop_torn_line(self.path / UNDELIVERED)
        self.outbox = Outbox(self.path, self.manifest.alerts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.outbox.close()
        self._lock.release()

    def snapshot(self) -> Snapshot:
        return Snapshot(self.path)

    def stage(
        self,
        parts: Iterable[Events],
        rejects: Sequence[Mapping[str, Any]] = (),
        left_out: int = 0,
        expired: Sequence[Expired] = (),
    ) -> None:
        """Step 1 of a checkpoint. `left_out` counts further rejects, of which no row was made."""
        self._staged += [self._write_segment(to_batch(group)) for group in segments.grouped(parts)]
        self.rejects.add(rejects, left_out)
        self._staged_expiry += expiry_rows(expired)

    def commit(
        self,
        progress: Progress | None = None,
        settings: Mapping[str, Any] | None = None,
        models: Mapping[str, bytes] | None = None,
    ) -> None:
        """Steps 3 to 6 of a checkpoint. What is None stays as it was."""
        old = self.manifest
        self.rejects.write(self.tombstones.erased_hashes())
        blobs = {name: write_blob(self._new_file(MODELS, name), model) for name, model in (models or {}).items()}
        alerts = self.outbox.last_number
        self.outbox.sync()
        self.add_tombstones(
            {"expiring": self._staged_expiry},
            settings=old.settings if settings is None else dict(settings),
            progress=progress or old.progress,
            segments=old.segments + self._staged,
            models=old.models if models is None else blobs,
            alerts=alerts,
            rejected_bytes=self.rejects.size,
        )
        self._staged, self._staged_expiry = [], b""

    def amend(self, **changes: Any) -> None:
        """Commits these fields of the manifest, and deletes the files that it then no longer names."""
        new = replace(self.manifest, **changes, next_file=self._next_file)
        manifest.write_manifest(self.path, new)
        self.manifest = new
        self._delete_unnamed()

    def merge_segments(self) -> bool:
        """Merges some if they have become many, and returns whether it did. Not while `remove_events` is under way."""
        if due := segments.due_for_merging(self.manifest.segments):
            self._replace_segments(due, [self._write_segment(to_batch([self._read_segment(each) for each in due]))])
        return bool(due)

    def remove_events(self, doomed: Callable[[Events], Array]) -> Iterator[None]:
        """Rewrites each segment, staged or committed, in which `doomed` marks a row. Pauses after each."""
        for segment in self.manifest.segments + self._staged:
            if (rest := self._rewritten(segment, doomed)) != [segment]:
                self._replace_segments([segment], rest)
            yield

    def add_tombstones(self, added: Mapping[Kind, bytes], **changes: Any) -> None:
        """In one commit with any other `changes` to the manifest."""
        self._write_tombstones({kind: rows for kind, rows in added.items() if rows}, append=True, **changes)

    def replace_tombstones(self, contents: Mapping[Kind, bytes], swept_ns: int) -> None:
        self._write_tombstones(contents, append=False, swept_ns=swept_ns)

    def keep_catalog_of(self, topic: str) -> None:
        """Drops what was stored of any other topic."""
        if (position := self.manifest.catalog_position) and position.topic != topic:
            self.amend(catalog=[], catalog_position=None)

    def add_to_catalog(self, records: catalog.CatalogRecords) -> pl.DataFrame:
        """Commits and returns their entries, but for those that were written before their item was erased."""
        is_erased = self.tombstones.items.covers(Texts.from_series(records.entries["item"]), records.written_ns)
        parts, entries = list(self.manifest.catalog), (added := records.entries.filter(~is_erased))
        while parts and parts[-1].entries <= 2 * len(entries):
            entries = merged(catalog.read_part(self.path, parts.pop()), entries, is_oldest=not parts)
        self.amend(catalog=[*parts, self._write_catalog(entries)], catalog_position=records.position)
        return added

    def remove_from_catalog(self, doomed: Callable[[Texts], Array]) -> None:
        """Rewrites each part in which `doomed` marks an item."""
        parts = []
        for part in self.manifest.catalog:
            entries = catalog.read_part(self.path, part)
            gone = doomed(Texts.from_series(entries["item"]))
            parts.append(self._write_catalog(entries.filter(~gone)) if gone.any() else part)
        if parts != self.manifest.catalog:
            self.amend(catalog=parts)
            self.on_catalog_cut()

    def _write_catalog(self, entries: pl.DataFrame) -> CatalogPart:
        return catalog.write_part(self._new_file(catalog.FOLDER, "arrow"), entries)

    def _write_segment(self, batch: pa.RecordBatch) -> Segment:
        return segments.write_segment(self._new_file(segments.FOLDER, "arrow"), batch)

    def _read_segment(self, segment: Segment) -> Events:
        path = self.path / segments.FOLDER / segment.name
        return segments.read_segment(path, segment, map_named(path))

    def _rewritten(self, segment: Segment, doomed: Callable[[Events], Array]) -> list[Segment]:
        """What takes a segment's place: itself, a smaller one, or none."""
        events = self._read_segment(segment)
        rest = without(events, doomed(events))
        if rest is events:
            return [segment]
        return [self._write_segment(to_batch([rest], shared=True))] if rest else []

    def _replace_segments(self, old: Sequence[Segment], new: list[Segment]) -> None:
        committed = list(self.manifest.segments)
        among = self._staged if old[0] in self._staged else committed
        start = among.index(old[0])
        among[start : start + len(old)] = new
        self.amend(segments=committed)

    def _write_tombstones(self, written: Mapping[Kind, bytes], append: bool, **changes: Any) -> None:
        prefixes, contents = dict(self.manifest.tombstones), dict(self.tombstones.contents)
        for kind, rows in written.items():
            if not append or kind not in prefixes:
                prefixes[kind], contents[kind] = Prefix(self._new_file(tombstones.FOLDER, kind).name, 0, 0), b""
            old = prefixes[kind]
            write_from(self.path / tombstones.FOLDER / old.name, old.size, rows)
            prefixes[kind] = Prefix(old.name, zlib.crc32(rows, old.crc32), old.size + len(rows))
            contents[kind] += rows
        self.amend(tombstones=prefixes, **changes)
        if written:
            self.tombstones = Tombstones(contents)

    def _new_file(self, folder: str, suffix: str) -> Path:
        self._next_file += 1
        return self.path / folder / f"{self._next_file - 1:010d}.{suffix}"

    def _delete_unnamed(self) -> None:
        stored = self.manifest
        blobs = (*stored.segments, *self._staged, *stored.models.values(), *stored.tombstones.values(), *stored.catalog)
        named = {blob.name for blob in blobs}
        for folder in _NUMBERED:
            for file in (self.path / folder).glob("[0-9]" * 10 + ".*"):
                if file.name not in named:
                    file.unlink()


def _refuse_foreign(path: Path) -> None:
    """Opening a folder cuts and deletes files, so it must be ours or empty."""
    if path.exists() and not (path / manifest.NAME).exists():
        if not path.is_dir():
            raise FirstlightError(f"{path} is a file, not a state folder")
        names = {file.name for file in path.iterdir() if not file.name.startswith(".")}
        if names - {_LOCK, manifest.NAME + PARTIAL, "lost+found"}:
            raise FirstlightError(f"{path} holds files but no {manifest.NAME}; give --state a new or empty folder")
