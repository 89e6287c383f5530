"""A state folder's last checkpoint, read without a lock while another process may be running on it."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from ...operators.alerts.tracker import Dropped
from ...operators.engine.ticks import Alert
from ...state.errors import FirstlightError
from ...state.links.events import Events
from . import manifest, segments, tombstones
from .disk import Damaged, map_file
from .outbox import read_outbox
from .restore import StoredEvents
from .shares import segment_path, share_path
from .tombstones import Kind, Tombstones

_log = logging.getLogger(__name__)

MODELS = "models"


def require_state_folder(folder: Path) -> None:
    if not (folder / manifest.NAME).exists():
        raise FirstlightError(f"{folder} is not a state folder; `firstlight run` or `replay --state` makes one")


def read_tombstones(folder: Path, stored: manifest.Manifest) -> Tombstones:
    """Raises `FileNotFoundError` for a file that is missing."""
    contents = {}
    for kind, prefix in stored.tombstones.items():
        with (path := folder / tombstones.FOLDER / prefix.name).open("rb") as file:
            contents[cast(Kind, kind)] = content = file.read(prefix.size)
        if zlib.crc32(content) != prefix.crc32:
            raise Damaged(path, "its checksum does not match")
    return Tombstones(contents)


class Snapshot:
    """Maps every file at once, so that a compaction which deletes them meanwhile does no harm.

    The shares of other processes are needed only for the events.
    """

    def __init__(self, folder: Path) -> None:
        require_state_folder(folder)
        self.folder = folder
        while True:
            self.manifest = manifest.read_manifest(folder)
            self._segment_paths = [segment_path(folder, segment) for segment in self.manifest.segments]
            self._model_paths = {name: folder / MODELS / blob.name for name, blob in self.manifest.models.items()}
            self._files: dict[Path, pa.Buffer] = {}
            for path in [*self._segment_paths, *self._model_paths.values()]:
                with suppress(FileNotFoundError):
                    self._files[path] = map_file(path)
            needed = [*(segment_path(folder, each) for each in self.manifest.of_share(0)), *self._model_paths.values()]
            missing = [path for path in needed if path not in self._files]
            try:
                self.tombstones = read_tombstones(folder, self.manifest)
            except FileNotFoundError as error:
                missing.append(Path(error.filename))
            self._incomplete = {x.share for x in self.manifest.segments if segment_path(folder, x) not in self._files}
            if not (missing or self._incomplete) or manifest.read_manifest(folder) == self.manifest:
                break
        if missing:
            raise Damaged(missing[0], "it is missing")

    @property
    def settings(self) -> dict[str, Any]:
        """Those of the last run, by name."""
        return self.manifest.settings

    def alerts(self) -> list[Alert]:
        """Up to this moment, and so perhaps a few seconds ahead of the events."""
        return self.sent()[0]

    def sent(self) -> tuple[list[Alert], Dropped]:
        """The `alerts`, and what is known of those that the outbox no longer keeps."""
        entries, _, last_number, picks_through_ns = read_outbox(self.folder, self.manifest.alerts)
        return [entry.alert for entry in entries], Dropped(len(entries) < last_number, picks_through_ns)

    def models(self) -> dict[str, bytes]:
        """A damaged one is left out, and its branch learns again."""
        found = {name: self._files[path].to_pybytes() for name, path in self._model_paths.items()}
        for name, blob in self.manifest.models.items():
            if zlib.crc32(found[name]) != blob.crc32:
                _log.warning("%s is damaged, so the %s model is learned again", self._model_paths[name], name)
                del found[name]
        return found

    def events(self) -> Iterator[Events]:
        """Once only, a segment at a time, with any that have expired and are still on disk. Raises at a damaged one."""
        if absent := [str(share_path(self.folder, share)) for share in sorted(self._incomplete)]:
            raise FirstlightError(
                f"some stored events of this cluster are not at hand: {', '.join(absent)} must be as the last "
                "checkpoint left them; copy them from the folders of the other processes"
            )
        for segment, path in zip(self.manifest.segments, self._segment_paths, strict=True):
            yield segments.read_segment(path, segment, self._files.pop(path))

    def stored(self) -> StoredEvents:
        """What brings an engine back to this checkpoint."""
        progress = self.manifest.progress
        return StoredEvents(self.events(), self.manifest.events, progress.now_ns, self.tombstones, progress.held)
