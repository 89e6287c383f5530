"""When items expire: once the clock is the retention time past an event of theirs that no other has followed."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, distinct, frozen, grown
from ..native.kernel import leaf
from .events import EARLIEST_NS, LATEST_NS, Numbered

_BLOCK = 256  # items that share a lower bound, so that few need a look in any tick
# The events since an item last expired. `last_ns` is `LATEST_NS` if there are none.
_LIFE = np.dtype([("first_ns", np.int64), ("last_ns", np.int64), ("through_ns", np.int64)])


class Lapse(NamedTuple):
    ended: Array
    """The items whose stored links must go. One may live on, if it has had an event since."""
    items: Array
    through_ns: Array
    """These two also cover the items of late events, from before an expiry."""
    events: Numbered
    """Those that remain to be added."""


class Expiry:
    def __init__(self, retain_ns: int) -> None:
        self._retain_ns = retain_ns
        self._lives = np.zeros(0, _LIFE)
        self._bounds_ns = np.zeros(0, np.int64)

    def make_room(self, items: int) -> None:
        blocks, known = -(-items // _BLOCK), len(self._lives)
        self._lives, self._bounds_ns = grown(self._lives, blocks * _BLOCK), grown(self._bounds_ns, blocks, LATEST_NS)
        self._lives[known:] = LATEST_NS, LATEST_NS, EARLIEST_NS

    def is_alive(self, items: Array) -> Array:
        alive: Array = self._lives["last_ns"][items] != LATEST_NS
        return alive

    def forget(self, items: Array) -> None:
        self._lives["last_ns"][items] = LATEST_NS

    def advance(self, events: Numbered, now_ns: int) -> Lapse:
        """Take in a tick. Its events are gone through in time order, so the size of ticks changes nothing."""
        horizon_ns, events = max(now_ns - self._retain_ns, EARLIEST_NS), events.by_time()
        columns = frozen(events.item, np.uint32), frozen(events.time_ns, np.int64)
        late, returned = np.empty(len(events), np.uint32), np.empty(len(events), np.uint32)
        late = late[: _reach_back(self._lives, *columns, self._retain_ns, horizon_ns, late)]
        returned = returned[: _reach_on(self._lives, self._bounds_ns, *columns, self._retain_ns, horizon_ns, returned)]

        blocks = np.flatnonzero(self._bounds_ns <= horizon_ns)
        silent = np.empty(len(blocks) * _BLOCK, np.uint32)
        ended = distinct(
            np.append(returned, silent[: _sweep(self._lives, self._bounds_ns, blocks, horizon_ns, silent)])
        )
        items, through_ns = distinct(np.append(ended, late)), self._lives["through_ns"]
        lapse = Lapse(ended, items, through_ns[items], events.take(events.time_ns > through_ns[events.item]))
        through_ns[items] = EARLIEST_NS
        return lapse


@leaf
def _reach_back(lives: Array, items: Array, times_ns: Array, retain_ns: int, horizon_ns: int, late: Array) -> int:
    """Lists the items of the events that are too early to join on to their lives."""
    count = 0
    for row in range(len(items) - 1, -1, -1):
        life, time_ns = lives[items[row]], times_ns[row]
        if life.last_ns != LATEST_NS and time_ns < life.first_ns:
            if time_ns <= horizon_ns and time_ns + retain_ns <= life.first_ns:
                life.through_ns, late[count] = max(life.through_ns, time_ns), items[row]
                count += 1
            else:
                life.first_ns = time_ns
    return count


@leaf
def _reach_on(
    lives: Array, bounds_ns: Array, items: Array, times_ns: Array, retain_ns: int, horizon_ns: int, returned: Array
) -> int:
    """Lists the items that expired before an event of theirs."""
    count = 0
    for row, item in enumerate(items):
        life, time_ns = lives[item], times_ns[row]
        if life.last_ns == LATEST_NS:
            life.first_ns = life.last_ns = time_ns
            bounds_ns[item // _BLOCK] = min(bounds_ns[item // _BLOCK], time_ns)
        elif time_ns > life.last_ns:
            if life.last_ns <= horizon_ns and life.last_ns + retain_ns <= time_ns:
                life.first_ns, life.through_ns, returned[count] = time_ns, life.last_ns, item
                count += 1
            life.last_ns = time_ns
    return count


@leaf
def _sweep(lives: Array, bounds_ns: Array, blocks: Array, horizon_ns: int, silent: Array) -> int:
    count = 0
    for block in blocks:
        bounds_ns[block] = LATEST_NS
        for item in range(block * _BLOCK, (block + 1) * _BLOCK):
            life = lives[item]
            if life.last_ns <= horizon_ns:
                life.through_ns, life.last_ns, silent[count] = life.last_ns, LATEST_NS, item
                count += 1
            bounds_ns[block] = min(bounds_ns[block], life.last_ns)
    return count
