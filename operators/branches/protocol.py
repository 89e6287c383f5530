"""What a side branch (perceptive users, rising items) is given, and what it owes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ...state.links.events import Awards, Changes
from ...state.native.arrays import Array
from ..engine.ticks import Alert, Mode, Totals

if TYPE_CHECKING:
    import polars as pl

    from ...state.ids.interner import Interner
    from ..alerts.tracker import AlertTracker


@dataclass(frozen=True, slots=True)
class UserChanges:
    """What one tick added to users' counts. A user may stand in several rows, and counts may be negative."""

    user: Array
    links: Array
    discoveries: Array


@dataclass(frozen=True, slots=True)
class BranchTick:
    """One tick, gathered from all shards. Its arrays are shared, so they must not be changed."""

    number: int
    now_ns: int
    mode: Mode
    """Never `LOAD`."""
    last: bool
    link_changes: Changes
    """Each half is by time and then by tie-break hash."""
    rating_changes: Changes
    """The same for the ratings that count, one a pair. Empty unless the engine keeps ratings."""
    given_ratings: Array | None
    """Those of all the tick's events but removals, with NaN for none. None unless the engine keeps ratings."""
    changes: UserChanges
    retired_users: Array
    retired_items: Array
    """These two have no link or rating left after this tick. Drop all that is kept of them.

    Their texts can be read until this tick is done. After that their numbers may come to stand for other ids.
    """
    returned_items: Array
    """Items that had expired and are back, given no later than their first link. They are not young."""
    totals: Totals
    awards: Awards | None
    users: Interner
    items: Interner
    """These two change on another thread, and in a replay already hold the ids of later ticks.

    Use their length only to size arrays, never let a result depend on the order of numbers, and never intern.
    """


@dataclass(frozen=True, slots=True)
class Finding:
    """An alert before it has an id. One that repeats the status of its subject's last alert is dropped."""

    kind: Literal["discoverer", "pick", "perceptive", "rising_item"]
    status: Literal["firing", "resolved"]
    subject: dict[str, str]
    """`{"user": id}`, `{"item": id}`, or both for a pick."""
    time_ns: int
    details: dict[str, Any]
    """Scores, threshold and evidence, as plain JSON values."""


@dataclass(frozen=True, slots=True)
class BranchTables:
    user_columns: pl.DataFrame | None = None
    """Joined to users.jsonl on `user`."""
    summary: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Each is written as NAME.jsonl."""


class Branch(Protocol):
    """Runs on a thread of its own, so that learning never holds up a discoverer alert.

    The `describe` methods are called from other threads at any time. They must be quick and change nothing.
    """

    name: str
    max_rating: float | None
    """The top of the rating scale, or None if the branch needs no ratings."""

    def restore(self, model: bytes | None, tracker: AlertTracker) -> None:
        """Called once before any tick, with the last `save`, which may be unreadable.

        The tracker alone knows which alerts are open, and the branch announces its own through it.
        """

    def advance(self, tick: BranchTick) -> list[Alert]:
        """Take in a tick, and return what was announced, which is nothing unless it is of `Mode.SCORE`.

        Live, waiting ticks are merged into one.
        """

    def save(self) -> bytes:
        """Whatever folding the stored events again would not bring back. Made by `saving.dump`."""

    def tables(self) -> BranchTables:
        """Called after a last tick. More ticks may follow."""

    def describe(self, limit: int) -> dict[str, Any]:
        """The branch's status and its leading users or items, as plain JSON values."""

    def describe_user(self, user: str) -> dict[str, Any] | None: ...

    def describe_users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The branch's columns of users.jsonl, for those of these users who have any."""

    def describe_item(self, item: str) -> dict[str, Any] | None: ...
