"""The state folder, held by the one process that may commit to it. Other processes write their shares at its call."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import polars as pl
from filelock import FileLock, Timeout
from msgspec.structs import replace

from ...operators.catalog.listing import tiered
from ...state.errors import FirstlightError
from ...state.ids.texts import Texts
from ...state.links.events import Events, Expired
from ...state.native.arrays import Array
from ..runtime.services import LocalService, Service, results
from . import catalog, erasure_requests, manifest, segments, tombstones
from .disk import PARTIAL, Damaged, delete_numbered, drop_torn_line, sync_folder, write_blob, write_from, writing
from .manifest import CatalogPart, Manifest, Prefix, Segment
from .outbox import Outbox
from .progress import Progress
from .rejects import NAME as REJECTED
from .rejects import RejectFile
from .shares import FOLDER as SHARES
from .shares import Finding, Shares, Sieve, Stamp
from .snapshot import MODELS, Snapshot, read_tombstones
from .tombstones import Kind, expiry_rows

UNDELIVERED = "undelivered.jsonl"
_LOCK = "lock"
_NUMBERED = (MODELS, tombstones.FOLDER, catalog.FOLDER)  # folders that hold only what the manifest names


class InUse(FirstlightError):
    """Another process holds the folder's lock."""


class StateFolder:
    """Creates the folder if need be, locks it, and drops whatever a crash left uncommitted.

    What arrives is first staged, and counts only once `commit` has returned. The methods that rewrite what is stored
    take effect at once, and leave what is staged staged. For one thread at a time, though any may read `tombstones`.
    Stored events beyond share 0 can be rewritten only after `use_shares`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.on_catalog_cut: Callable[[], None] = lambda: None
        """Called when entries of the catalogue have been erased or have expired."""
        self.on_tombstones: Callable[[Mapping[Kind, bytes], bool], None] = lambda written, appended: None
        self.shares = LocalService(Shares(path), "shares")
        """Those on this process's disk."""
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
            self.shares.close()
            self._lock.release()
            raise

    def _open(self) -> None:
        if not (self.path / manifest.NAME).exists():
            manifest.write_manifest(self.path, Manifest())
        self.manifest = manifest.read_manifest(self.path)
        self._staged: list[Segment] = []
        self._unplaced: list[Segment] = []  # written to replace others, which a commit meanwhile must not delete
        self._staged_expiry = b""
        self._holders: Mapping[int, Service[Shares]] = {0: self.shares}
        self._settled: dict[int, tuple[list[Segment], list[Segment]]] = {}
        self._next_file = self.manifest.next_file
        self.rejects = RejectFile(self.path)
        try:
            self.tombstones = read_tombstones(self.path, self.manifest)
        except FileNotFoundError as error:
            raise Damaged(Path(error.filename), "it is missing") from None
        with writing(self.path):
            for name in (segments.FOLDER, *_NUMBERED, erasure_requests.FOLDER):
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
        self.shares.close()
        self.shares.served.close()
        self._lock.release()

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.manifest.id, self.manifest.next_file)

    def use_shares(self, holders: Mapping[int, Service[Shares]]) -> None:
        """`holders` are by share, and have been found to have them. Drops what a crash left uncommitted there."""
        self._holders = holders
        self._settle_shares()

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
        for group in segments.grouped(parts):
            self._staged += self.shares.served.write(0, self._new_number(), group)
        self.rejects.add(rejects, left_out)
        self._staged_expiry += expiry_rows(expired)

    def stage_held(self, keys: Mapping[int, Sequence[Hashable]]) -> None:
        """Step 1 for the events that processes hold, by share. They all write at once."""
        calls = (self._holders[n].call(Shares.write_held, n, self._new_number(), own) for n, own in keys.items())
        self._staged += chain.from_iterable(results(calls))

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
        self._staged_expiry = b""

    def amend(self, **changes: Any) -> None:
        """Commits these fields of the manifest, and deletes the files that it then no longer names."""
        new = replace(self.manifest, **changes, next_file=self._next_file)
        manifest.write_manifest(self.path, new)
        self.manifest = new
        self._staged = [segment for segment in self._staged if segment not in new.segments]
        self._delete_unnamed()

    def merge_segments(self) -> bool:
        """Merges some if they have become many, and returns whether it did. Not while `remove_events` is under way."""
        if self.manifest.progress.held:  # they are known only by being the last
            return False
        due = list(filter(None, (segments.due_for_merging(self.manifest.of_share(share)) for share in self._holders)))
        merged = results(self._holders[old[0].share].call(Shares.merge, old, self._new_number()) for old in due)
        self._replace_segments([(old, [new]) for old, new in zip(due, merged, strict=True)])
        return bool(due)

    def remove_events(self, sieve: Sieve[Finding], on_finding: Callable[[Finding], None]) -> Iterator[None]:
        """Rewrites each segment, staged or committed, in which `sieve` marks a row.

        It does one of every share at a time, and then pauses. Their findings come before they are committed.
        """
        by_share: dict[int, list[Segment]] = {}
        for segment in self.manifest.segments + self._staged:
            by_share.setdefault(segment.share, []).append(segment)
        for row in zip_longest(*by_share.values()):
            old = [segment for segment in row if segment]
            sifted = results(self._holders[x.share].call(Shares.sift, x, sieve, self._new_number()) for x in old)
            self._unplaced = [segment for rest, _ in sifted for segment in rest]
            for _, finding in sifted:
                on_finding(finding)
            self._unplaced = []
            self._replace_segments([([x], rest) for x, (rest, _) in zip(old, sifted, strict=True) if rest != [x]])
            yield

    def move_segment(self, segment: Segment, holder: Service[Shares], share: int) -> None:
        """From whichever process has it."""
        content = holder.call(Shares.content, segment).result()
        moved = self._holders[share].call(Shares.receive, segment, content, share, self._new_number()).result()
        self._replace_segments([([segment], [moved])])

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
        added, read = records.entries.filter(~is_erased), partial(catalog.read_part, self.path)
        parts, entries = tiered(self.manifest.catalog, added, lambda part: part.entries, read)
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

    def _replace_segments(self, changes: Sequence[tuple[Sequence[Segment], list[Segment]]]) -> None:
        """In one commit. The new ones of each change take the place of the first of its old ones."""
        committed = list(self.manifest.segments)
        for old, new in changes:
            among = self._staged if old[0] in self._staged else committed
            start = among.index(old[0])
            among[start:] = new + [segment for segment in among[start:] if segment not in old]
            self._settled.pop(old[0].share, None)  # it may not have been told of a staged one
        if changes:
            self.amend(segments=committed)

    def _write_tombstones(self, written: Mapping[Kind, bytes], append: bool, **changes: Any) -> None:
        prefixes = dict(self.manifest.tombstones)
        for kind, rows in written.items():
            if not append or kind not in prefixes:
                prefixes[kind] = Prefix(self._new_file(tombstones.FOLDER, kind).name, 0, 0)
            old = prefixes[kind]
            write_from(self.path / tombstones.FOLDER / old.name, old.size, rows)
            prefixes[kind] = Prefix(old.name, zlib.crc32(rows, old.crc32), old.size + len(rows))
        self.amend(tombstones=prefixes, **changes)
        if written:
            self.tombstones = self.tombstones.with_written(written, append)
            self.on_tombstones(written, append)

    def _new_number(self) -> int:
        self._next_file += 1
        return self._next_file - 1

    def _new_file(self, folder: str, suffix: str) -> Path:
        return self.path / folder / f"{self._new_number():010d}.{suffix}"

    def _delete_unnamed(self) -> None:
        stored = self.manifest
        named = {blob.name for blob in (*stored.models.values(), *stored.tombstones.values(), *stored.catalog)}
        for folder in _NUMBERED:
            delete_numbered(self.path / folder, named)
        self._settle_shares()

    def _settle_shares(self) -> None:
        """Tells the holders of the shares that have changed, which delete the segments that no longer count."""
        calls, uncommitted = [], self._staged + self._unplaced
        for share, holder in self._holders.items():
            own = self.manifest.of_share(share), [segment for segment in uncommitted if segment.share == share]
            if self._settled.get(share) != own:
                calls.append(holder.call(Shares.settle, share, *own, self.stamp))
                self._settled[share] = own
        results(calls)


def _refuse_foreign(path: Path) -> None:
    """Opening a folder cuts and deletes files, so it must be ours or empty."""
    if path.exists() and not (path / manifest.NAME).exists():
        if not path.is_dir():
            raise FirstlightError(f"{path} is a file, not a state folder")
        names = {file.name for file in path.iterdir() if not file.name.startswith(".")}
        if SHARES in names:
            raise FirstlightError(
                f"{path} holds {SHARES} of a cluster but no {manifest.NAME}, which process 0 keeps; give --state the "
                "folder of process 0"
            )
        if names - {_LOCK, manifest.NAME + PARTIAL, "lost+found"}:
            raise FirstlightError(f"{path} holds files but no {manifest.NAME}; give --state a new or empty folder")
