"""Where a replay's ticks end. A tick holds the events after the last cut, up to and at its own."""

import numpy as np

from ...state.links.events import ALL_TIME, in_range
from ...state.native.arrays import Array, distinct, is_rising
from ..live.watermark import Watermark
from ..runtime.settings import DEFAULT_TICKS, TickSettings

_MOST_KEPT = 1 << 20  # times, past which they are sampled
_MOST_SAMPLED = 1 << 19  # distinct times
_NEWEST = 400  # times, from which strays are told
_STRAY_SHARE = 0.05  # of the log's span, by which a stray lies beyond the rest


class Cuts:
    """Sees every time once and keeps little. What it gives does not depend on their order."""

    def __init__(self, settings: TickSettings, range_ns: tuple[int, int] = ALL_TIME) -> None:
        self._settings, self._range_ns = settings, range_ns
        self._ticks, self._every_ns = settings.ticks or DEFAULT_TICKS, settings.every_ns
        self._intervals: list[Array] = []
        self._tallies: list[tuple[Array, Array]] = []  # distinct times, rising, and their numbers of events
        self._tallied = 0
        self._sample_bits = 0  # a time is sampled, with all its events, if its hash starts with this many zeros
        self._newest = np.empty(0, np.int64)
        self.events = 0

    def see(self, times_ns: Array) -> None:
        if self._range_ns != ALL_TIME:
            times_ns = times_ns[in_range(times_ns, self._range_ns)]
        self.events += len(times_ns)
        rising = is_rising(times_ns)
        self._keep_newest(times_ns[-_NEWEST:] if rising else times_ns)
        if self._every_ns:
            # Counted from time zero, so that a longer log is cut at the same places. Empty intervals get no tick.
            self._intervals.append(distinct(-(-times_ns // self._every_ns)))
            return
        sampled = times_ns[_is_sampled(times_ns, self._sample_bits)] if self._sample_bits else times_ns
        sampled = sampled if rising else np.sort(sampled)
        starts = _run_starts(sampled)
        self._tallies.append((sampled[starts], np.diff(starts, append=len(sampled))))
        self._tallied += len(starts)
        self._thin()

    def blank(self) -> "Cuts":
        """For another share of the log."""
        return Cuts(self._settings, self._range_ns)

    def include(self, other: "Cuts") -> None:
        """As if it had seen the other's times too."""
        self.events += other.events
        self._keep_newest(other._newest)
        self._intervals += other._intervals
        self._sample_at(bits := max(self._sample_bits, other._sample_bits))
        other._sample_at(bits)
        self._tallies, self._tallied = self._tallies + other._tallies, self._tallied + other._tallied
        self._thin()

    def times_ns(self, share: float = 1.0) -> Array:
        """Rising, and ending with the latest time seen. With a `share`, that much of the ticks."""
        if self._every_ns:
            return np.append(distinct(np.concatenate(self._intervals))[:-1] * self._every_ns, self._newest[-1])
        sampled, counts = self._merge()
        ticks, so_far = max(round(self._ticks * share), 1), np.cumsum(counts)
        last_rows = (np.arange(1, ticks) * so_far[-1] - 1) // ticks
        return distinct(np.append(sampled[np.searchsorted(so_far, last_rows, "right")], self._newest[-1]))

    def clock_ns(self, retain_ns: int | None) -> int:
        """The latest time, unless a few strays lie far beyond the rest, or far enough for every item to expire."""
        watermark, latest_ns = Watermark(), int(self._newest[-1])
        if len(self._newest) < _NEWEST:
            return latest_ns
        watermark.observe(self._newest)
        watermark.finish()
        far_ns = min(_STRAY_SHARE * (watermark.now_ns - int(self.times_ns()[0])), retain_ns or np.inf)
        is_few = np.count_nonzero(self._newest > watermark.now_ns) < _NEWEST // 10
        return watermark.now_ns if is_few and 0 < far_ns < latest_ns - watermark.now_ns else latest_ns

    def _keep_newest(self, times_ns: Array) -> None:
        if len(self._newest) == _NEWEST:
            times_ns = times_ns[times_ns > self._newest[0]]
        newest = np.append(self._newest, times_ns)
        self._newest = np.sort(np.partition(newest, -_NEWEST)[-_NEWEST:] if len(newest) > _NEWEST else newest)

    def _sample_at(self, bits: int) -> None:
        if bits > self._sample_bits:
            self._tallies, self._sample_bits = [_sample(*tally, bits) for tally in self._tallies], bits
            self._tallied = sum(len(times_ns) for times_ns, _ in self._tallies)

    def _thin(self) -> None:
        """Tallies that follow each other in time share only their ends, so they can be sampled without a merge."""
        if self._tallied > _MOST_KEPT:
            ends_ns = np.concatenate([times_ns[[0, -1]] for times_ns, _ in self._tallies if len(times_ns)])
            if is_rising(ends_ns) and self._tallied - len(self._tallies) > _MOST_SAMPLED:
                self._sample_at(self._sample_bits + 1)
            else:
                self._merge()

    def _merge(self) -> tuple[Array, Array]:
        times_ns, counts = map(np.concatenate, zip(*self._tallies, strict=True))
        if not is_rising(times_ns):
            order = np.argsort(times_ns, kind="stable")
            times_ns, counts = times_ns[order], counts[order]
        if len(starts := _run_starts(times_ns)) < len(times_ns):
            times_ns, counts = times_ns[starts], np.add.reduceat(counts, starts)
        while self.events > _MOST_KEPT and len(times_ns) > _MOST_SAMPLED:
            self._sample_bits += 1
            times_ns, counts = _sample(times_ns, counts, self._sample_bits)
        self._tallies, self._tallied = [(times_ns, counts)], len(times_ns)
        return times_ns, counts


def _is_sampled(times_ns: Array, bits: int) -> Array:
    sampled: Array = times_ns.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) < 1 << 64 - bits
    return sampled


def _sample(times_ns: Array, counts: Array, bits: int) -> tuple[Array, Array]:
    sampled = np.flatnonzero(_is_sampled(times_ns, bits))
    return times_ns[sampled], counts[sampled]


def _run_starts(rising: Array) -> Array:
    return np.flatnonzero(np.append(len(rising) > 0, rising[1:] != rising[:-1]))
