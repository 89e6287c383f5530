"""Steps and the edges between them, declared so that a type checker can follow every message."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, cast

from .messages import TickHeader
from .ticks import Mode

Output = TypeVar("Output")
Message = TypeVar("Message")
Inputs = ParamSpec("Inputs")


class Edge(NamedTuple):
    sender: Step[Any]
    pick: Callable[[Any, int], Any]
    """From a sender's output and a receiving shard's number, the message."""
    is_local: bool = False
    """Whether a shard hears only from the sender's shard of the same number, which is on its worker."""

    def senders_of(self, shard: int) -> range:
        return range(shard, shard + 1) if self.is_local else range(self.sender.width)

    def message(self, output: Any, shard: int) -> Any:
        return None if output is None else self.pick(output, shard)


@dataclass(frozen=True, eq=False)
class Step(Generic[Output]):
    """A shard is called each tick with the header and, for each edge, the messages that are not None, in shard order.

    The methods that make an edge are typed as that list, so that `Graph.add` can check it against the receiver.
    """

    name: str
    shards: Sequence[Callable[..., Output | None]]
    edges: tuple[Edge | None, ...] = ()
    loads: bool = False
    """Whether it has a part in a `LOAD` tick."""

    def runs_in(self, mode: Mode) -> bool:
        return self.loads or mode is not Mode.LOAD

    @property
    def width(self) -> int:
        return len(self.shards) or 1

    def to_all(self, pick: Callable[[Output], Message | None]) -> list[Message]:
        return cast(list[Message], Edge(self, lambda output, _shard: pick(output)))

    def by_shard(self, pick: Callable[[Output], Sequence[Message | None]]) -> list[Message]:
        """`pick` gives a part for each shard of the receiver, or no parts."""
        return cast(list[Message], Edge(self, lambda output, shard: parts[shard] if (parts := pick(output)) else None))

    def local(self, pick: Callable[[Output], Message | None]) -> list[Message]:
        return cast(list[Message], Edge(self, lambda output, _shard: pick(output), is_local=True))


class Graph:
    def __init__(self, loading_steps: Collection[str]) -> None:
        self._loading_steps = loading_steps
        self.steps: list[Step[Any]] = []
        """Each comes after those that it waits on."""

    def add(
        self,
        name: str,
        shards: Sequence[Callable[Concatenate[TickHeader, Inputs], Output | None]],
        *edges: Inputs.args,
        **_: Inputs.kwargs,
    ) -> Step[Output]:
        """An empty list in place of an edge stands for a sender that the settings have left out."""
        inputs = tuple(edge if isinstance(edge, Edge) else None for edge in edges)
        self.steps.append(Step(name, shards, inputs, loads=name in self._loading_steps))
        return self.steps[-1]


def whole(output: Output) -> Output:
    return output
