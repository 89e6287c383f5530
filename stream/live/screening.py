"""Keeps events that are erased, expired or already stored from the engine and the disk."""

from collections import Counter

from ...state.links.events import Events
from ...state.native.arrays import Array
from ..storage.encoding import without
from ..storage.folder import StateFolder
from ..storage.repeats import Repeats
from ..storage.tombstones import WrittenMs
from .intake import Taken
from .upkeep import Upkeep


class Screening:
    """Counts the erased and expired ones in `skipped`, as `gone`."""

    def __init__(self, folder: StateFolder, upkeep: Upkeep, skipped: Counter[str]) -> None:
        self._folder, self._upkeep, self._skipped = folder, upkeep, skipped
        self._repeats = Repeats(folder.snapshot)

    def of_history(self, events: Events) -> Events:
        return without(events, self._gone(events) | self._repeats.among(events))

    def of_topic(self, taken: Taken) -> Events | None:
        if not (events := taken.events):
            return None
        unwanted = self._gone(events, taken.written_ms)
        if taken.repeats is not None and taken.repeats.any():
            unwanted |= taken.repeats & self._repeats.among(events)
        return without(events, unwanted)

    def end_history(self) -> None:
        """Frees what it took to recognise repeats."""
        self._repeats = Repeats(self._folder.snapshot)

    def _gone(self, events: Events, written_ms: WrittenMs | None = None) -> Array:
        gone = self._folder.tombstones.covers(events, written_ms)
        if erasure := self._upkeep.erasure:
            gone |= erasure.covers(events)
        if count := int(gone.sum()):
            self._skipped["gone"] += count
        return gone
