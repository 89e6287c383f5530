"""The event clock of a live run."""

from collections.abc import Collection

import numpy as np

from ...state.links.events import DAY_NS, EARLIEST_NS
from ...state.native.arrays import Array
from ..kafka.cluster import Partition


class Watermark:
    """The least of the newest event times of the partitions that have more to give. It never goes back."""

    def __init__(self, now_ns: int) -> None:
        self.now_ns = now_ns
        self._newest: dict[Partition, int] = {}

    def observe(self, partitions: list[Partition], origins: Array, time_ns: Array) -> None:
        """`origins` gives each event's place in `partitions`, and never decreases."""
        starts = np.flatnonzero(np.diff(origins, prepend=-1))
        for origin, newest in zip(origins[starts].tolist(), np.maximum.reduceat(time_ns, starts).tolist(), strict=True):
            self._newest[partitions[origin]] = max(newest, self._newest.get(partitions[origin], EARLIEST_NS))

    def advance(self, busy: Collection[Partition], wall_ns: int) -> None:
        if busy:
            self.reach(min(self._newest.get(partition, EARLIEST_NS) for partition in busy), wall_ns)
        else:
            self.reach(max(self._newest.values(), default=EARLIEST_NS), wall_ns)

    def reach(self, time_ns: int, wall_ns: int) -> None:
        # A sender whose clock runs some hours fast must not bring horizons and awards forward for everybody.
        # Times further ahead are accepted only on a scale of their own, such as plain steps.
        slightly_ahead = wall_ns < time_ns < wall_ns + 2 * DAY_NS
        self.now_ns = max(self.now_ns, wall_ns if slightly_ahead else time_ns)
