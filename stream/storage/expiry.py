"""Takes the events of expired items off the disk."""

from collections.abc import Iterator

from .folder import StateFolder


def sweep_expired(folder: StateFolder) -> Iterator[None]:
    """Pauses after each segment, when checkpoints may be taken. One that is not run to its end loses only time."""
    applied, now_ns = folder.tombstones, folder.manifest.progress.now_ns
    yield from folder.remove_events(applied.has_expired)
    since = folder.tombstones.expiring.rows[len(applied.expiring) :]
    folder.replace_tombstones({"expiring": since.tobytes(), "expired": applied.expired_hashes().tobytes()}, now_ns)
