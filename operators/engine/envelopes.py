"""What travels between workers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .messages import TickHeader
from .rounds import Unmet

SHARE = 0
"""The number of the edge by which a worker gets its share of a tick's input."""


@dataclass(frozen=True)
class Envelope:
    """All that one worker has for another as a round begins."""

    header: TickHeader
    sender_shard: int
    shard: int
    messages: dict[int, Any]
    """By the number of the edge."""
    round: int = 1
    unmet: Unmet = frozenset()
    error: BaseException | None = None
    """One that reached Bytewax on a worker thread or in another process would come out as a panic, with no message."""

    def __reduce__(self) -> tuple[Callable[[bytes], "Envelope"], tuple[bytes]]:
        return _opened, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        """Bytewax pickles an item twice, and by a protocol that copies arrays more and makes them writable."""
        fields = self.header, self.sender_shard, self.shard, self.messages, self.round, self.unmet, self.error
        return pickle.dumps(fields, protocol=5)


def _opened(pickled: bytes) -> Envelope:
    return Envelope(*pickle.loads(pickled))
