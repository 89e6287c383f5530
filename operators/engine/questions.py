"""Reads of the shards from outside a tick. Each is a small question, answered in the process that holds the shard."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from ...state.errors import FirstlightError
from ...state.ids.routing import shard_of
from ...state.ids.texts import Texts
from ..branches.protocol import Branch
from ..catalog.catalog import Catalog
from ..discoverers.users import UserShard
from ..links.shard import ItemShard

Answer = TypeVar("Answer")


class Shard(NamedTuple):
    """What a question may read. The catalogue and the branches are those of the shard's process."""

    number: int
    items: ItemShard
    users: UserShard
    catalog: Catalog
    branches: Sequence[Branch]
    services: dict[str, Any]
    """By name, whatever else a run keeps beside the shard, such as its reader."""


Question: TypeAlias = Callable[[Shard], Answer]
"""It and its answer may be pickled, so make it with `partial` from a module's function."""


class StoppedError(FirstlightError):
    def __init__(self, message: str = "the engine is stopping, or has lost its other processes") -> None:
        super().__init__(message)


class Courier(Protocol):
    """Takes questions to the shards of other processes."""

    def reaches(self, shard: int) -> bool: ...

    def send(self, shard: int, question: Question[Answer | Future[Answer]]) -> Future[Answer]:
        """A question that has to wait for something gives a `Future`, and so holds up no other."""


class Questions:
    """A question may overlap a tick, unless its caller keeps ticks out.

    In a cluster never ask from a step or a feed, as the answers come through the worker that runs them.
    """

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.shards = shards
        self.courier: Courier | None = None
        """Set in process 0 of a cluster, once its dataflow runs."""

    def ask(self, question: Question[Answer]) -> list[Answer]:
        """Every shard's answer, in order."""
        return self.ask_each(dict.fromkeys(range(len(self.shards)), question))

    def ask_owners(self, ids: Sequence[str], about: Callable[[list[str]], Question[Answer]]) -> list[Answer]:
        """Asks each shard that owns any of these users or items about its own."""
        if len(self.shards) == 1:
            return [about(list(ids))(self.shards[0])]
        owned: dict[int, list[str]] = {}
        for owner, each in zip(shard_of(Texts.of(ids), len(self.shards)).tolist(), ids, strict=True):
            owned.setdefault(owner, []).append(each)
        return self.ask_each({owner: about(own) for owner, own in sorted(owned.items())})

    def ask_each(self, questions: Mapping[int, Question[Answer]]) -> list[Answer]:
        """`questions` are by shard, and the answers are in their order."""
        sent: dict[int, Future[Any]] = {}
        try:
            if courier := self.courier:
                sent.update((n, courier.send(n, question)) for n, question in questions.items() if courier.reaches(n))
            here = {n: question(self.shards[n]) for n, question in questions.items() if n not in sent}
        finally:
            if sent:
                wait(sent.values())  # even after an error, or a tick could begin while a shard is still being read
        return [sent[n].result() if n in sent else here[n] for n in questions]
