"""Takes the events and the catalogue entries of expired items off the disk."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...state.links.events import Events
from ...state.native.arrays import Array, distinct
from .folder import StateFolder
from .tombstones import TombstoneTable, hashes_of


def sweep_expired(folder: StateFolder) -> Iterator[None]:
    """Pauses after each segment, when checkpoints may be taken. One that is not run to its end loses only time."""
    applied, now_ns = folder.tombstones, folder.manifest.progress.now_ns
    has_catalog, returned = bool(folder.manifest.catalog), list[Array]()
    yield from folder.remove_events(partial(_expired, applied.expiring, has_catalog), returned.extend)
    if has_catalog:
        hashes = applied.expiring.rows["hash"]
        absent = np.setdiff1d(hashes, np.concatenate([hashes[:0], *returned]))
        folder.remove_from_catalog(lambda items: np.isin(hashes_of(items), absent))
    since = folder.tombstones.expiring.rows[len(applied.expiring) :]
    folder.replace_tombstones({"expiring": since.tobytes(), "expired": applied.expired_hashes().tobytes()}, now_ns)


def _expired(expiring: TombstoneTable, has_catalog: bool, events: Events) -> tuple[Array, list[Array]]:
    """With a catalogue, also the hashes of the expired items that have come back."""
    expired = expiring.covers(events.item, events.time_ns)
    if not has_catalog:
        return expired, []
    kept = distinct(hashes_of(events.item.take(~expired)))
    return expired, [kept[np.isin(kept, expiring.rows["hash"])]]
