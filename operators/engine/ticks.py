"""What goes into the dataflow, and what comes out: one `Outcome` for each `Tick`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from ...state.links.events import EARLIEST_NS, Awards, Events, Expired, Subjects
from ...state.native.arrays import Array

if TYPE_CHECKING:
    import polars as pl

Alert: TypeAlias = dict[str, Any]
"""An alert as it is written: plain JSON values, starting with `id`, `kind`, `status` and `timestamp`."""


class Fetched(NamedTuple):
    batches: Sequence[Events]
    report: Any
    """A summary for the feed."""


class Source(Protocol):
    """One worker's own input."""

    def fetch(self, news: Any) -> Fetched | None:
        """Its part of a tick, or None to be asked again. May wait, though not for more than a fraction of a second."""

    def close(self) -> None: ...


class SourceOrder(NamedTuple):
    """Asks a worker's source for its part of a tick. It may travel to another process."""

    open: Callable[[], Source] | None
    """Given in the first order, unless the worker was started with a source."""
    news: Any


Share: TypeAlias = Events | SourceOrder | Fetched
"""What a tick has for one worker. The dataflow turns an order into what it fetches."""


class Mode(Enum):
    LOAD = auto()
    """Set the events aside. Later ticks score them, as `cuts_ns` says."""
    RESTORE = auto()
    """Fold in stored events that an earlier run has already acted on. Nothing is announced or learned."""
    HOLD = auto()
    """Score new events but announce nothing yet, because the source is catching up."""
    REHEARSE = auto()
    """Hold, but also judge who would be alerting, so that a run that has caught up agrees with a replay."""
    SCORE = auto()
    """Score and announce, including whatever was held and still stands."""

    @property
    def is_judged(self) -> bool:
        return self in (Mode.REHEARSE, Mode.SCORE)


@dataclass(frozen=True, slots=True)
class Tick:
    events: Events | None = None
    now_ns: int = EARLIEST_NS
    """The event clock, which never goes back. It dates alerts, awards and horizons."""
    mode: Mode = Mode.SCORE
    orders: Sequence[SourceOrder | None] = ()
    """In place of `events`: for each worker's source, from worker 0 on."""
    cuts_ns: Array | None = None
    """Given after `LOAD` ticks. This tick and the next ones each take the loaded events up to one of these times."""
    coming_events: int = 0
    """About how many events this and the next ticks will bring, if known, so that room is made once."""
    awards: Awards | None = None
    """Not in a `LOAD` tick."""
    erase: Subjects | None = None
    """Take these out of memory, with their links and alerts. It is done when an outcome is no longer `erasing`."""
    expired_hashes: Array | None = None
    """The `id_hashes` of the items that expired in earlier runs, so that they do not look new if they return."""
    save: bool = False
    """Ask the side branches for their models. They come in this tick's outcome or a later one's."""
    settle: bool = False
    """Wait for the side branches, so that this tick's outcome has their alerts."""
    refresh: bool = False
    """Bring the thresholds and growth evidence right up to date."""
    last: bool = False
    """Settle, refresh, and put the tables in the outcome."""


@dataclass(frozen=True, slots=True)
class Totals:
    events: int = 0
    links: int = 0
    users: int = 0
    items: int = 0
    popular_items: int = 0
    cutoff: int = 0
    early_links: int = 0
    discoveries: int = 0
    threshold: float = 0.0
    alert_threshold: float = 0.0
    growth_threshold: float | None = None
    alerting: int = 0

    @property
    def p(self) -> float:
        """The chance that a link is a discovery."""
        return self.discoveries / self.links if self.links else 0.0

    @property
    def hit_rate(self) -> float:
        """The chance that an early link is a discovery."""
        return self.discoveries / self.early_links if self.early_links else 0.0


@dataclass(frozen=True, slots=True)
class Tables:
    """The state of things at a last tick."""

    users: pl.DataFrame
    """The rows of users.jsonl."""
    summary: dict[str, Any] = field(default_factory=dict)
    """What summary.json holds beyond the totals."""
    extra: dict[str, pl.DataFrame] = field(default_factory=dict)
    """The side branches' tables, such as `forecasts`."""


@dataclass(frozen=True, slots=True)
class Outcome:
    tick: int
    """Counts this engine's ticks from 1. Loading is not counted, as it depends on how a log is stored."""
    now_ns: int
    totals: Totals
    alerts: list[Alert]
    """In a replay, a side branch's alerts come one tick after the one in their `tick` field; live, when ready."""
    models: dict[str, bytes] | None = None
    """By side branch, the answer to the oldest unanswered `Tick.save`. Empty if there are no branches."""
    tables: Tables | None = None
    expired: Expired | None = None
    erasing: bool = False
    """Whether an id given to `Tick.erase` is still in memory, as it is until the side branches have caught up."""
    grading: bool = False
    """Whether a pass over the early links is under way. It moves on only in a tick."""
    reports: Sequence[Any] = ()
    """Of a `LOAD` tick: from the sources that had an order, by worker."""
