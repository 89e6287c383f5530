"""Tells a wrong setting, or a change in what producers send, from scattered bad records.

Each partition's rejects, and its events without a rating, go through a CUSUM test against their usual share.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from ..formats.decoded import Decoded
from ..kafka.batches import RecordBatch
from ..kafka.cluster import Offsets, Partition
from ..kafka.decoding import RejectedRecord
from ..storage.progress import GuardProgress, Tally

_FIRST_WINDOW = 1000  # records of a source that the settings have never fitted
_FIRST_BYTES = 32 << 20  # or so many bytes, as its rejects wait in memory
_FEWEST = 10  # or so many records, if it has no more for now

_ALARM = 78  # the excess that stops a run: about 100 faulty records in a row, where they were rare
_NOISE = 3  # the excess that any one partition may have by chance
_HISTORY = 10_000  # records over which the usual share is known
_LOOKBACK = 1000  # records for which the start of a rise is kept, in case it only paused
_RARE = 0.05

_SETTINGS = {
    "no user": "--user",
    "the user": "--user",
    "no item": "--item",
    "the item": "--item",
    "no time": "--time",
    "the time": "--time-unit or --time-format",
    "the rating": "--rating",
    "no event type": "--event-field",
    "not JSON": "--schema-registry",
    "the registry": "--schema-registry",
}
_WAY_OUT = "go on with --max-reject-share 1"


class RejectGuard:
    def __init__(self, most_share: float, ratings: bool, saved: GuardProgress, proven: bool) -> None:
        self._most_share, self._ratings = most_share, ratings
        self.proven = proven
        """Whether the settings have ever fitted the topic. Until then offsets must not pass a rejected record."""
        self.stopped = saved.stopped
        """Whether a run was stopped by a rise in faults, and none has got past it since."""
        self._rejects, self._unrated = dict(saved.rejects), dict(saved.unrated) if ratings else {}
        self._untried_records = 0
        self._untried_rejects: list[RejectedRecord] = []

    @property
    def in_doubt(self) -> bool:
        return not self.proven and self._untried_records > 0

    def progress(self) -> GuardProgress:
        return GuardProgress(dict(self._rejects), dict(self._unrated), self.stopped)

    def keep(self, partitions: Iterable[Partition]) -> None:
        """Drops the tallies of all others, which other workers read."""
        names = set(map(str, partitions))
        self._rejects = {name: tally for name, tally in self._rejects.items() if name in names}
        self._unrated = {name: tally for name, tally in self._unrated.items() if name in names}

    def start_over(self, partitions: Sequence[Partition]) -> Offsets:
        """Where each rise that is under way began. Its records are to be read and judged again."""
        starts: Offsets = {}
        for tallies in (self._rejects, self._unrated):
            for partition in partitions:
                tally = tallies.get(str(partition))
                if tally and tally.since is not None and (tally.excess or self.stopped):
                    starts[partition] = min(tally.since, starts.get(partition, tally.since))
                    tallies[str(partition)] = Tally(tally.records, tally.faults, since=tally.since)
        return starts

    def judge(
        self, batch: RecordBatch, decoded: Decoded, rejects: Sequence[RejectedRecord], read_before: Array | None
    ) -> FirstlightError | None:
        """Why the run must stop short of this batch, which then counts for nothing."""
        if not self.proven and (failure := self._judge_untried(len(batch.values), rejects)):
            return failure
        rejected, rows = np.zeros(len(batch.values), np.bool_), decoded.rows
        if rejects:
            rejected[[row for row, _ in decoded.rejects]] = True
            wanted = rejected.copy()  # records of other event types say nothing either way
            wanted[rows] = True
            rows = np.flatnonzero(wanted)
        tallies = _counted(self._rejects, batch, rows, rejected[rows], read_before, self._allowed_rejects)
        if rejects and _is_alarming(tallies):
            self.stopped = True
            return _rejected_error(*_rise(tallies), rejects)
        if self._ratings and (failure := self._judge_ratings(batch, decoded, read_before)):
            self.stopped = True
            return failure
        self._rejects = tallies
        return None

    def at_end(self, for_good: bool) -> None:
        """The source has no more for now, or no more at all."""
        if self.in_doubt and (for_good or self._untried_records >= _FEWEST):
            raise _rejected_error(len(self._untried_rejects), self._untried_records, self._untried_rejects)

    def _judge_untried(self, records: int, rejects: Sequence[RejectedRecord]) -> FirstlightError | None:
        self._untried_records += records
        self._untried_rejects += rejects
        records, rejects = self._untried_records, self._untried_rejects
        if len(rejects) < self._most_share * records or self._most_share == 1:
            self.proven, self._untried_rejects = True, []
        elif records >= _FIRST_WINDOW or sum(reject.size for reject in rejects) >= _FIRST_BYTES:
            return _rejected_error(len(rejects), records, rejects)
        return None

    def _judge_ratings(self, batch: RecordBatch, decoded: Decoded, read_before: Array | None) -> FirstlightError | None:
        links = ~decoded.events.removals()
        rows, unrated = decoded.rows[links], np.isnan(decoded.events.ratings()[links])
        ever_rated = not unrated.all() or any(tally.records > tally.faults for tally in self._unrated.values())

        def allowed(tally: Tally, _all_faulty: bool) -> float:
            # Where many events never had a rating, their share drifts, and only a near absence is a sign.
            share = _allowed_share(tally, kept_if_common=0.1)
            return 1 if self._most_share == 1 else share if ever_rated else min(share, 0.9)

        tallies = _counted(self._unrated, batch, rows, unrated, read_before, allowed)
        if unrated.any() and _is_alarming(tallies):
            faults, records = _rise(tallies)
            example = RejectedRecord(batch.messages[rows[unrated][-1]], "no rating")
            return FirstlightError(
                f"{faults:,} of the last {records:,} events have no rating, so its field has probably changed. "
                f"{_shown(example)}. Name the field with --rating, or if they are really unrated, {_WAY_OUT}"
            )
        self._unrated = tallies
        return None

    def _allowed_rejects(self, tally: Tally, all_rejected: bool) -> float:
        if self._most_share == 1:
            return 1
        # With no history any share may be the usual one, short of all.
        share = 0.1 if all_rejected and tally.records < _FEWEST else _allowed_share(tally, kept_if_common=0.75)
        return min(share, self._most_share)


def _allowed_share(tally: Tally, kept_if_common: float) -> float:
    """The share of faults that is no rise: it leaves most of the good records that the history promises."""
    highest_usual = min((tally.faults + 3 * math.sqrt(tally.faults) + 4) / (tally.records + 4), 1)
    are_rare = tally.records >= 1 / _RARE and tally.faults < _RARE * tally.records
    return 1 - (1 - highest_usual) * (0.9 if are_rare else kept_if_common)


def _counted(
    tallies: dict[str, Tally],
    batch: RecordBatch,
    rows: Array,
    faulty: Array,
    read_before: Array | None,
    allowed: Callable[[Tally, bool], float],
) -> dict[str, Tally]:
    """The tallies after these rows of a batch. `faulty` has an entry for each of the rows."""
    tallies = dict(tallies)
    if read_before is not None:  # an earlier run has judged those, unless they are part of a rise
        starts = [tallies.get(str(partition), Tally()).since for partition in batch.partitions]
        in_rise = batch.offsets() >= batch.for_each_record([2**62 if start is None else start for start in starts])
        new = (in_rise | ~read_before)[rows]
        rows, faulty = rows[new], faulty[new]
    for name, run in _runs(batch, rows):
        tally, at = tallies.get(name, Tally()), run.start
        calm = not tally.excess and not faulty[run].any()
        while at < run.stop and tally.excess < _ALARM + _NOISE:
            end = run.stop if calm else min(at + min(max(int(tally.records), 10), 100), run.stop)
            faults, offset = int(np.count_nonzero(faulty[at:end])), batch.messages[rows[at]].offset()
            tally, at = _after(tally, end - at, faults, offset, allowed(tally, faults == end - at >= _FEWEST)), end
        tallies[name] = tally
    return tallies


def _runs(batch: RecordBatch, rows: Array) -> Iterator[tuple[str, slice]]:
    bounds = np.searchsorted(rows, np.searchsorted(batch.origins, np.arange(len(batch.partitions) + 1))).tolist()
    return zip(map(str, batch.partitions), map(slice, bounds, bounds[1:]), strict=True)


def _after(tally: Tally, records: int, faults: int, offset: int, allowed_share: float) -> Tally:
    """One step of the test, for a few records that start at `offset`."""
    excess = max(tally.excess + faults - allowed_share * records, 0)
    since = tally.since if tally.excess or (tally.since is not None and offset - tally.since < _LOOKBACK) else None
    if faults and since is None:
        since = offset
    records, faults = tally.rise_records + records, tally.rise_faults + faults
    if excess:
        return replace(tally, excess=excess, since=since, rise_records=records, rise_faults=faults)
    fade = min(_HISTORY / (tally.records + records), 1)
    return Tally((tally.records + records) * fade, (tally.faults + faults) * fade, since=since)


def _is_alarming(tallies: dict[str, Tally]) -> bool:
    return sum(max(tally.excess - _NOISE, 0) for tally in tallies.values()) >= _ALARM


def _rise(tallies: dict[str, Tally]) -> tuple[int, int]:
    return sum(tally.rise_faults for tally in tallies.values()), sum(tally.rise_records for tally in tallies.values())


def _rejected_error(faults: int, records: int, rejects: Sequence[RejectedRecord]) -> FirstlightError:
    reason = Counter(reject.reason for reject in rejects).most_common(1)[0][0]
    example = next(reject for reject in rejects if reject.reason == reason)
    setting = next((flag for start, flag in _SETTINGS.items() if reason.startswith(start)), None)
    advice = f"Put it right with {setting}" if setting else "Try `firstlight check`"
    return FirstlightError(
        f"{faults:,} of the last {records:,} records were rejected, so a setting is probably wrong. "
        f"{_shown(example)}: {reason}. {advice}, or if the records are really bad, {_WAY_OUT}"
    )


def _shown(reject: RejectedRecord) -> str:
    row = reject.row()
    return f"{row['source']} at offset {row['offset']}, {row['record'][:120]!r}"
