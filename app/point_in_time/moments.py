"""When the engine scores. A moment follows from earlier events alone, so cutting the log moves no earlier one."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..operators.growth.planning import replay_share
from ..operators.settings import ScoringSettings
from ..state.errors import FirstlightError
from ..state.links.events import EARLIEST_NS
from ..state.native.arrays import Array, distinct
from .settings import FeatureSettings

MOST_MOMENTS = 100_000

_LEAST_STEP = 20  # events


class Moments(NamedTuple):
    """In order, each with more events than the last."""

    events: Array
    """How many are scored by then."""
    due_ns: Array
    """Rows at or after this time see the result."""

    @classmethod
    def of(cls, events: Array, due_ns: Array) -> "Moments":
        """Of several that score the same events, keeps the first."""
        order = np.argsort(due_ns, kind="stable")
        events, first = np.unique(events[order], return_index=True)
        return cls(events[events > 0], due_ns[order][first][events > 0])

    def with_one_more(self, events: int, due_ns: int) -> "Moments":
        return Moments.of(np.append(self.events, events), np.append(self.due_ns, due_ns))

    def blocks_of(self, asked_ns: Array, size: int) -> list[list[slice]]:
        """The rows before the first moment, and then those that see each, in blocks. There is always a block."""
        bounds = [0, *np.searchsorted(asked_ns, self.due_ns).tolist(), len(asked_ns)]
        blocks = [[slice(at, min(at + size, end)) for at in range(start, end, size)] for start, end in pairwise(bounds)]
        return [blocks[0] or [slice(0, 0)], *blocks[1:]]


def choose_moments(times_ns: Array, asked_ns: Array, settings: FeatureSettings, scoring: ScoringSettings) -> Moments:
    """From the rising times of the events and of the rows."""
    if settings.is_fresh:
        due_ns = distinct(asked_ns)
    elif interval_ns := settings.stale_ns:
        due_ns = (distinct(times_ns // interval_ns) + 1) * interval_ns
    else:
        span_ns = min(filter(None, (scoring.window_ns, scoring.retain_ns)), default=None)
        due_ns = _as_the_log_grows(times_ns, settings.stale_share, span_ns)
    due_ns = due_ns[due_ns <= asked_ns.max(initial=EARLIEST_NS)]
    moments = Moments.of(np.searchsorted(times_ns, due_ns), due_ns)
    if (count := len(moments.events)) > MOST_MOMENTS:
        raise FirstlightError(
            f"the engine would score {count:,} times, and the limit is {MOST_MOMENTS:,}; give a larger --staleness"
        )
    return moments


def _as_the_log_grows(times_ns: Array, share: float | None, span_ns: int | None) -> Array:
    """Whenever the events have grown by a share of those within `span_ns`, which keeps the cost of each a constant."""
    due_ns, events = [], _LEAST_STEP
    while events <= len(times_ns):
        due_ns.append(int(times_ns[events - 1]) + 1)
        from_ns = max(due_ns[-1] - span_ns, EARLIEST_NS) if span_ns else EARLIEST_NS
        start, events = np.searchsorted(times_ns, [from_ns, due_ns[-1]]).tolist()
        events += max(int((share or replay_share(events - start)) * (events - start)), _LEAST_STEP)
    return np.array(due_ns, np.int64)
