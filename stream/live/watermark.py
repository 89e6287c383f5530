"""The event clock, for a live run and for an embedded engine alike.

It never goes back, and it closes horizons and expires items, so it must not follow a few stray times.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from copy import copy
from statistics import median_low

import numpy as np

from ...operators.units import rfc3339
from ...state.links.events import DAY_NS, EARLIEST_NS, SECOND_NS
from ...state.native.arrays import Array

_log = logging.getLogger(__name__)

_STEP_NS = 3600 * SECOND_NS  # a gap of this much between times is never doubted
_QUORUM = 20  # events that it takes to prove a wider gap
_FEWEST = 3  # events that it takes to tell a stray from the rest at all
_RECENT = 200  # events from which a feed's usual gaps are known
_SAMPLE = 1000  # times of a batch


class _Frontier:
    """The newest time of a sequence of events that is not a stray. Over its first events it may go back."""

    def __init__(self, newest_ns: int = EARLIEST_NS, recent_ns: Sequence[int] = ()) -> None:
        self.newest_ns = newest_ns
        self.recent_ns = np.array(recent_ns, np.int64)
        """The times of the last events, in the order of their arrival."""
        self._moved_at_ns: int | None = None

    @property
    def is_young(self) -> bool:
        return len(self.recent_ns) < _RECENT

    def observe(self, time_ns: Array, wall_ns: int) -> None:
        times = np.concatenate([self.recent_ns, time_ns])
        # On a feed that keeps up with the wall clock, a silence is followed by a gap of just its length.
        silence_ns = 0 if self._moved_at_ns is None else max(wall_ns - self._moved_at_ns, 0)
        newest_ns = int(times.max())
        if self.is_young or not _is_plain_step(self.newest_ns + silence_ns, newest_ns, time_ns):
            newest_ns = _newest_supported(times, EARLIEST_NS if self.is_young else self.newest_ns, silence_ns)
        if newest_ns > self.newest_ns:
            self._moved_at_ns = wall_ns
        self.newest_ns = newest_ns if self.is_young else max(newest_ns, self.newest_ns)
        self.recent_ns = times[-_RECENT:].copy()


def telling_rows(time_ns: Array, origins: Array) -> Array:
    """Of a large batch, enough for `Watermark.observe`: an even sample, the newest, and the end of each run."""
    is_telling = np.zeros(len(time_ns), np.bool_)
    is_telling[:: 1 + len(time_ns) // _SAMPLE] = is_telling[-_RECENT:] = True
    if len(time_ns) > _RECENT:
        is_telling[:-_RECENT] |= origins[_RECENT:] != origins[:-_RECENT]
        is_telling[np.argpartition(time_ns, -_QUORUM)[-_QUORUM:]] = True
    return np.flatnonzero(is_telling)


def _is_plain_step(known_ns: int, newest_ns: int, times: Array) -> bool:
    """A short cut: whether a sample of the times already leads up to the newest with no gap in doubt."""
    if newest_ns <= known_ns + _STEP_NS:
        return True
    path = np.maximum(np.concatenate([times[:: 1 + len(times) // _SAMPLE], (known_ns, newest_ns)]), known_ns)
    path.sort()
    return bool(_gaps(path).max() <= _STEP_NS)


def _newest_supported(times: Array, known_ns: int, silence_ns: int) -> int:
    """Starts from a time that many events have reached, and goes on from there up to the first unusual gap."""
    quorum = min(max(len(times) // 5, _FEWEST), _QUORUM)
    latest, ordered = np.sort(times[1 - 2 * quorum :]), np.sort(times)
    reached_ns = max(known_ns, int(latest[(len(latest) - 1) // 2]))  # by most of the events that came last
    if len(times) > 2 * _RECENT:
        reached_ns = max(reached_ns, int(ordered[-max(len(times) // 10, _RECENT)]))  # by a tenth of a large batch
    split = np.searchsorted(ordered, reached_ns, "right")
    gaps = _gaps(ordered[split // 2 : split])
    gaps = gaps[gaps > 0]
    usual_ns = int(np.partition(gaps, -2)[-2]) if len(gaps) > 1 else 0  # the widest may itself be a jump
    ahead = np.append(reached_ns, ordered[split:])
    too_wide = _gaps(ahead) > max(_STEP_NS, 4 * usual_ns) + silence_ns
    return int(ahead[too_wide.argmax() if too_wide.any() else -1])


def _gaps(ordered: Array) -> Array:
    return (ordered[1:] - ordered[:-1]).view(np.uint64)  # a gap of centuries overflows a signed number


class Watermark:
    """The newest event time that is not a stray, held back by the slowest partition that has more to give."""

    def __init__(
        self, now_ns: int = EARLIEST_NS, recent_ns: Sequence[int] = (), wall_ns: Callable[[], int] = time.time_ns
    ) -> None:
        self.now_ns = now_ns
        self._wall_ns = wall_ns
        self._feed = _Frontier(now_ns, recent_ns)
        self._partitions = defaultdict[Hashable, _Frontier](_Frontier)

    @classmethod
    def restored(cls, now_ns: int, recent_ns: Sequence[int], stored: Callable[[], Iterable[Array]]) -> "Watermark":
        """From a checkpoint. Unless one of many `recent_ns` is near its clock, all the `stored` times decide."""
        if now_ns == EARLIEST_NS or (len(recent_ns) >= _QUORUM and max(recent_ns) + _STEP_NS >= now_ns):
            return cls(now_ns, recent_ns)
        frontier = _Frontier()
        for time_ns in filter(len, stored()):
            frontier.observe(time_ns, 0)
        if len(frontier.recent_ns) and frontier.newest_ns + _STEP_NS < now_ns:
            moments = rfc3339(now_ns), rfc3339(frontier.newest_ns)
            _log.warning("Too few events bear out the stored event clock, %s; it is set back to %s", *moments)
            now_ns = frontier.newest_ns
        return cls(now_ns, recent_ns or frontier.recent_ns.tolist())

    @property
    def recent_ns(self) -> list[int]:
        """What `restored` needs besides `now_ns`."""
        recent_ns: list[int] = self._feed.recent_ns.tolist()
        return recent_ns

    def observe(self, time_ns: Array, partitions: Sequence[Hashable] = (), origins: Array | None = None) -> None:
        """Times in the order of their arrival. `origins` gives each one's place in `partitions`, and never falls."""
        if not len(time_ns):
            return
        wall_ns = self._wall_ns()
        self._feed.observe(time_ns, wall_ns)
        if origins is None:
            return
        runs, bounds = defaultdict(list), np.searchsorted(origins, np.arange(len(partitions) + 1)).tolist()
        for partition, start, end in zip(partitions, bounds, bounds[1:], strict=False):
            if start < end:
                runs[partition].append(time_ns[start:end])
        for partition, own in runs.items():  # a live batch may have many short runs of each
            self._partitions[partition].observe(np.concatenate(own), wall_ns)

    def advance(self, busy: Collection[Hashable] = ()) -> None:
        """Moves the clock by what was observed. `busy` are the partitions that have more to give."""
        if len(self._feed.recent_ns) < _FEWEST or any(partition not in self._partitions for partition in busy):
            return
        # Partitions catch up in turns, which can hide from the whole feed a jump that most of them have made.
        established = [each.newest_ns for each in self._partitions.values() if not each.is_young]
        newest_ns = max(self._feed.newest_ns, median_low(established or [EARLIEST_NS]))
        self._move_to(min([newest_ns, *(self._partitions[partition].newest_ns for partition in busy)]))

    def foreseen(self, time_ns: Array) -> int:
        """Where `observe` and `advance` would move the clock of a feed without partitions."""
        twin = Watermark(self.now_ns, (), self._wall_ns)
        twin._feed = copy(self._feed)
        twin.observe(time_ns)
        twin.advance()
        return twin.now_ns

    def finish(self) -> None:
        """No more events are coming. If there were too few to call any a stray, the newest counts."""
        self.advance()
        if 0 < len(self._feed.recent_ns) < _QUORUM:
            self._move_to(int(self._feed.recent_ns.max()))

    def _move_to(self, time_ns: int) -> None:
        # A sender whose clock runs some hours fast must not bring horizons and awards forward for everybody.
        # Times further ahead are accepted only on a scale of their own, such as plain steps.
        wall_ns = self._wall_ns()
        self.now_ns = max(self.now_ns, wall_ns if wall_ns < time_ns < wall_ns + 2 * DAY_NS else time_ns)
