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
        room = self.count + self.count // 8  # or the first live events would make every table grow
        hashes = self.tombstones.expired_hashes()
        with closing(ReadAhead[Tick](self._event_ticks, depth=2)) as ticks:
            known = hashes if len(hashes) else None
            yield Tick(None, self.now_ns, Mode.RESTORE, coming_events=room, awards=awards, expired_hashes=known)
            yield from ticks

    def _event_ticks(self) -> Iterator[Tick]:
        left = self.count
        for events in self.parts:
            acted_on, left = min(max(left - self.held, 0), len(events)), left - len(events)
            parts = [(events, Mode.RESTORE if acted_on else Mode.HOLD)]
            if 0 < acted_on < len(events):
                rows = np.split(np.arange(len(events)), [acted_on])
                parts = list(zip(map(events.take, rows), (Mode.RESTORE, Mode.HOLD), strict=True))
            for part, mode in parts:
                if len(self.tombstones.expiring):
                    part = without(part, self.tombstones.has_expired(part))
                if part:
                    yield Tick(part, self.now_ns, mode)
