"""A batch of a log's records as events and rejects."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from ...state.ids.texts import Texts
from ...state.links.events import NO_EVENTS, Events
from .batch import Batch
from .conversion import convert
from .event_types import TypeCounts
from .rejects import rejects_of
from .settings import ReadSettings
from .times import TimeReader


@dataclass(frozen=True, slots=True)
class Chunk:
    events: Events
    rejects: pl.DataFrame | None
    """`source`, `line` (or row, from 1), `reason` and `record`, of the first rejects for each reason."""
    filtered: int
    """Records left out for their event type, or by a query."""
    read_bytes: int = 0
    """Stored bytes read for this chunk, out of the log's `total_bytes`."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """By reason, how many rejects there are beyond those in `rejects`."""
    types: Mapping[str, int] = field(default_factory=dict)
    """How many records have each event type."""

    @property
    def rejected(self) -> int:
        return (0 if self.rejects is None else self.rejects.height) + sum(self.left_out.values())

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        rejects = 0 if self.rejects is None else int(self.rejects.estimated_size())
        return self.events.nbytes + rejects


def chunk_of(source: str, batch: Batch, settings: ReadSettings, times: TimeReader, ratings: bool, now_ns: int) -> Chunk:
    types = TypeCounts(settings)
    events, _, rejected, filtered = convert(batch.columns, batch.faults, settings, times, ratings, now_ns, types)
    rejects, left_out = rejects_of(source, batch, rejected)
    if 2 * len(events) < batch.faults.size:
        events = replace(events, user=_compact(events.user), item=_compact(events.item))
    return Chunk(events, rejects, filtered + batch.filtered, left_out=left_out, types=types.listed)


def _compact(ids: Texts) -> Texts:
    """Without the text of the rows that were dropped, which would stay in memory as long as the events do."""
    return Texts.from_series(ids.to_series()) if len(ids) else NO_EVENTS.user
