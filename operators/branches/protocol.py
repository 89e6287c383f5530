"""What a side branch (perceptive users, rising items) is given, and what it owes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from ...state.links.events import Awards, Changes
from ...state.native.arrays import Array
from ..engine.ticks import Alert, Mode

if TYPE_CHECKING:
    from concurrent.futures import Future

    import polars as pl

    from ...state.ids.interner import Interner
    from ..alerts.tracker import AlertTracker
    from ..discoverers.adopters import ShardNews
    from ..discoverers.rates import Rated
    from ..discoverers.users import Counted
    from ..engine.questions import Questions
    from ..engine.wiring import Graph, Step
    from ..links.step import Folded


@dataclass(frozen=True, slots=True)
class BranchTick:
    """One tick, gathered from all shards. Its arrays are shared, so they must not be changed."""

    number: int
    now_ns: int
    mode: Mode
    """Never `LOAD`."""
    last: bool
    rating_changes: Changes
    """Of the ratings that count, one a pair. Each half is by time and then by tie-break hash."""
    given_ratings: Array
    """Those of all the tick's events but removals, with NaN for none."""
    awards: Awards | None
    users: Interner
    items: Interner
    """These two change on another thread, and in a replay already hold the ids of later ticks.

    Use their length only to size arrays, never let a result depend on the order of numbers, and never intern.
    Once the tick that takes an id's last rating is done, its number may come to stand for another.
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


class BranchResult(NamedTuple):
    alerts: list[Alert]
    model: bytes | None
    """If the tick asked for it."""
    tables: BranchTables | None
    """At a last tick."""


class Branch(Protocol):
    """Works on threads of its own, so that learning never holds up a discoverer alert.

    The `describe` methods are called from other threads at any time. They must be quick and change nothing.
    """

    name: str

    def restore(self, model: bytes | None, tracker: AlertTracker) -> None:
        """Called once before any tick, with the last `save`, which may be unreadable.

        The tracker alone knows which alerts are open, and the branch announces its own through it.
        """

    def save(self) -> bytes:
        """Whatever folding the stored events again would not bring back. Call it with the branch at rest."""

    def describe(self, limit: int) -> dict[str, Any]:
        """The branch's status and its leading users or items, as plain JSON values."""

    def describe_user(self, user: str) -> dict[str, Any] | None: ...

    def describe_users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The branch's columns of users.jsonl, for those of these users who have any."""

    def describe_item(self, item: str) -> dict[str, Any] | None: ...


class WholeBranch(Branch, Protocol):
    """One that is given every rating, in process 0."""

    max_rating: float
    """The top of the rating scale."""

    def advance(self, tick: BranchTick) -> list[Alert]:
        """Take in a tick, and return what was announced, which is nothing unless it is of `Mode.SCORE`."""

    def tables(self) -> BranchTables:
        """Called after a last tick. More ticks may follow."""


class ShardedBranch(Branch, Protocol):
    """One that has steps of its own, and keeps its state with the shards."""

    def wire(self, graph: Graph, sources: Sources) -> Step[Future[BranchResult]]:
        """Returns its last step, which has one key."""

    def close(self) -> None: ...


class Sources(NamedTuple):
    """What a sharded branch may draw on."""

    questions: Questions
    links: Step[Folded]
    adopters: Step[ShardNews]
    rated: Step[Rated]
    counts: Step[Counted]
