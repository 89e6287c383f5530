"""The items of the dataflow: what a shard of a step has made, and the part of it that goes to a shard of another."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...operators.engine.messages import TickHeader
from ...operators.engine.wiring import Step


class Sent(NamedTuple):
    """An error takes the place of a step's output, and is passed along to the end. One that reached Bytewax on a
    worker thread or in another process would come out as a panic, with its message lost."""

    header: TickHeader
    shard: int
    output: Any


@dataclass(frozen=True)
class Envelope:
    """All that one shard of a step sends to one shard of another, by the number of the receiver's edge."""

    header: TickHeader
    sender_shard: int
    shard: int
    messages: dict[int, Any] | BaseException

    def __reduce__(self) -> tuple[Callable[[bytes], "Envelope"], tuple[bytes]]:
        return _opened, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        """Bytewax pickles an item twice, and by a protocol that copies arrays more and makes them writable."""
        return pickle.dumps((self.header, self.sender_shard, self.shard, self.messages), protocol=5)


def _opened(pickled: bytes) -> Envelope:
    return Envelope(*pickle.loads(pickled))


Keyed = tuple[str, Sent]
Addressed = tuple[str, Envelope]


def address(sender: Step[Any], step: Step[Any], keys: list[str], items: list[Keyed]) -> list[Addressed]:
    envelopes = []
    for _, (header, sender_shard, output) in items:
        for shard in range(step.width if step.runs_in(header.mode) else 0):
            edges = {
                number: edge
                for number, edge in enumerate(step.edges)
                if edge and edge.sender is sender and sender_shard in edge.senders_of(shard)
            }
            if edges:
                failed = isinstance(output, BaseException)
                messages = output if failed else {number: edge.message(output, shard) for number, edge in edges.items()}
                envelopes.append((keys[shard], Envelope(header, sender_shard, shard, messages)))
    return envelopes
