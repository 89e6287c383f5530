"""Tells a wrong setting from scattered bad records."""

from collections import Counter
from collections.abc import Sequence

from ...state.errors import FirstlightError
from ..kafka.decoding import RejectedRecord

_WINDOW = 10_000  # records of a source that has worked before
_FIRST_WINDOW = 1000  # of one that never has
_FEWEST = 10  # of one that never has, and has no more for now


class RejectGuard:
    def __init__(self, most_share: float, proven: bool) -> None:
        self._most_share = most_share
        self.proven = proven
        """Whether the settings have ever fitted the topic. Until then offsets must not pass a rejected record."""
        self._records = 0
        self._reasons: Counter[str] = Counter()
        self._examples: dict[str, RejectedRecord] = {}

    @property
    def in_doubt(self) -> bool:
        return not self.proven and self._records > 0

    def count(self, records: int, rejects: Sequence[RejectedRecord]) -> None:
        self._records += records
        for reject in rejects:
            self._reasons[reject.reason] += 1
            self._examples.setdefault(reject.reason, reject)
        if self._reasons.total() < self._most_share * self._records or (records and self._most_share == 1):
            self.proven, self._records, self._reasons, self._examples = True, 0, Counter(), {}
        elif self._records >= (_WINDOW if self.proven else _FIRST_WINDOW):
            self._stop()

    def at_end(self, for_good: bool) -> None:
        """The source has no more for now, or no more at all."""
        if self.in_doubt and (for_good or self._records >= _FEWEST):
            self._stop()

    def _stop(self) -> None:
        reason = self._reasons.most_common(1)[0][0]
        row = self._examples[reason].row()
        raise FirstlightError(
            f"{self._reasons.total():,} of the last {self._records:,} records were rejected, so a setting is probably "
            f"wrong. {row['source']} at offset {row['offset']}, {row['record'][:120]!r}: {reason}. Try `firstlight "
            "check`, or if the records are really bad, go on with --max-reject-share 1"
        )
