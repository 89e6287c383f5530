"""What travels between workers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import wire

# Messages go by the number of their edge, and these are set aside.
SHARE = 0
"""A worker's part of a tick's input, on the first step's edge."""
UNMET = -1
"""From worker 0: the conditions that do not hold."""
HEADER = -2
"""In a tick's first envelope."""


class Messages(dict[int, Any]):
    """Pickled once, though Bytewax pickles an item twice and several envelopes may hold the same messages."""

    @cached_property
    def pickled(self) -> bytes:
        return wire.dumps(dict(self))


@dataclass(slots=True)
class Envelope:
    """All that one worker has for another as a round begins."""

    sender_shard: int
    shard: int
    serial: int
    """Of the tick, counting those that load too."""
    round: int
    messages: dict[int, Any]
    error: BaseException | None = None
    """One that reached Bytewax on a worker thread or in another process would come out as a panic, with no message."""

    def __reduce__(self) -> tuple[Callable[..., "Envelope"], tuple[Any, ...]]:
        messages = self.messages if isinstance(self.messages, Messages) else Messages(self.messages)
        return _opened, ((self.sender_shard, self.shard, self.serial, self.round), messages.pickled, self.error)


def _opened(address: tuple[int, int, int, int], pickled: bytes, error: BaseException | None) -> Envelope:
    return Envelope(*address, pickle.loads(pickled), error)
