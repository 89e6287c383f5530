"""The rows of snapshots: at each multiple of an interval, everyone who has had an event."""

import numpy as np

from ..state.errors import FirstlightError
from ..state.ids.interner import MISSING
from ..state.links.events import Numbered
from ..stream.formats.batch import Role

MOST_ROWS = 50_000_000


def snapshot_rows(events: Numbered, role: Role, every_ns: int) -> Numbered:
    """From events by time. The last snapshot is the first that comes after them all."""
    numbers, first_rows = np.unique(events.user if role == "user" else events.item, return_index=True)
    first = events.time_ns[first_rows] // every_ns + 1
    counts = events.time_ns[-1:] // every_ns + 2 - first
    if (rows := int(counts.sum(dtype=np.float64))) > MOST_ROWS:
        raise FirstlightError(
            f"these snapshots would have {rows:,} rows, and the limit is {MOST_ROWS:,}; give a longer --every, or --at"
        )
    times_ns = (np.arange(rows) + np.repeat(first - (np.cumsum(counts) - counts), counts)) * every_ns
    own, other = np.repeat(numbers, counts), np.full(rows, MISSING, np.uint32)
    return Numbered(own, other, times_ns) if role == "user" else Numbered(other, own, times_ns)
