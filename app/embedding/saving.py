"""A detector's state folder: what may be written over, and what it holds beyond a run's."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from msgspec import Struct

from ..config.settings import Settings
from ..jobs.assembly import engine_settings, needs_ratings
from ..operators.branches import saving
from ..state.errors import FirstlightError
from ..stream.formats.settings import ReadSettings
from ..stream.storage.erasure import finish_requests
from ..stream.storage.erasure_requests import Request
from ..stream.storage.folder import InUse, StateFolder
from ..stream.storage.manifest import Manifest
from ..stream.storage.settings_changes import review_settings
from ..stream.storage.snapshot import Snapshot, require_state_folder
from .scorer import SECTIONS, embedded_settings

EXTRAS = "detector"
"""The name of `Extras` among the models."""


class Extras(Struct):
    """The files given to `add_awards`, and how the times given to `add` are written."""

    award_files: list[str] = []
    times: dict[str, Any] = {}

    @classmethod
    def decoded(cls, stored: bytes | None) -> "Extras":
        return cls() if stored is None else saving.load(stored, EXTRAS, cls)

    def encoded(self) -> bytes:
        return saving.dump(**{EXTRAS: self})


def open_saved(path: Path, changes: dict[str, Any]) -> tuple[Snapshot, Settings]:
    """The folder's last checkpoint, and its settings with these changes. A run may be going on it."""
    require_state_folder(path)
    if Request.oldest(path):  # of a `forget` that was killed
        with suppress(InUse), StateFolder(path) as folder:
            finish_requests(folder)
    snapshot = Snapshot(path)
    known = {name for section in SECTIONS for name in section.__struct_fields__} - {"catalog_topic"}
    settings = embedded_settings({name: snapshot.settings[name] for name in known & snapshot.settings.keys()} | changes)
    review_settings(snapshot.manifest, as_stored(settings), ReadSettings.__struct_fields__, needs_ratings(settings))
    return snapshot, settings


def as_stored(settings: Settings) -> dict[str, Any]:
    stored: dict[str, Any] = orjson.loads(orjson.dumps(engine_settings(settings) | settings.of(ReadSettings)))
    return stored | {"awards": str(Path(stored["awards"]).absolute())} if stored.get("awards") else stored


def check_replaceable(folder: StateFolder, as_last_seen: Manifest | None, overwrite: bool) -> None:
    """Another's state, or an erasure that was made meanwhile, must not be lost unasked."""
    finish_requests(folder)
    stored = folder.manifest
    if stored.progress.topics:
        raise FirstlightError(f"{folder.path} belongs to a run, whose offsets would be lost; save to another folder")
    if (stored.segments or stored.tombstones) and stored != as_last_seen and not overwrite:
        whose = "has changed since this detector used it" if as_last_seen else "already holds a state"
        raise FirstlightError(f"{folder.path} {whose}; save to another folder, or give overwrite=True")
