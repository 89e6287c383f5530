"""Carries ids between shards as numbers. Each text travels once, ahead of the numbers that stand for it."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, distinct, grown
from .interner import Interner
from .routing import looked_up
from .texts import Texts


class DictionaryDelta(NamedTuple):
    """How a sender's numbering has changed: first the numbers that it released, then its new ones and their texts."""

    released: Array
    numbers: Array
    texts: Texts


class IdRemapper:
    """One numbering for the ids of several senders. It holds an id for as long as any of them does.

    Given the `Interner` of an only sender it shares that, and needs neither deltas nor translation.
    """

    def __init__(self, shared: Interner | None = None) -> None:
        self.names = Interner() if shared is None else shared
        self._own_numbers: dict[int, Array] = {}
        self._senders = np.zeros(0, np.int32)  # by own number, how many hold the id

    def learn(self, sender: int, delta: DictionaryDelta | None) -> None:
        if delta is None:
            return
        own = self._own_numbers.get(sender, np.zeros(0, np.uint32))
        if len(delta.released):
            released = own[delta.released]
            self._senders[released] -= 1
            self.names.release(distinct(released[self._senders[released] == 0]))
        own = self._own_numbers[sender] = grown(own, int(delta.numbers.max(initial=0)) + 1)
        own[delta.numbers] = new = self.names.intern(delta.texts)
        self._senders = grown(self._senders, len(self.names))
        self._senders[new] += 1

    def translate(self, sender: int, numbers: Array) -> Array:
        return looked_up(self._own_numbers[sender], numbers) if sender in self._own_numbers else numbers
