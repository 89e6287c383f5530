"""Steps and the edges between them, declared so that a type checker can follow every message."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, cast

from .messages import Admitted, TickHeader

Output = TypeVar("Output")
Message = TypeVar("Message")
Inputs = ParamSpec("Inputs")


class Edge(NamedTuple):
    sender: Step[Any]
    pick: Callable[[Any], Any]
    """From a sender's output, the message."""
    is_local: bool = False
    """Whether a shard hears only from the sender's shard of the same number, which is on its worker."""
    is_split: bool = False
    """Whether the message is a list with a part for each shard of the receiver."""


class Condition(NamedTuple):
    decider: Step[Any]
    holds: Callable[[Any], object]
    """Of the decider's output."""


@dataclass(frozen=True, eq=False)
class Step(Generic[Output]):
    """A shard is called each tick with the header and, for each edge, the messages that are not None, in shard order.

    The methods that make an edge are typed as that list, so that `Graph.add` can check it against the receiver.
    """

    name: str
    shards: Sequence[Callable[..., Output | None]]
    edges: tuple[Edge | None, ...] = ()
    conditions: frozenset[int] = frozenset()
    """By their places in the graph. Unless all hold, the step is skipped: it gets and sends nothing."""

    @property
    def width(self) -> int:
        return len(self.shards) or 1

    def to_all(self, pick: Callable[[Output], Message | None]) -> list[Message]:
        return cast(list[Message], Edge(self, pick))

    def by_shard(self, pick: Callable[[Output], Sequence[Message | None]]) -> list[Message]:
        """`pick` gives a part for each shard of the receiver, or no parts."""
        return cast(list[Message], Edge(self, pick, is_split=True))

    def local(self, pick: Callable[[Output], Message | None]) -> list[Message]:
        return cast(list[Message], Edge(self, pick, is_local=True))


class Graph:
    def __init__(self) -> None:
        self.feed = Step[Admitted]("feed", ())
        self.steps: list[Step[Any]] = []
        """Each comes after those that it waits on. The last has one key, and makes the outcome."""
        self.conditions: list[Condition] = []
        self._in_force = frozenset[int]()

    def add(
        self,
        name: str,
        shards: Sequence[Callable[Concatenate[TickHeader, Inputs], Output | None]],
        *edges: Inputs.args,
        **_: Inputs.kwargs,
    ) -> Step[Output]:
        """An empty list in place of an edge stands for a sender that the settings have left out."""
        inputs = tuple(edge if isinstance(edge, Edge) else None for edge in edges)
        self.steps.append(Step(name, shards, inputs, self._in_force))
        return self.steps[-1]

    @contextmanager
    def only_if(self, decider: Step[Output], holds: Callable[[Output], object]) -> Iterator[None]:
        """The steps added meanwhile run only in ticks where this is true of the output of a step with one key."""
        assert decider.width == 1
        outer = self._in_force
        self._in_force = outer | decider.conditions | {len(self.conditions)}
        self.conditions.append(Condition(decider, holds))
        yield
        self._in_force = outer


def whole(output: Output) -> Output:
    return output
