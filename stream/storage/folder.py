"""The state folder, held by the one process that may write to it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from filelock import FileLock, Timeout
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.links.events import Events
from . import manifest, segments
from .disk import PARTIAL, append_to_file, drop_torn_line, json_lines, map_file, sync_folder, write_blob, writing
from .manifest import Manifest, Segment
from .outbox import Outbox
from .progress import Progress
from .snapshot import MODELS, Snapshot

REJECTED = "rejected.jsonl"
UNDELIVERED = "undelivered.jsonl"
_LOCK = "lock"


class InUse(FirstlightError):
    """Another process holds the folder's lock."""


class StateFolder:
    """Creates the folder if need be, locks it, and drops whatever a crash left uncommitted.

    Events and rejects are first staged, and count only once `commit` has returned. For one thread at a time.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.outbox.close()
        self._lock.release()

    def snapshot(self) -> Snapshot:
        return Snapshot(self.path)

    def stage(self, parts: Iterable[Events], rejects: Sequence[Mapping[str, Any]] = ()) -> None:
        """Steps 1 and 2 of a checkpoint: new segments, and rejects."""
        gathered: list[Events] = []
        count = 0
        for part in parts:
            if gathered and count + len(part) > segments.MOST_EVENTS:
                self.segments.append(self.write_segment(gathered))
                gathered, count = [], 0
            gathered += [part] if len(part) else []
            count += len(part)
        if gathered:
            self.segments.append(self.write_segment(gathered))
        if rejects:
            append_to_file(self.path / REJECTED, json_lines(rejects))

    def commit(
        self,
        progress: Progress | None = None,
        settings: Mapping[str, Any] | None = None,
        models: Mapping[str, bytes] | None = None,
    ) -> None:
        """Steps 4 to 6 of a checkpoint: models, the outbox, and the manifest. What is None stays as it was."""
        old, rejected = self.manifest, self.path / REJECTED
        blobs = {name: write_blob(self._new_file(MODELS, name), model) for name, model in (models or {}).items()}
        alerts = self.outbox.last_number
        self.outbox.sync()
        self._commit(
            Manifest(
                settings=old.settings if settings is None else dict(settings),
                progress=progress or old.progress,
                segments=list(self.segments),
                models=old.models if models is None else blobs,
                alerts=alerts,
                rejected_bytes=rejected.stat().st_size if rejected.exists() else 0,
            )
        )

    def merge_segments(self) -> None:
        """Merges the newest segments if they have become many. Only when nothing is staged."""
        if count := segments.due_for_merging(self.segments):
            self.segments[-count:] = [self.write_segment([self.read_segment(each) for each in self.segments[-count:]])]
            self._commit(replace(self.manifest, segments=list(self.segments)))

    def write_segment(self, parts: Sequence[Events]) -> Segment:
        return segments.write_segment(self._new_file(segments.FOLDER, "arrow"), parts)

    def read_segment(self, segment: Segment) -> Events:
        path = self.path / segments.FOLDER / segment.name
        return segments.read_segment(path, segment, map_file(path))

    def _open(self) -> None:
        if not (self.path / manifest.NAME).exists():
            manifest.write_manifest(self.path, Manifest())
        self.manifest = manifest.read_manifest(self.path)
        self.segments = list(self.manifest.segments)
        """Those committed, then those staged."""
        self._next_file = self.manifest.next_file
        with writing(self.path):
            for name in (segments.FOLDER, MODELS):
                (self.path / name).mkdir(exist_ok=True)
            sync_folder(self.path)
            self._sweep()
            rejected = self.path / REJECTED
            if rejected.exists() and rejected.stat().st_size > self.manifest.rejected_bytes:
                os.truncate(rejected, self.manifest.rejected_bytes)
            drop_torn_line(self.path / UNDELIVERED)
        self.outbox = Outbox(self.path, self.manifest.alerts)

    def _new_file(self, folder: str, suffix: str) -> Path:
        self._next_file += 1
        return self.path / folder / f"{self._next_file - 1:010d}.{suffix}"

    def _commit(self, new: Manifest) -> None:
        new = replace(new, next_file=self._next_file)
        manifest.write_manifest(self.path, new)
        self.manifest = new
        self._sweep()

    def _sweep(self) -> None:
        named = {blob.name for blob in [*self.manifest.segments, *self.manifest.models.values()]}
        for folder in (segments.FOLDER, MODELS):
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
