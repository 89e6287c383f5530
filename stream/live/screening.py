"""Keeps the events that are erased or expired from the engine and the disk."""

from collections.abc import Callable, Mapping

from ...state.links.events import Events, Subjects
from ...state.native.arrays import Array
from ..storage.erasure import events_of
from ..storage.tombstones import Kind, Tombstones, WrittenMs


class Screening:
    """One for each process, which process 0 keeps up to date. Any thread may read it."""

    def __init__(self) -> None:
        self.tombstones = Tombstones({})
        self._erasing: Callable[[Events], Array] | None = None

    def add_tombstones(self, written: Mapping[Kind, bytes], appended: bool) -> None:
        self.tombstones = self.tombstones.with_written(written, appended)

    def set_erasing(self, subjects: Subjects | None) -> None:
        """No event of theirs may come in until their tombstones have been added."""
        self._erasing = None if subjects is None else events_of(subjects)

    def gone(self, events: Events, written_ms: WrittenMs | None = None) -> Array:
        erasing = self._erasing  # first, since it is cleared once the tombstones are there
        gone = self.tombstones.covers(events, written_ms)
        return gone | erasing(events) if erasing else gone
