"""The one way to bring an engine back: fold the stored events again."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ...operators.engine.ticks import Mode, Tick
from ...state.links.events import Awards, Events
from ..runtime.read_ahead import ReadAhead
from .encoding import without
from .tombstones import Tombstones


@dataclass(frozen=True)
class StoredEvents:
    parts: Iterable[Events]
    """Oldest first. They are read once, on another thread."""
    count: int
    now_ns: int
    tombstones: Tombstones
    held: int = 0
    """How many of the newest were read while alerts were held, and so have raised none yet."""

    def ticks(self, awards: Awards | None) -> Generator[Tick, None, None]:
        """Close it, if it is not run to its end."""
        with closing(ReadAhead[Tick](self._event_ticks, depth=2)) as ticks:
            yield first_tick(self.count, self.now_ns, self.tombstones, awards)
            yield from ticks

    def _event_ticks(self) -> Iterator[Tick]:
        left = self.count
        for events in self.parts:
            for rows, mode in rows_by_mode(len(events), left - self.held):
                if part := unexpired(events, rows, self.tombstones):
                    yield Tick(part, self.now_ns, mode)
            left -= len(events)


def first_tick(count: int, now_ns: int, tombstones: Tombstones, awards: Awards | None) -> Tick:
    """Makes ready for `count` stored events."""
    room = count + count // 8  # or the first live events would make every table grow
    known = hashes if len(hashes := tombstones.expired_hashes()) else None
    return Tick(None, now_ns, Mode.RESTORE, coming_events=room, awards=awards, expired_hashes=known)


def rows_by_mode(count: int, acted_on: int) -> list[tuple[range, Mode]]:
    """Of `count` events, from the first of which `acted_on` stored events follow before the held ones begin."""
    split = min(max(acted_on, 0), count)
    return [(rows, mode) for rows, mode in ((range(split), Mode.RESTORE), (range(split, count), Mode.HOLD)) if rows]


def unexpired(events: Events, rows: range, tombstones: Tombstones) -> Events:
    part = events if len(rows) == len(events) else events.take(np.arange(rows.start, rows.stop))
    return without(part, tombstones.has_expired(part)) if len(tombstones.expiring) else part
