"""Takes the events and the catalogue entries of expired items off the disk."""

from collections.abc import Iterator

import numpy as np

from ...state.links.events import Events
from ...state.native.arrays import Array
from .folder import StateFolder
from .tombstones import hashes_of


def sweep_expired(folder: StateFolder) -> Iterator[None]:
    """Pauses after each segment, when checkpoints may be taken. One that is not run to its end loses only time."""
    applied, now_ns = folder.tombstones, folder.manifest.progress.now_ns
    has_catalog = bool(folder.manifest.catalog)
    absent = applied.expiring.rows["hash"]  # less those that are found to have come back

    def has_expired(events: Events) -> Array:
        nonlocal absent
        expired = applied.has_expired(events)
        if has_catalog:
            absent = np.setdiff1d(absent, hashes_of(events.item.take(~expired)))
        return expired

    yield from folder.remove_events(has_expired)
    if has_catalog:
        folder.remove_from_catalog(lambda items: np.isin(hashes_of(items), absent))
    since = folder.tombstones.expiring.rows[len(applied.expiring) :]
    folder.replace_tombstones({"expiring": since.tobytes(), "expired": applied.expired_hashes().tobytes()}, now_ns)
