"""Where a replay's ticks end. A tick holds the events after the last cut, up to and at its own."""

import numpy as np

from ...state.links.events import EARLIEST_NS
from ...state.native.arrays import Array, distinct
from ..runtime.settings import DEFAULT_TICKS, TickSettings

_MOST_SAMPLED = 1 << 20


class Cuts:
    """Sees every time once, in any order, and keeps little."""

    def __init__(self, settings: TickSettings) -> None:
        self._ticks, self._every_ns = settings.ticks or DEFAULT_TICKS, settings.every_ns
        self._kept: list[Array] = []
        self._stride = 1
        self._latest_ns = EARLIEST_NS
        self.events = 0

    def see(self, times_ns: Array) -> None:
        if not len(times_ns):
            return
        self._latest_ns = max(self._latest_ns, int(times_ns.max()))
        if self._every_ns:
            # Counted from time zero, so that a longer log is cut at the same places. Empty intervals get no tick.
            self._kept.append(distinct(-(-times_ns // self._every_ns)))
        else:
            self._kept.append(times_ns[-self.events % self._stride :: self._stride].copy())
            while (self.events + len(times_ns)) // self._stride > _MOST_SAMPLED:
                self._kept, self._stride = [np.concatenate(self._kept)[::2]], 2 * self._stride
        self.events += len(times_ns)

    def times_ns(self) -> Array:
        """Rising, and ending with the latest time seen."""
        kept = np.concatenate(self._kept)
        if self._every_ns:
            return np.append(distinct(kept)[:-1] * self._every_ns, self._latest_ns)
        last_rows = (np.arange(1, self._ticks) * len(kept) - 1) // self._ticks
        return distinct(np.append(np.sort(kept)[last_rows], self._latest_ns))
